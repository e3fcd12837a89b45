#include "pool/slab_store.hpp"

#include <utility>

#include "support/persistent_memory.hpp"

namespace zemem {

Slab& SlabStore::take_blank() {
  const LockGuard guard(lock_);
  return blanks_ == nullptr ? make_persistent<Slab>() : *std::exchange(blanks_, blanks_->next);
}

void SlabStore::recycle(Slab& slab) {
  const LockGuard guard(lock_);
  slab.next = std::exchange(blanks_, &slab);
}

Slab* SlabStore::acquire(const Request& request, Pool& pool, std::size_t pool_tag) {
  const StackId stack = reporting_.stacks.capture();
  Slab& slab = take_blank();
  Outcome outcome{ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY};
  try {
    outcome = gate_.allocate(request, stack);
    // An overlapping slab is kept but never used: to free it could free the memory that it meets.
    if (outcome.ok() && !outcome.overlaps) {
      slab.reset(outcome.address, stack);
      slab.pool.set(&pool);
      slab.pool_tag.set(pool_tag);
      const LockGuard guard(lock_);
      map_.insert(slab.range(), &slab, slab.origin.get());
      return &slab;
    }
  } catch (const std::bad_alloc&) {
    if (outcome.ok())
      gate_.release({outcome.address, slab_size, request.owner, stack}, request.context, FreePolicy::plain);
    recycle(slab);
    throw;
  }
  recycle(slab);
  return nullptr;
}

bool SlabStore::release(Slab& slab, Owner owner, ze_context_handle_t context, FreePolicy policy) {
  {
    const LockGuard guard(lock_);
    map_.erase(slab.range());
    released_.push(slab.base.get());
  }
  if (gate_.release({slab.base.get(), slab_size, owner, slab.opened_at}, context, policy) ==
      ZE_RESULT_SUCCESS) {
    recycle(slab);
    return true;
  }
  const LockGuard guard(lock_);
  map_.insert(slab.range(), &slab, slab.origin.get());
  return false;
}

bool SlabStore::was_released(Address address) {
  const LockGuard guard(lock_);
  for (std::size_t age = 0; age < released_.size(); ++age) {
    if (Range{released_.recent(age), slab_size}.contains(address)) return true;
  }
  return false;
}

}  // namespace zemem
