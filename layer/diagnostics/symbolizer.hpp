// Turns stored stacks into functions, files and lines.
#pragma once

#include <map>
#include <set>
#include <string>

#include "diagnostics/debug_info.hpp"
#include "diagnostics/stack_depot.hpp"
#include "format/stack_text.hpp"

namespace zemem {

class Symbolizer {
 public:
  explicit Symbolizer(StackDepot& depot);

  // Includes inlined calls, and leaves out the C library's frames before main. Once the loader's finaliser
  // has run, code that has not been symbolized before gets only its library and offset.
  snapshot::Stack resolve(StackId stack);
  void name_ahead(const std::set<StackId>& stacks);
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
