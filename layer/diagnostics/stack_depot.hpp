// Call stacks, stored once each and named by a number.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/unwinder.hpp"

namespace zemem {

enum class StackId : std::uint32_t { none = 0 };

class StackDepot {
 public:
  // The caller's stack, without the frames of the layer and the loader. None if it cannot be stored.
  // A stack that was seen before takes no lock and no memory.
  StackId capture();
  // Innermost first.
  std::vector<const Location*> locations(StackId stack);

 private:
  static constexpr std::size_t most_stacks = std::size_t{1} << 18;

  StackId intern(std::span<const LocationId> frames);

  Locations locations_;
  Unwinder unwinder_{locations_};
  LocationId cut_ = locations_.intern(SourceLocation{"(outer frames not recorded)"});
  // The hash has 64 bits, so among the most stacks that are kept, two share one in a run in 500 million.
  ReadMostlyMap by_hash_;
  alignas(64) Lock lock_{LockRank::stacks};
  std::vector<std::vector<LocationId>> stacks_;
};

}  // namespace zemem
