#include "heap/large/large_allocator.hpp"

#include "support/host_readable.hpp"
#include "support/persistent_memory.hpp"

namespace zemem {

Allocation LargeAllocator::allocate(const Request& request, const Options& options) {
  if (!options.is_cacheable) return allocate_new(request, options);
  const PoolKey key = PoolKey::of(request);
  LargeBlock* cached = reuse(key, request.size, request.alignment, options);
  if (cached == nullptr && (!cache_.is_empty() || has_thread_caches_) && !held_memory_.progress().is_idle()) {
    // The work that a cached block waits for may have ended without the program having asked.
    environment_.work.poll_all();
    cached = reuse(key, request.size, request.alignment, options);
  }
  return cached != nullptr ? Allocation{{}, cached->view()} : allocate_new(request, options);
}

LargeBlock* LargeAllocator::reuse(const PoolKey& key, Bytes size, Bytes alignment, const Options& options) {
  LargeBlock* block = take_cached(key, size, alignment, options);
  for (; block != nullptr && !is_on_host(*block); block = take_cached(key, size, alignment, options)) {
    if (!release_cached(*block, Eviction::routine)) return nullptr;
  }
  if (block == nullptr) return nullptr;
  const bool needs_stack = options.stack == StackId::none && !options.is_small && !options.is_sampled;
  block->allocated_at.set(needs_stack ? environment_.diagnostics.stacks.capture() : options.stack);
  assign_thread_cache(*block);
  block->hand_out(size, held_memory_.progress().latest());
  count(block->view(), static_cast<std::int64_t>(size), true);
  return block;
}

LargeBlock* LargeAllocator::take_cached(const PoolKey& key, Bytes size, Bytes alignment,
                                        const Options& options) {
  const LargeFit fit = LargeFit::of(size, options.padding, options.is_small, key.kind);
  const auto accept = [&](LargeBlock& block) {
    const Segment& segment = block.segment;
    const Bytes slack =
        slack_in(segment.range.size, size + options.padding, segment.owner.has_pool_in_driver());
    // A block that goes round in a thread's cache keeps its highest charge, so that the fast path can leave
    // the allowance alone.
    return is_aligned(segment.range.base, alignment) &&
           held_memory_.progress().has_ended(block.work_at_free) &&
           recharge_slack(block, options.is_sampled ? std::max(slack, block.slack) : slack);
  };
  ThreadState* thread = this_thread_state;
  if (thread != nullptr && thread->tracker != nullptr && fit.least <= ThreadLargeCache::largest_segment) {
    const ThreadState::Access access(*thread);
    ThreadLargeCache* own = thread->large_caches.find(key);
    if (LargeBlock* block = own != nullptr ? own->take(fit, accept) : nullptr) return block;
  }
  return cache_.take(key, fit, accept);
}

// Lets this thread's fast path free a block that is about to be handed out. One with a stack is left to the
// slower path, which takes it out of the profile.
void LargeAllocator::assign_thread_cache(LargeBlock& block) {
  block.thread_cache.set(0);
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !block.is_cacheable || block.allocated_at.get() != StackId::none ||
      block.segment.range.size > ThreadLargeCache::largest_segment)
    return;
  best_effort([&] {
    const ThreadState::Access access(*thread);
    ThreadLargeCache* own = thread->large_caches.find(block.key);
    if (own == nullptr) {
      has_thread_caches_ = true;
      own = thread->large_caches.add(block.key, block.segment.owner, cache_, held_memory_.progress(),
                                     environment_.diagnostics.sycl);
    }
    if (own == nullptr) return;
    thread->tracker = &tracker_;
    block.thread_cache.set(own->id());
  });
}

// The slack of a live block cannot be given back when memory is short, so it is charged to the allowance.
bool LargeAllocator::recharge_slack(LargeBlock& block, Bytes slack) {
  if (slack > block.slack && !allowance_.try_spend(block.segment.owner, slack - block.slack)) return false;
  if (slack < block.slack) allowance_.refund(block.segment.owner, block.slack - slack);
  block.slack = slack;
  return true;
}

