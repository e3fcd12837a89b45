// The simulator's allocations: where they lie, and what they count against.
#pragma once

#include <array>
#include <map>

#include "simulator/config.hpp"
#include "simulator/inspect.hpp"
#include "simulator/memory/arena.hpp"
#include "simulator/memory/protection.hpp"
#include "simulator/newer_api.hpp"

namespace zemem::sim {

inline constexpr Bytes device_page_size = 64 * KiB;

struct Device;

enum class Origin { allocated, host_pointer, file, virtual_map, global_variable };

struct Allocation : AllocationFacts {
  Origin origin = Origin::allocated;
  Device* device = nullptr;
  Range pages;    // taken from an arena; empty if the bytes lie elsewhere
  int file = -1;  // once exported or imported
  bool aliases = false;
  bool mapped_to_host = false;
  FreeCallbackDesc on_free{};

  Range range() const { return {base, size}; }
};

class Heap {
 public:
  Heap(const Config& config, Counters& counters);

  // Checks the totals and the count, and places it. Null if it does not fit.
  Allocation* allocate(Allocation wanted, Bytes alignment, bool overlapping);
  // Gives it pages, with its base `skew` bytes into them.
  bool place(Allocation& wanted, Bytes alignment, Bytes skew);
  Allocation& insert(Allocation placed);
  void release(Allocation& allocation);

  // For memory that is no allocation: physical memory, images and objects. `root` is null for the host's.
  // False if it does not fit.
  bool charge(const Device* root, Bytes size);
  void refund(const Device* root, Bytes size);
  // By this process, and by any.
  Bytes used_on(const Device* root) { return device_bytes_[root]; }
  Bytes free_on(const Device* root);

  // Also finds those whose free is deferred, which work in flight still uses.
  Allocation* holding(Address address);
  Allocation* live(const void* pointer);

  // A device address is the address of its bytes in this process. Only ZEMEM_SIM_SAME_ADDRESSES sets the two
  // apart, as two copies of this library cannot both have their memory in one place.
  bool is_device_address(Address address) const {
    return device_arena_.whole().contains(address - device_shift_);
  }
  Address host_view(Address address) const {
    return is_device_address(address) ? address - device_shift_ : address;
  }
  Range host_view(Range range) const { return {host_view(range.base), range.size}; }
  Address device_view(Address address) const { return address + device_shift_; }
  Arena& device_arena() { return device_arena_; }
  Protection& protection() { return protection_; }

  // Puts a part of a file in place of an arena's pages, and fresh pages back.
  bool map_file(Range pages, int file, Bytes offset);
  void unmap_file(Range pages);

 private:
  Arena& arena_for(const Allocation& allocation);
  bool place_overlapping(Allocation& wanted);
  bool uses_host_memory(const Allocation& allocation) const;
  void count(const Allocation& allocation, std::int64_t sign);

  const Config& config_;
  Counters& counters_;
  Arena device_arena_;
  Arena host_arena_;
  Protection protection_;
  Address device_shift_;
  std::multimap<Address, Allocation> allocations_;
  std::size_t alias_count_ = 0;
  std::uint64_t last_id_ = 0;
  Bytes host_bytes_ = 0;
  std::map<const Device*, Bytes> device_bytes_;
};

}  // namespace zemem::sim
