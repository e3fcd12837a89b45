#include "heap/residency.hpp"

#include <algorithm>

#include "heap/slab/pool.hpp"

namespace zemem {
namespace {

// Making shared memory resident also moves it, so that call must always reach the driver.
bool is_home(const Block& block, const Device& device) {
  return block.owner.device == &device && block.owner.kind != Kind::shared;
}

// For a peer device, Intel's driver maps the whole allocation at the address that it is given. So it gets the
// segment's own, unless the program's range is not inside the block and it is for the driver to refuse that.
Range range_for_driver(const Block& block, Range range) {
  return block.is_pooled() && block.range.covers(range) ? block.segment : range;
}

void set_home_residency(const Block& block, bool is_resident) {
  if (block.slab != nullptr) {
    block.slab->is_resident = is_resident;
  } else {
    block.large->is_resident.set(is_resident);
  }
}

}  // namespace

Residency::Result Residency::make_resident(const Block& block, const Device& device, Range range,
                                           InDriver in_driver) {
  const LockGuard guard(lock_);
  if (const ze_result_t result = in_driver(range_for_driver(block, range)); result != ZE_RESULT_SUCCESS)
    return {result};
  if (is_home(block, device)) {
    block.metadata->update_if_live([](SlotState live) { return live.with_residency(); });
    set_home_residency(block, true);
    return {};
  }
  bool is_new = false;
  tracker_.attributes().update(block, [&](BlockAttributes& own) {
    is_new = std::ranges::find(own.resident_on, &device) == own.resident_on.end();
    if (is_new) own.resident_on.push_back(&device);
  });
  if (!is_new || !is_peer(block, device)) return {};
  statistics_.add_peer_resident(device, block.requested_bytes());
  return {ZE_RESULT_SUCCESS, true};
}

ze_result_t Residency::evict(const Block& block, const Device& device, Range range, InDriver in_driver) {
  const LockGuard guard(lock_);
  // The driver keeps residency for a root device, whichever of its sub-devices is named.
  const bool ends_home_residency = block.owner.device != nullptr && block.owner.device->root == device.root;
  const bool was_resident =
      block.slab != nullptr ? block.slab->is_resident.load() : block.large->is_resident.get();
  if (ends_home_residency) set_home_residency(block, false);

  const auto evict_segment = [&] { return in_driver(range_for_driver(block, range)); };
  ze_result_t result = ZE_RESULT_NOT_READY;
  if (block.slab == nullptr) {
    result = evict_segment();
  } else if (!has_resident_neighbour(block, device)) {
    result = work_.call_if_idle(evict_segment);
  }
  if (result != ZE_RESULT_SUCCESS && ends_home_residency) set_home_residency(block, was_resident);
  if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY) return result;
  note_evicted(block, device);
  return ZE_RESULT_SUCCESS;
}

bool Residency::has_resident_neighbour(const Block& block, const Device& device) {
  const auto has_same_root = [&](const Device* other) { return other->root == device.root; };
  bool has_one = false;
  pool_of(*block.slab).for_each_slab([&](Slab& slab) {
    if (&slab != block.slab) return;
    slab.for_each_slot([&](Address slot, SlotState state) {
      if (!state.is_live() || slot == block.extent.base) return;
      has_one |= state.is_resident() && has_same_root(block.owner.device);
      if (!state.has_attributes()) return;
      tracker_.attributes().visit(tracker_.block_in(slab, slot), [&](const BlockAttributes& neighbour) {
        has_one |= std::ranges::any_of(neighbour.resident_on, has_same_root);
      });
    });
  });
  return has_one;
}

void Residency::note_evicted(const Block& block, const Device& device) {
  if (is_home(block, device))
    block.metadata->update_if_live([](SlotState live) { return live.with_residency(false); });
  bool was_resident = false;
  tracker_.attributes().visit(
      block, [&](BlockAttributes& own) { was_resident = std::erase(own.resident_on, &device) != 0; });
  if (was_resident && is_peer(block, device)) statistics_.add_peer_resident(device, -block.requested_bytes());
}

}  // namespace zemem
