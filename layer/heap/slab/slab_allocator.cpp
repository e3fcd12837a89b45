#include "heap/slab/slab_allocator.hpp"

#include <algorithm>

namespace zemem {
namespace {

// Other threads may empty a new slab before the one that asked for it gets a slot.
constexpr int most_slabs_per_request = 4;

// A slab goes back only when its last block does, so a few old blocks can pin many slabs. Once a pool holds
// this much it therefore takes smaller ones, except for blocks so tiny that they would need very many.
constexpr Bytes usual_slabs_up_to = 32 * MiB;
constexpr Bytes later_slab = 256 * KiB;
constexpr Bytes tiny_block = 1 * KiB;

// From Xe2 on, the driver would cut a slab of up to 2 MiB from a 16 MiB pool of its own, and one surviving
// block could keep that whole pool alive. So slabs are larger than that. They get 7/8 of the allowance, and
// the rest is for the slack of the cached blocks that then serve small requests.
static_assert(largest_slab > largest_pooled_by_driver);
constexpr Bytes divisor_of_share_for_slack = 8;

// The most that a slab can cost beyond what the bare driver would hold for its blocks: all but one have been
// freed.
Bytes worst_overhead(Bytes slab, Owner owner) {
  const bool block_takes_a_page =
      owner.kind == Kind::device && owner.device->takes_whole_pages && !owner.has_pool_in_driver();
  return block_takes_a_page ? slab - driver_page_size : slab;
}

}  // namespace

Pool* SlabAllocator::pool_for(const PoolKey& key, Owner owner) {
  {
    ThreadState& thread = environment_.threads.current();
    const ThreadState::Access access(thread);
    if (ThreadCache* cache = thread.cache_for(key)) return cache->pool();
  }
  const LockGuard guard(lock_);
  if (stopped_kinds_.at(index_of(key.kind))) return nullptr;
  PoolList& own = by_context_[key.context];
  if (Pool* known = own.find_if([&](Pool& pool) {
        return pool.context_state() == ContextState::alive && pool.key() == key &&
               (!pool.is_retired() || pool.try_reopen());
      }))
    return known->is_open() ? known : nullptr;
  SlabSource& source = *this;
  Pool& pool = !unused_.empty()
                   ? *unused_.first()
                   : pools_.emplace_back(source, tracker_.slabs(), tracker_.runs(), held_memory_);
  if (std::exchange(pool.is_unused, false)) unused_.remove(pool);
  pool.open(key, owner);
  own.push_front(pool);
  return &pool;
}

Allocation SlabAllocator::allocate(Pool& pool, Fit fit, Bytes size, Bytes offset) {
  const SlotState state = SlotState::live(size, pool.progress().latest()).with_offset(offset);
  Slot slot = take(pool, fit, state, Search::nearby);
  if (slot.metadata == nullptr && held_memory_.bytes() != 0) {
    // The work that slots are held for may have ended without the program having asked.
    environment_.work.poll_all();
    if (!held_memory_.has_room_for(0)) release_held();
  }
  bool has_grown = false;
  bool is_refused = false;
  if (slot.metadata == nullptr) {
    const LockGuard growing(pool.growth_lock());
    slot = take(pool, fit, state, Search::nearby);
    for (int slabs = 0; slot.metadata == nullptr && slabs < most_slabs_per_request; ++slabs) {
      const std::optional<Bytes> slab_size = may_grow(pool) ? choose_slab_size(pool, fit) : std::nullopt;
      const bool has_slab = slab_size && grow(pool, *slab_size);
      has_grown |= has_slab;
      is_refused = slab_size && !has_slab;
      slot = take(pool, fit, state, has_slab ? Search::nearby : Search::everywhere);
      if (!has_slab) break;
    }
  }
  // If the new slab could not serve the request, it goes back at once.
  if (has_grown && slot.metadata == nullptr) {
    purge(pool, Purge::all, nullptr);
  } else {
    pool.purge_if_due();
  }
  if (slot.metadata == nullptr)
    return {is_refused ? Outcome::refused(pool.owner().kind) : Outcome{ZE_RESULT_NOT_READY}};
  return {{}, tracker_.block_in(*tracker_.find_slab(slot.address), slot.address), has_grown};
}

Slot SlabAllocator::take(Pool& pool, Fit fit, SlotState state, Search search) {
  ThreadState& thread = environment_.threads.current();
  const ThreadState::Access access(thread);
  ThreadCache* cache = thread.cache_for(pool, largest_request_);
  return cache == nullptr ? Slot{} : cache->take(fit, state, search);
}

// Work may never end, and what is held for it must have a bound.
bool SlabAllocator::may_grow(const Pool& pool) {
  if (pool.has_held_slots()) environment_.observer.on_memory_kept();
  if (held_memory_.has_room_for(0)) return pool.is_open();
  if (!has_told_of_held_memory_.exchange(true)) {
    environment_.diagnostics.log.write(LogLevel::info,
                                       "over {} of freed memory waits for work in flight, so until that has "
                                       "ended small blocks that fit in no slab go to the driver",
                                       brief_size(HeldMemory::most_bytes));
  }
  return false;
}

// The largest size up to the preferred one that the allowance covers, which is then charged for it. With
// Intel's driver a slab of one driver page is always covered, as its first block alone would have taken as
// much.
std::optional<Bytes> SlabAllocator::choose_slab_size(const Pool& pool, Fit fit) {
  const Owner owner = pool.owner();
  if (owner.has_pool_in_driver()) {
    const Bytes for_slack = allowance_.limit_for(owner) / divisor_of_share_for_slack;
    if (allowance_.try_spend(owner, worst_overhead(largest_slab, owner), for_slack)) return largest_slab;
  } else {
    const Bytes least = fit.smallest_slab_to_hold();
    const bool takes_usual =
        pool.held() < usual_slabs_up_to || size_classes[fit.size_class].size <= tiny_block;
    const Bytes preferred = takes_usual ? usual_slab : std::clamp(4 * least, later_slab, usual_slab);
    for (Bytes size = preferred; size >= least; size /= 2) {
      if (allowance_.try_spend(owner, worst_overhead(size, owner))) return size;
    }
  }
  if (!has_told_of_allowance_.exchange(true)) {
    environment_.diagnostics.log.write(LogLevel::info,
                                       "slabs could now waste {}, the most that is allowed, so small {} "
                                       "blocks that fit in none go to the driver",
                                       brief_size(allowance_.limit_for(pool.owner())),
                                       name_of(pool.owner().kind));
  }
  return std::nullopt;
}

bool SlabAllocator::grow(Pool& pool, Bytes size) {
  const PoolKey& key = pool.key();
  const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, nullptr,
                                             key.device_flags, key.ordinal};
  const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr, key.host_flags};
  Slab* slab = nullptr;
  Provider::Grant grant{Outcome::refused(key.kind)};
  std::optional<Segment> overlapped;
  const bool has_host_memory = best_effort([&] {
    const StackId stack = environment_.diagnostics.stacks.capture();
    Tracker::Entry entry = tracker_.new_entry(key.context);
    slab = &take_record(size);
    grant = provider_.allocate({pool.owner(), key.context, key.device, &on_device, &on_host, size}, stack);
    if (!grant.ok()) return;
    slab->reset(grant.segment);
    slab->pool.set(&pool);
    overlapped = tracker_.add(std::move(entry), *slab);
  });
  if (grant.ok() && has_host_memory && !overlapped) {
    pool.add_slab(*slab);
    return true;
  }
  allowance_.refund(pool.owner(), worst_overhead(size, pool.owner()));
  if (slab != nullptr) recycle(*slab);
  // An overlapping slab is kept but never used: to free it could free the memory that it meets.
  if (overlapped) environment_.observer.on_overlap(grant.segment, *overlapped);
  if (grant.ok() && !overlapped) provider_.release(grant.segment, key.context, FreePolicy::plain);
  return false;
}

