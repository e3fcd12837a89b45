// The maps in which one launch of a kernel marks the bytes that it touches. See instrument/footprints.hpp.
#pragma once

#include <deque>

#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim {

class FootprintMaps {
 public:
  FootprintMaps() = default;
  FootprintMaps(const FootprintMaps&) = delete;
  ~FootprintMaps();

  // Gives a block its maps, unless it is too large or there are too many. The caller provides a lock.
  void add(MemoryObject& object);
  // Tells the layer what the kernel has marked. It takes the simulator's lock.
  void report(const Launch& launch, std::span<const ir::Line> lines) const;

 private:
  struct Maps {
    Range block;
    std::array<std::span<std::uint8_t>, 2> marks;  // of reads and of writes
    std::uint8_t has_signal = 0;
  };

  std::deque<Maps> maps_;
};

// A mask for LaunchData::unmarked_groups.
std::uint64_t unmarked_groups_of(const Launch& launch);

}  // namespace zemem::sim
