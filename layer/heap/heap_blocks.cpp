// What the Heap keeps for single blocks, where the driver would keep it for a whole allocation, and what it
// tells about its pools.
#include "heap/heap.hpp"

namespace zemem {

void Heap::note_export(const Block& block) {
  tracker_.attributes().update(block, [](BlockAttributes& own) { own.is_exported = true; });
}

void Heap::note_advice(const Block& block) {
  tracker_.attributes().update(block, [](BlockAttributes& own) { own.is_advised = true; });
}

bool Heap::watch_free(const Block& block) {
  return tracker_.attributes().update(block, [](BlockAttributes&) {});
}

void Heap::note_closed(const Block& block) {
  tracker_.attributes().visit(block, [](BlockAttributes& own) { own.is_closed = true; });
}

void Heap::set_atomic_access(const Block& block, std::uint32_t flags) {
  tracker_.attributes().update(block, [&](BlockAttributes& own) { own.atomic_access = flags; });
}

std::optional<std::uint32_t> Heap::atomic_access_of(const Block& block) {
  std::optional<std::uint32_t> access;
  tracker_.attributes().visit(block, [&](const BlockAttributes& own) { access = own.atomic_access; });
  return access;
}

void Heap::set_free_callback(const Block& block, const newer::FreeCallbackDesc& callback) {
  tracker_.attributes().update(block, [&](BlockAttributes& own) {
    if (block.is_in_slab()) own.free_callback = callback;
    own.has_callback_in_driver = !block.is_in_slab();
  });
}

bool Heap::is_pool_open(const Block& block) { return pool_of(*block.slab).is_open(); }

bool Heap::stop_pool_of(const Block& block) {
  return is_pool_open(block) && slabs_.stop(pool_of(*block.slab));
}

bool Heap::has_slot_for(ze_device_handle_t device, Bytes size) {
  return size - 1 < options_.pool_threshold && std::ranges::any_of(slabs_.pools(), [&](Pool* pool) {
           return pool->is_open() && pool->key().kind == Kind::device && pool->key().device == device &&
                  pool->has_room(*fit_for(size, 0));
         });
}

void Heap::describe_pools(SlabMapper& mapper, FunctionRef<bool(Owner)> is_wanted,
                          std::vector<snapshot::Pool>& out) {
  for (Pool* pool : slabs_.pools()) {
    if (is_wanted(pool->owner())) out.push_back(mapper.describe(*pool));
  }
}

}  // namespace zemem
