// Turns stored stacks into functions, files and lines.
#pragma once

#include <map>
#include <string>

#include "diagnostics/debug_info.hpp"
#include "diagnostics/stack_depot.hpp"
#include "format/stack_text.hpp"

namespace zemem {

class Symbolizer {
 public:
  explicit Symbolizer(StackDepot& depot);

  // With inlined calls, and without what the C library does before main.
  snapshot::Stack resolve(StackId stack);
  // The program's innermost frames, on one line.
  std::string place(StackId stack);

 private:
  void look_up(std::span<const Location* const> locations);

  StackDepot& depot_;
  Lock lock_{LockRank::symbols};
  std::map<const ObjectFile*, DebugInfo> files_;
  std::map<const Location*, snapshot::Stack> resolved_;
};

}  // namespace zemem