void SlabAllocator::purge(Pool& pool, Purge extent, ze_context_handle_t living) {
  for (;;) {
    std::optional<ContextUses::Use> use;
    Slab* slab =
        pool.take_empty_slab(extent, [&] { use.emplace(provider_.context_uses(), pool.key().context); });
    if (slab == nullptr) return;
    const Segment segment = slab->segment;
    const ContextState context_state = pool.context_state();
    ze_context_handle_t context = context_state == ContextState::alive ? segment.context : living;
    const auto release = [&] {
      const bool is_routine = extent != Purge::all && pool.release_policy() == FreePolicy::plain;
      return provider_.release(segment, context,
                               is_routine ? held_memory_.policy_for_idle(context) : pool.release_policy());
    };
    if (context_state == ContextState::inherited || context == nullptr ||
        tracker_.remove(*slab, release) != ZE_RESULT_SUCCESS)
      return pool.return_empty_slab(*slab);
    allowance_.refund(segment.owner, worst_overhead(segment.range.size, segment.owner));
    pool.forget_slab(segment.range.size);
    recycle(*slab);
    if (pool.is_reusable()) {
      const LockGuard guard(lock_);
      note_if_unused(pool);
    }
  }
}

// The caller holds the lock.
void SlabAllocator::note_if_unused(Pool& pool) {
  if (pool.is_reusable() && !std::exchange(pool.is_unused, true)) unused_.push_front(pool);
}

Slab& SlabAllocator::take_record(Bytes size) {
  const LockGuard guard(lock_);
  Slab*& spare_records = spare_records_.at(std::countr_zero(size));
  return spare_records == nullptr ? Slab::make(size) : *std::exchange(spare_records, spare_records->next);
}

void SlabAllocator::recycle(Slab& slab) {
  const LockGuard guard(lock_);
  slab.next = std::exchange(spare_records_.at(std::countr_zero(slab.size)), &slab);
}