// New shared memory is on the host. What work has moved to a discrete device would fail in read(2) and
// write(2), and a kernel with indirect access moves every shared allocation, also those in the cache.
bool LargeAllocator::is_on_host(const LargeBlock& block) {
  return block.segment.owner.kind != Kind::shared || held_memory_.progress().latest() == block.born.get() ||
         is_host_readable(block.segment.range.base);
}

Allocation LargeAllocator::allocate_new(const Request& request, const Options& options) {
  // All that can throw comes before the driver's allocation, which could then not be given back safely.
  const bool needs_stack = options.stack == StackId::none && !options.is_sampled;
  const StackId stack = needs_stack ? environment_.diagnostics.stacks.capture() : options.stack;
  Tracker::Entry entry = tracker_.new_entry(request.context);
  LargeBlock& block = take_record();
  block.segment.owner = request.owner;
  block.born.set(held_memory_.progress().latest());

  Request exact = request;
  exact.size += options.padding;
  exact.padding = options.padding;
  Request rounded = exact;
  if (options.is_cacheable)
    rounded.size = LargeFit::of(request.size, options.padding, options.is_small, request.owner.kind).least;
  Provider::Grant grant{Outcome::refused(Kind::host)};
  best_effort([&] {
    if (rounded.size != exact.size &&
        recharge_slack(block, slack_in(rounded.size, exact.size, request.owner.has_pool_in_driver())))
      grant = provider_.allocate(rounded, stack);
    if (!grant.ok() && recharge_slack(block, 0)) grant = provider_.allocate(exact, stack);
  });
  if (!grant.ok()) {
    recycle(block);
    return {grant};
  }

  Address base = grant.segment.allocation().base;
  if (options.is_small && !is_aligned(base, request.alignment) && !tracker_.find(base)) {
    if (const Provider::Grant roomier = realign(exact, grant.segment); roomier.ok()) {
      grant = roomier;
      base = round_up(grant.segment.range.base, request.alignment);
    }
  }
  block.segment = grant.segment;
  block.is_cacheable = options.is_cacheable && base == grant.segment.range.base;
  if (block.is_cacheable) block.key = PoolKey::of(request);
  block.base.set(base);
  block.size.set(grant.segment.is_import ? grant.segment.range.size : request.size);
  block.allocated_at.set(stack);
  block.context_state.set(ContextState::alive);
  block.is_resident.set(false);
  assign_thread_cache(block);
  block.metadata.store(SlotState::live(0));
  const auto overlapped = tracker_.add(std::move(entry), block);
  const Block added = block.view();
  if (overlapped) environment_.observer.on_overlap(grant.segment, *overlapped);
  count(added, added.requested_bytes(), false);
  if (block.is_cacheable && !options.is_small) take_stacks_if_growing(added.owner);
  return {{}, added, true};
}

// While the program's memory grows, it matters most which lines hold it.
void LargeAllocator::take_stacks_if_growing(Owner owner) {
  ThreadState* thread = this_thread_state;
  const snapshot::Usage usage = environment_.statistics.totals(owner.device_index()).usage;
  if (thread == nullptr || usage.requested < usage.peak_requested) return;
  const ThreadState::Access access(*thread);
  thread->reuse_rate.reset();
}

// Intel's older driver ignores the alignment. This swaps the segment for one with room to align in.
Provider::Grant LargeAllocator::realign(Request request, const Segment& misaligned) {
  request.size += std::exchange(request.alignment, 0);
  const Provider::Grant roomier = provider_.allocate(request, misaligned.stack);
  if (roomier.ok()) provider_.release(misaligned, misaligned.context, FreePolicy::plain);
  return roomier;
}

