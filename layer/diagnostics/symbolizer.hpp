// Turns stored stacks into functions, files and lines, with libdw.
#pragma once

#include <map>
#include <string>

#include "diagnostics/stack_depot.hpp"
#include "format/snapshot.hpp"

struct Dwfl_Module;

namespace zemem {

class Symbolizer {
 public:
  explicit Symbolizer(StackDepot& depot) : depot_(depot) {}

  // With inlined calls, and without what the C library does before main.
  snapshot::Stack resolve(StackId stack);
  // The program's innermost frames, on one line.
  std::string place(StackId stack);

 private:
  const snapshot::Stack& frames_at(const CodeLocation& location);

  StackDepot& depot_;
  Lock lock_{LockRank::symbols};
  std::map<const std::string*, Dwfl_Module*> modules_;
  std::map<CodeLocation, snapshot::Stack> resolved_;
};

// "load_weights (model.cpp:88)", or with the library and offset where there is no line.
std::string describe(const snapshot::Frame& frame);

}  // namespace zemem