void SlabAllocator::count_free(const Block& block, std::int64_t bytes) {
  Pool& pool = pool_of(*block.slab);
  ThreadCache* cache = nullptr;
  best_effort([&] {
    ThreadState& thread = environment_.threads.current();
    const ThreadState::Access access(thread);
    if ((cache = thread.cache_for(pool, largest_request_)) != nullptr) cache->count_free(bytes);
  });
  if (cache == nullptr) environment_.statistics.add_demand(block.owner, {.bytes = -bytes});
  if (block.is_profiled()) environment_.observer.on_block(block, -bytes);
}

void SlabAllocator::deallocate(const Block& block, ze_context_handle_t living, WorkMark work,
                               FreePolicy policy) {
  assert(block.metadata->load().is_freed() && !block.metadata->load().has_attributes());
  Pool& pool = pool_of(*block.slab);
  const FreedSlot freed{
      {block.extent.base, block.metadata}, class_of(block.extent.size), block.slab->is_evacuating.get()};
  ThreadCache* cache = nullptr;
  best_effort([&] {
    ThreadState& thread = environment_.threads.current();
    const ThreadState::Access access(thread);
    if ((cache = thread.cache_for(pool, largest_request_)) != nullptr) cache->give(freed, 0, work, policy);
  });
  if (cache == nullptr) {
    HeldSlots one;
    one.add(freed, work, policy);
    pool.hold(one);
    // A closed pool serves no request that would release it, and one whose context has gone can give a slab
    // back only now.
    pool.release_held(pool.context_state() == ContextState::destroyed);
    if (pool.has_held_slots()) environment_.observer.on_memory_kept();
  }
  pool.purge_if_due(living);
}

void SlabAllocator::release_held() {
  for (Pool* pool : pools()) {
    if (!pool->has_held_slots()) continue;
    pool->release_held();
    pool->purge_if_due();
  }
}

void SlabAllocator::give_up_held(ze_context_handle_t context) {
  std::vector<Pool*> holding = pools(context);
  std::erase_if(holding, [](const Pool* pool) { return !pool->has_held_slots(); });
  if (holding.empty()) return;
  for (Pool* pool : holding) pool->retire();
  environment_.threads.detach_from_closed_pools();
  for (Pool* pool : holding) {
    pool->release_held(true);
    purge(*pool, Purge::all, context);
  }
}

void SlabAllocator::trim(ze_context_handle_t context) {
  const std::vector<Pool*> trimmed = pools(context);
  if (!trimmed.empty()) environment_.threads.drain(context);
  for (Pool* pool : trimmed) {
    pool->release_held();
    purge(*pool, Purge::all, context);
  }
}

void SlabAllocator::for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit) {
  for (Pool* pool : pools(context)) {
    pool->for_each_slab([&](Slab& slab) {
      slab.for_each_slot([&](Address slot, SlotState state) {
        if (state.is_live() || state.is_freed()) visit(tracker_.block_in(slab, slot));
      });
    });
  }
}

std::vector<Pool*> SlabAllocator::pools(ze_context_handle_t context) {
  std::vector<Pool*> found;
  const LockGuard guard(lock_);
  const auto add = [&](Pool& pool) {
    if (pool.context_state() != ContextState::inherited && !pool.is_reusable()) found.push_back(&pool);
  };
  if (context == nullptr) {
    std::ranges::for_each(pools_, add);
  } else if (const auto own = by_context_.find(context); own != by_context_.end()) {
    for (Pool* pool = own->second.last(); pool != nullptr; pool = pool->links.previous) add(*pool);
  }
  return found;
}

bool SlabAllocator::stop_all(const std::vector<Pool*>& stopped) {
  const bool was_any_open = std::ranges::any_of(stopped, &Pool::is_open);
  for (Pool* pool : stopped) pool->stop();
  environment_.threads.detach_from_closed_pools();
  for (Pool* pool : stopped) purge(*pool, Purge::all, nullptr);
  return was_any_open;
}

bool SlabAllocator::stop(Pool& pool) { return stop_all({&pool}); }

bool SlabAllocator::stop(Kind kind) {
  {
    const LockGuard guard(lock_);
    stopped_kinds_.at(index_of(kind)) = true;
  }
  std::vector<Pool*> stopped = pools();
  std::erase_if(stopped, [&](const Pool* pool) { return pool->key().kind != kind; });
  return stop_all(stopped);
}

void SlabAllocator::change_context_state(ze_context_handle_t context, ContextState from, ContextState to) {
  {
    const LockGuard guard(lock_);
    const auto own = by_context_.find(context);
    if (own == by_context_.end()) return;
    for (Pool* next = own->second.first(); next != nullptr;) {
      Pool& pool = *std::exchange(next, PoolList::after(*next));
      if (pool.context_state() == from) pool.set_context_state(to);
      note_if_unused(pool);
    }
    if (to == ContextState::destroyed) by_context_.erase(own);
  }
  if (from == ContextState::alive) environment_.threads.detach_from_closed_pools();
}

void SlabAllocator::restart_in_child() {
  for (Pool& pool : pools_) {
    if (!pool.is_reusable()) pool.set_context_state(ContextState::inherited);
  }
}

}  // namespace zemem
