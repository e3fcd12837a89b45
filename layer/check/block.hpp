// A block of the program's, as the checks see it.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "driver/submissions.hpp"
#include "pool/pool.hpp"

namespace zemem {

enum class Source : std::uint8_t {
  driver,    // a driver allocation of its own
  reusable,  // the same, but it may go to the whole-allocation cache
  imported,  // memory that existed already
  slab,
  shifted,  // inside a larger driver allocation, for an alignment that the driver ignored
};

enum class Life : std::uint8_t {
  live,
  freed,   // and still held by the layer
  unused,  // a part of a slab that was never handed out
};

// What every check needs.
struct BlockView {
  Range range;   // what the program asked for; empty where that is no longer known
  Range extent;  // with padding and red zones
  Owner owner;
  ze_context_handle_t context = nullptr;
  Source source = Source::driver;
  Life life = Life::live;
  bool is_recorded = true;  // in the ledger; otherwise it is only a word in a slab
  bool has_extras = false;
  StackId allocated_at = StackId::none;
  StackId freed_at = StackId::none;

  // The driver does not know the block's address as that of an allocation.
  bool is_pooled() const { return source == Source::slab || source == Source::shifted; }
  bool holds(Address address) const {
    return life == Life::live && (range.contains(address) || address == range.base);
  }
};

// "256-byte device block at 0x7f00 on device 0"
std::string describe(const BlockView& block);

// Outlives its block, for the command lists that name it.
struct Fate {
  std::atomic<bool> is_freed{false};
  RelaxedAtomic<StackId> freed_at;
};

// A block in the ledger.
struct Block : BlockView {
  PoolKey key;
  std::uint64_t id = 0;                  // 0 until the program first asks for it
  StackId held_at = StackId::none;       // of the driver allocation, which may be older than the block
  std::uint32_t process_generation = 0;  // how many forks lie between the first process and its maker
  Submissions::Mark allocated_during = 0;
  bool has_red_zones = false;
  bool is_poisoned = false;
  bool has_copy_in_flight = false;  // one of the layer's own, which may still land
  bool is_exported = false;
  bool is_advised = false;
  bool is_orphaned = false;  // its context is destroyed
  bool overlaps = false;
  std::shared_ptr<Fate> fate;

  Holding holding() const {
    return {extent.base, source == Source::imported ? 0 : extent.size, owner, held_at};
  }
};

// Ids for blocks that the driver does not know. The top bit keeps them apart from any driver's.
std::uint64_t new_serial();
constexpr std::uint64_t id_from_serial(std::uint64_t serial) { return std::uint64_t{1} << 63 | serial; }

}  // namespace zemem
