// Finds the races among one group's accesses to local memory. It gets them in the order in which they run.
#pragma once

#include "simulator/instrument/shadow_plan.hpp"

namespace zemem::sim {

class LocalRaces {
 public:
  struct Access {
    std::uint32_t phase = 0;  // counts the group's barriers from 1; 0 if there was no such access
    std::uint32_t sub_group_steps = 0;
    std::uint16_t work_item = 0;  // its local linear id
    std::uint16_t site = 0;
  };
  struct Race {
    Access earlier, later;
    Bytes offset = 0;
  };

  // For a group with this many local bytes.
  void start(Bytes size, std::span<const AccessSite> sites, std::uint32_t sub_group_size);
  // A work item has acquired a lock or the like, which may order it after any earlier access.
  void note_acquire() { ++phase_; }
  // `bytes` are those at the offset, after the access.
  std::optional<Race> add(std::size_t site, Bytes offset, std::span<const std::byte> bytes,
                          std::uint64_t position);

 private:
  // Two accesses of a kind are enough: a third work item conflicts with both, and each of the two with the
  // other.
  using Pair = std::array<Access, 2>;
  struct Byte {
    Access write;
    Pair reads, atomics;
    std::optional<std::byte> value;
    bool is_agreed = false;  // several work items have written this value, and each may read it
  };

  bool is_unordered(const Access& earlier, const Access& later) const;
  bool share_sub_group(const Access& one, const Access& other) const {
    return one.work_item / sub_group_size_ == other.work_item / sub_group_size_;
  }
  void keep(Pair& kept, const Access& access) const;

  std::vector<Byte> bytes_;
  std::span<const AccessSite> sites_;
  std::uint32_t sub_group_size_ = 1;
  std::uint32_t phase_ = 1;
  std::uint64_t barriers_ = 0;
};

}  // namespace zemem::sim
