#include "intercept/block_extras.hpp"

#include <algorithm>

#include "driver/next.hpp"

namespace zemem {

BlockExtras::Residence BlockExtras::residence_of(const BlockView& block, ze_device_handle_t device) const {
  const Device* known = facts_.find(device);
  const Address allocation =
      block.source == Source::slab ? slabs_.find(block.extent.base)->base.get() : block.extent.base;
  return {allocation, known != nullptr ? known->root->handle : device};
}

const Device* BlockExtras::peer_of(const BlockView& block, ze_device_handle_t device) const {
  const Device* known = facts_.find(device);
  const bool is_peer = known != nullptr && block.owner.kind == Kind::device &&
                       block.owner.device != nullptr && block.owner.device->root != known->root;
  return is_peer ? known : nullptr;
}

void BlockExtras::note_peer(const BlockView& block, const Device& peer) {
  accounts_.add_peer_resident(peer, static_cast<std::int64_t>(block.range.size));
  reporting_.findings.add(
      {.id = FindingId::peer_residency,
       .at = reporting_.stacks.capture(),
       .allocated_at = block.allocated_at},
      [&] {
        return Explanation{
            fmt::format("a {} is made resident on device {}", describe(block), peer.index),
            {"A driver may back such memory with as much host memory, which no device's figures show."},
            "Make a block resident only on the devices that use it.",
            peer.index};
      });
}

ze_result_t BlockExtras::make_resident(const BlockView& block, ze_device_handle_t device,
                                       const std::function<ze_result_t()>& in_driver) {
  const LockGuard guard(lock_);
  std::vector<ze_device_handle_t>& devices = by_block_[block.range.base].resident_on;
  devices.reserve(devices.size() + 1);
  const auto residents = residents_.try_emplace(residence_of(block, device)).first;
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_SUCCESS && std::ranges::find(devices, device) == devices.end()) {
    devices.push_back(device);
    ++residents->second;
    if (const Device* peer = peer_of(block, device)) note_peer(block, *peer);
  }
  if (residents->second == 0) residents_.erase(residents);
  return result;
}

bool BlockExtras::leave(const BlockView& block, ze_device_handle_t device) {
  if (const Device* peer = peer_of(block, device))
    accounts_.add_peer_resident(*peer, -static_cast<std::int64_t>(block.range.size));
  const auto residents = residents_.find(residence_of(block, device));
  if (--residents->second != 0) return false;
  residents_.erase(residents);
  return true;
}

ze_result_t BlockExtras::evict(const BlockView& block, ze_device_handle_t device,
                               const std::function<ze_result_t()>& in_driver) {
  const LockGuard guard(lock_);
  std::vector<ze_device_handle_t>& devices = by_block_[block.range.base].resident_on;
  const auto own = std::ranges::find(devices, device);
  const auto residents = residents_.find(residence_of(block, device));
  const bool has_neighbours =
      residents != residents_.end() && residents->second > (own != devices.end() ? 1 : 0);
  if (block.source != Source::slab || !has_neighbours) {
    if (const ze_result_t result = in_driver(); result != ZE_RESULT_SUCCESS) return result;
  }
  if (own != devices.end()) {
    devices.erase(own);
    leave(block, device);
  }
  return ZE_RESULT_SUCCESS;
}

void BlockExtras::set_free_callback(const BlockView& block, const newer::FreeCallbackDesc& callback) {
  const LockGuard guard(lock_);
  by_block_[block.range.base].on_free = callback;
}

void BlockExtras::set_atomic_access(const BlockView& block, std::uint32_t flags) {
  const LockGuard guard(lock_);
  by_block_[block.range.base].atomic_access = flags;
}

std::optional<std::uint32_t> BlockExtras::atomic_access(const BlockView& block) {
  const LockGuard guard(lock_);
  const auto extras = by_block_.find(block.range.base);
  return extras == by_block_.end() ? std::nullopt : extras->second.atomic_access;
}

void BlockExtras::discharge(const BlockView& block, ze_context_handle_t context, bool may_be_in_use) {
  std::unique_lock guard(lock_);
  const auto entry = by_block_.extract(block.range.base);
  if (!entry) return;
  // The driver ends the residency of memory that it frees; this memory stays with the layer.
  const bool stays = block.source == Source::slab || block.source == Source::reusable;
  for (ze_device_handle_t device : entry.mapped().resident_on) {
    if (leave(block, device) && stays && !may_be_in_use)
      next::evict(context, device, pointer_to(block.range.base), block.range.size);
  }
  guard.unlock();
  if (const auto& on_free = entry.mapped().on_free; on_free && on_free->callback != nullptr)
    on_free->callback(on_free->user_data);
}

}  // namespace zemem
