// The simulator's allocations: where they lie, and what they count against.
#pragma once

#include <array>
#include <map>

#include "api/newer_api.hpp"
#include "simulator/config.hpp"
#include "simulator/inspect.hpp"
#include "simulator/memory/arena.hpp"
#include "simulator/memory/host_watch.hpp"
#include "simulator/memory/mapping_allowance.hpp"
#include "simulator/memory/protection.hpp"
#include "simulator/memory/unset_bytes.hpp"
#include "simulator/memory/usm_pools.hpp"
#include "support/simulator_guards.hpp"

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
  newer::FreeCallbackDesc on_free{};
  Bytes padding = 0;  // of its size, the layer's red zone
  guards::Side guard = guards::Side::none;
  Range with_guards;  // its pages and the inaccessible ones on both sides
  bool is_sealed = false;
  bool is_filled_lazily = false;
  ze_context_handle_t context = nullptr;  // only of what zeMemAlloc* has made
  std::optional<UsmPools::Chunk> chunk;   // if it lies in a pool, which then counts in its place

  Range range() const { return {base, size}; }
  Bytes charged_size() const { return size - padding; }
};

class Heap {
 public:
  Heap(const Config& config, Counters& counters);

  // Checks the totals and the count, and places it. Null if it does not fit.
  Allocation* allocate(Allocation wanted, Bytes alignment, bool overlapping);
  // The same in a pool, for a device or host allocation of a size that the pools serve.
  Allocation* allocate_in_pool(Allocation wanted, Bytes alignment);
  // Gives it pages, with its base `skew` bytes into them.
  bool place(Allocation& wanted, Bytes alignment, Bytes skew);
  Allocation& insert(Allocation placed);
  void release(Allocation& allocation);
  void release_all_of(ze_context_handle_t context);
  std::uint64_t last_id() const { return last_id_; }

  // From now on the pages of no allocation are inaccessible, which is what makes a guard.
  void close_unused_pages();
  bool has_mappings_for_guards();
  // Makes a guarded allocation inaccessible, and drops its bytes.
  void seal(Allocation& allocation);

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
  Allocation* first_in(Range range);
  // Whether it lies in one live allocation, or in mappings of virtual memory with no gap between them.
  bool is_backed(Range range);
  // Whether the address is in an arena, and nothing has taken its page.
  bool is_vacant(Address address) const {
    return device_arena_.is_free(host_view(address)) || host_arena_.is_free(address);
  }
  // Also finds one by an address in its red zones or guards.
  Allocation* around(Address address);
  // Whether it is in a guarded allocation's pages, and outside the allocation. The layer fills those bytes.
  bool is_red_zone(Range range);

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
  HostWatch& host_watch() { return host_watch_; }
  UnsetBytes& unset_bytes() { return unset_bytes_; }
  // Whether another process, the host or another mapping may write this device memory.
  bool is_written_unseen(Address address);
  // Fills whole pages of a new block. False if that needs a plain fill.
  bool fill_lazily(Range pages, std::byte value);

  // Puts a part of a file in place of an arena's pages, and fresh pages back.
  bool map_file(Range pages, int file, Bytes offset);
  void unmap_file(Range pages);

 private:
  Arena& arena_for(const Allocation& allocation);
  bool has_room_for(const Allocation& wanted);
  void release_chunk(const Allocation& allocation);
  bool place_overlapping(Allocation& wanted);
  bool place_guarded(Allocation& wanted, Bytes alignment);
  Range used_pages(const Allocation& allocation) const;
  void withdraw(Allocation& allocation);
  bool uses_host_memory(const Allocation& allocation) const;
  void count(const Allocation& allocation, std::int64_t sign);

  const Config& config_;
  Counters& counters_;
  Arena device_arena_;
  Arena host_arena_;
  Protection protection_;
  HostWatch host_watch_{protection_};
  UnsetBytes unset_bytes_;
  Address device_shift_;
  std::multimap<Address, Allocation> allocations_;
  UsmPools pools_;
  std::size_t alias_count_ = 0;
  MappingAllowance mappings_;
  std::uint64_t guarded_count_ = 0;  // without the sealed ones
  std::uint64_t guarded_on_device_ = 0;
  std::uint64_t last_id_ = 0;
  Bytes host_bytes_ = 0;
  std::map<const Device*, Bytes> device_bytes_;
};

}  // namespace zemem::sim
