// A block: what one allocation call gave to the program.
#pragma once

#include <string>

#include "diagnostics/sycl_runtime.hpp"
#include "heap/pool_key.hpp"
#include "heap/slot_metadata.hpp"
#include "provider/provider.hpp"

namespace zemem {

struct LargeBlock;
struct Slab;

enum class BlockState : std::uint8_t {
  live,
  freed,   // and still held by the layer
  unused,  // a part of a slab that was never handed out
};

// What the profile knows of a block that the Sampler chose. Findings do not show this stack, or they
// would differ from run to run.
struct BlockSample {
  StackId stack = StackId::none;
  Bytes weight = 0;  // the bytes that the block stands for; 0 if it was not chosen
};

// Whether SYCL's pool would have kept such a block after its free, had zemem not switched that pool off.
inline bool would_stay_in_sycls_pool(const SyclRuntime& sycl, Kind kind, Bytes size) {
  return kind != Kind::shared && sycl.own_pool_would_keep(size, kind == Kind::host);
}

// A copy of what the Tracker knew at one moment. The pointers stay valid while the block is live or claimed.
struct Block {
  Range range;   // what the program asked for; empty where that is no longer known
  Range extent;  // with its padding: a slot of a slab, or a whole segment
  Range segment;
  Owner owner;
  ze_context_handle_t context = nullptr;
  BlockState state = BlockState::live;
  ContextState context_state = ContextState::alive;
  bool is_import = false;
  bool is_alias = false;  // an import, or a range that overlapped: another block may have the same bytes
  bool is_exported = false;
  bool is_guarded = false;
  bool is_closed = false;               // it is freed, and the work that was in flight at its free has ended
  bool has_callback_in_driver = false;  // known once the block is claimed
  bool is_estimate = false;             // its size is an estimate
  StackId allocated_at = StackId::none;
  StackId freed_at = StackId::none;
  BlockSample sample;
  Ticket born = 0;  // no command with this ticket or an earlier one was submitted during its life
  // These are for the heap alone.
  SlotMetadata* metadata = nullptr;
  Slab* slab = nullptr;  // exactly one of these two is set
  LargeBlock* large = nullptr;

  // No two live blocks have the same value.
  const void* identity() const { return metadata; }
  bool is_in_slab() const { return slab != nullptr; }
  // All blocks of one slab have the same value.
  const void* slab_identity() const { return slab; }
  // The driver does not know the block's address as that of an allocation.
  bool is_pooled() const { return slab != nullptr || range.base != segment.base; }
  bool is_profiled() const { return allocated_at != StackId::none || sample.weight != 0; }
  bool holds(Address address) const {
    return state == BlockState::live && (range.contains(address) || address == range.base);
  }
  bool would_stay_in_own_pool(const SyclRuntime& sycl) const {
    return would_stay_in_sycls_pool(sycl, owner.kind, range.size);
  }
  // What it adds to the bytes that the program has requested.
  std::int64_t requested_bytes() const { return is_import ? 0 : static_cast<std::int64_t>(range.size); }
};

// Whether it is device memory, and of another device than this one.
inline bool is_peer(const Block& block, const Device& device) {
  return block.owner.kind == Kind::device && block.owner.device != nullptr &&
         block.owner.device->root != device.root;
}

// "256-byte device block at 0x7f00 on device 0"
std::string describe(const Block& block);

}  // namespace zemem