void LargeAllocator::count(const Block& block, std::int64_t bytes, bool is_cached) {
  ThreadState* thread = this_thread_state;
  if (thread != nullptr) {
    const ThreadState::Access access(*thread);
    // The thread's batched counts must reach the statistics first, or a peak could be missed.
    is_cached ? thread->count_cached(block.owner, bytes) : thread->publish();
    // Only try_cache() counts such a free, and the general path, which records the others, does not see it.
    if (is_cached && bytes < 0) thread->calls.push({block.range.base, block.range.size, {}, true});
  }
  if (!is_cached || thread == nullptr) {
    const std::uint64_t requests = block.state == BlockState::live ? 1 : 0;
    environment_.statistics.add_demand(
        block.owner, {bytes, std::max<std::int64_t>(bytes, 0), requests, is_cached ? requests : 0});
  }
  if (block.is_profiled()) environment_.observer.on_block(block, bytes);
}

void LargeAllocator::count_free(const Block& block, std::int64_t bytes) {
  assert(block.state == BlockState::freed);
  count(block, -bytes, false);
}

bool LargeAllocator::try_cache(ze_context_handle_t context, Address address, FreePolicy policy) {
  LargeBlock* block = tracker_.find_cacheable(address);
  const Progress& progress = held_memory_.progress();
  if (block == nullptr || !is_simple_free(progress, address, policy)) return false;
  const WorkMark work = progress.kernels();
  const SlotState state = block->metadata.load();
  if (!state.is_plain() || block->context_state.get() != ContextState::alive ||
      !block->metadata.replace(state, state.freed()))
    return false;
  // Only now is it certain that no other thread changes the record.
  const Block freed = block->view();
  const bool must_keep_bytes =
      work.ticket != 0 && freed.would_stay_in_own_pool(environment_.diagnostics.sycl);
  if (freed.range.base != address || freed.context != context || must_keep_bytes ||
      !store(*block, work, policy)) {
    block->metadata.store(state);
    return false;
  }
  count(freed, -freed.requested_bytes(), true);
  return true;
}

ze_result_t LargeAllocator::deallocate(const Block& block, ze_context_handle_t living, const FreePlan& plan,
                                       bool is_as_new) {
  const bool can_go_later = held_memory_.progress().has_ended(plan.work) ||
                            plan.policy == FreePolicy::deferred ||
                            !(plan.work.is_named() || plan.must_keep_bytes);
  const bool is_cached = is_as_new && can_go_later && !plan.is_wait_left_to_driver &&
                         store(*block.large, plan.work, plan.policy);
  if (is_cached) return ZE_RESULT_SUCCESS;
  // To the driver, a block from the cache is as old as its segment, and so within reach of older kernels.
  const bool would_wait_longer = block.large->is_cacheable && !plan.is_wait_left_to_driver &&
                                 plan.policy != FreePolicy::deferred && !plan.work.is_named() &&
                                 held_memory_.progress().has_indirect_access(block.born);
  return release(block, living, would_wait_longer ? held_memory_.policy_for_idle(living) : plan.policy);
}

bool LargeAllocator::store(LargeBlock& block, WorkMark work, FreePolicy policy) {
  if (!block.is_cacheable || block.context_state.get() != ContextState::alive || !is_on_host(block))
    return false;
  block.note_free(work, policy);

  const Owner owner = block.segment.owner;
  LargeCache::Put put = put_in_thread_cache(block);
  if (put == LargeCache::Put::refused) put = cache_.put(block);
  if (put == LargeCache::Put::stored_first || put == LargeCache::Put::stored_past_limit)
    environment_.observer.on_memory_kept();
  for (bool is_over = put == LargeCache::Put::stored_past_limit; is_over;) {
    std::optional<ContextUses::Use> use;
    LargeBlock* oldest = cache_.take_excess(owner, [&](const LargeBlock& taken) {
      use.emplace(provider_.context_uses(), taken.segment.context);
    });
    is_over = oldest != nullptr && release_cached(*oldest, Eviction::routine);
  }
  return put != LargeCache::Put::refused;
}

