// Call stacks, stored once each and named by a number.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/python_stacks.hpp"
#include "diagnostics/unwinder.hpp"

namespace zemem {

enum class StackId : std::uint32_t { none = 0 };

class StackDepot {
 public:
  StackDepot(const Settings& settings, Log& log);

  // The caller's stack, with its Python frames and without those of the layer and the loader.
  // None if it cannot be stored.
  // A stack that was seen before takes no lock and no memory.
  StackId capture();
  // Innermost first.
  std::vector<const Location*> locations(StackId stack);

 private:
  static constexpr std::size_t most_stacks = std::size_t{1} << 18;

  StackId intern_with_python(NativeTrace& native);
  void mark_cut(Trace& trace) const;
  StackId intern(Trace& trace);
  StackId intern(std::span<const LocationId> frames);

  Locations locations_;
  PythonStacks python_;
  Unwinder unwinder_{locations_, [this](const LoadedObject& object) { return python_.adopt(object); }};
  InterpreterFrames interpreter_frames_;
  LocationId cut_;
  // The hash has 63 bits, so among the most stacks that are kept, two share one in a run in 250 million.
  ReadMostlyMap by_hash_;
  alignas(64) Lock lock_{LockRank::stacks};
  std::vector<std::vector<LocationId>> stacks_;
};

}  // namespace zemem
