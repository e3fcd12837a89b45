// Turns the instructions of a kernel that the simulator has compiled into functions, files and lines.
#pragma once

#include <map>

#include "diagnostics/debug_info.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

class KernelSymbolizer {
 public:
  // Innermost first, up to the kernel as its author wrote it. With no line information, only its name.
  std::vector<SourceLocation> resolve(std::string_view kernel, std::span<const guards::KernelFrame> frames);

 private:
  // A path, or the hash of an image. The engine reuses an image's address.
  using Object = std::pair<std::string, std::size_t>;
  using Instruction = std::tuple<Object, std::uint32_t, Address>;

  const snapshot::Stack& look_up(const guards::KernelFrame& frame);

  Lock lock_{LockRank::symbols};
  std::map<Object, DebugInfo> objects_;
  std::map<Instruction, snapshot::Stack> resolved_;
};

}  // namespace zemem