LargeCache::Put LargeAllocator::put_in_thread_cache(LargeBlock& block) {
  ThreadState* thread = this_thread_state;
  // The thread's held blocks are released in order, so they must all wait for kernels alone.
  if (thread == nullptr || block.thread_cache.get() == 0 || block.work_at_free.is_named())
    return LargeCache::Put::refused;
  const ThreadState::Access access(*thread);
  ThreadLargeCache* own = thread->large_caches.find(block.thread_cache.get());
  if (own == nullptr) return LargeCache::Put::refused;
  const LargeCache::Put put = own->has_room_for(block) ? LargeCache::Put::stored : own->make_room_for(block);
  if (put != LargeCache::Put::refused) own->put(block);
  return put;
}

ze_result_t LargeAllocator::release(const Block& block, ze_context_handle_t living, FreePolicy policy) {
  LargeBlock& record = *block.large;
  const ze_result_t result =
      tracker_.remove(block, [&] { return provider_.release(record.segment, living, policy); });
  if (result == ZE_RESULT_SUCCESS) recycle(record);
  return result;
}

// False if the driver refused, and the block is back in the cache.
bool LargeAllocator::release_cached(LargeBlock& block, Eviction eviction) {
  FreePolicy policy =
      held_memory_.progress().has_ended(block.work_at_free) ? FreePolicy::plain : block.policy_at_free;
  if (policy == FreePolicy::plain && eviction == Eviction::routine)
    policy = held_memory_.policy_for_freed(block.segment.context, block.born.get(), block.work_at_free);
  if (release(block.view(), block.segment.context, policy) == ZE_RESULT_SUCCESS) return true;
  // If its context is about to be destroyed it can never go, and is given up.
  if (block.context_state.get() != ContextState::alive) return true;
  cache_.put(block);
  return false;
}

void LargeAllocator::evict(ze_context_handle_t context, std::uint32_t age, Eviction eviction) {
  for (bool goes_on = !cache_.is_empty(); goes_on;) {
    std::optional<ContextUses::Use> use;
    LargeBlock* oldest = cache_.take_oldest(context, age, [&](const LargeBlock& taken) {
      use.emplace(provider_.context_uses(), taken.segment.context);
    });
    goes_on = oldest != nullptr && release_cached(*oldest, eviction);
  }
}

void LargeAllocator::trim(ze_context_handle_t context) {
  if (has_thread_caches_) {
    environment_.threads.for_each([&](ThreadState& thread) {
      const auto is_trimmed = [&](const ThreadLargeCache& own) {
        return own.stands_before(cache_) && (context == nullptr || own.key().context == context);
      };
      // A context is trimmed before it is destroyed, and its handle may then come again.
      thread.large_caches.drain_if(is_trimmed, context != nullptr);
    });
  }
  evict(context, 0, Eviction::trim);
}

bool LargeAllocator::decay(std::uint32_t age) {
  // Blocks age only in the shared cache. A thread that still needs its blocks takes them out again.
  if (has_thread_caches_) {
    environment_.threads.for_each([&](ThreadState& thread) {
      thread.large_caches.drain_if([&](const ThreadLargeCache& own) { return own.stands_before(cache_); },
                                   false);
      thread.reuse_rate.reset();
    });
  }
  cache_.next_epoch();
  evict(nullptr, age, Eviction::routine);
  return !cache_.is_empty();
}

// The parent's cached blocks stay the parent's.
void LargeAllocator::restart_in_child() { cache_.clear(); }

LargeBlock& LargeAllocator::take_record() {
  if (LargeBlock* latest = latest_spare_record_.exchange(nullptr)) return *latest;
  const LockGuard guard(spare_records_lock_);
  if (spare_records_.empty()) return make_persistent<LargeBlock>();
  LargeBlock& block = *spare_records_.first();
  spare_records_.remove(block);
  return block;
}

void LargeAllocator::recycle(LargeBlock& block) {
  recharge_slack(block, 0);
  LargeBlock* earlier = latest_spare_record_.exchange(&block);
  if (earlier == nullptr) return;
  const LockGuard guard(spare_records_lock_);
  spare_records_.push_front(*earlier);
}

}  // namespace zemem
