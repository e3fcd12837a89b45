#include "heap/heap.hpp"

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// Other threads may take what was released for this one.
constexpr int most_retries = 8;

}  // namespace

Heap::Heap(Provider& provider, const HeapEnvironment& environment, const HeapOptions& options)
    : provider_(provider),
      environment_(environment),
      options_(options),
      allowance_(options.overhead_divisor),
      slabs_(provider, tracker_, environment, allowance_, options.pool_threshold),
      large_(provider, tracker_, environment, allowance_, options.cache_limit) {}

Pooling Heap::pooling_of(Kind kind, const Device* device) const {
  const DriverFacts& facts = provider_.facts();
  const Device* limiting = device != nullptr ? device : facts.first();
  if (options_.pool_threshold == 0 || limiting == nullptr || !limiting->is_gpu()) return Pooling::none;
  // On a discrete GPU a shared allocation migrates as a whole, so work on one block would take its neighbours
  // away from the host.
  if (kind == Kind::shared && !(device != nullptr ? device->integrated : facts.all_integrated()))
    return options_.largest_cached != 0 ? Pooling::whole_allocations : Pooling::none;
  return limiting->max_alloc >= largest_slab ? Pooling::slabs : Pooling::none;
}

Allocation Heap::allocate(const Request& request, const Placement& placement) {
  release_held(nullptr, false);
  const bool is_ordinary = options_.pool_threshold != 0 && request.size != 0 &&
                           request.owner.device != nullptr && request.owner.device->is_gpu() &&
                           request.is_interchangeable() && request.has_valid_alignment() &&
                           !is_over_max_alloc(request);
  const Pooling pooling =
      is_ordinary && request.size <= options_.pool_threshold
          ? pooling_of(request.owner.kind, request.device != nullptr ? request.owner.device : nullptr)
          : Pooling::none;
  if (pooling == Pooling::slabs && placement.may_share_slab) {
    if (Allocation pooled = allocate_in_slab(request, placement); pooled.ok()) return pooled;
  }
  const LargeAllocator::Options options{
      .padding = placement.after_alone,
      .is_cacheable = is_ordinary && pooling != Pooling::slabs && request.size <= options_.largest_cached &&
                      (pooling != Pooling::none || request.size > options_.pool_threshold),
      .is_small = pooling != Pooling::none,
      .stack = placement.stack};
  Allocation alone = trim_and_retry(0, [&] { return large_.allocate(request, options); });
  if (alone.ok() && alone.block.allocated_at == StackId::none) sample(alone.block);
  return alone;
}

Allocation Heap::allocate_in_slab(const Request& request, const Placement& placement) {
  const auto fit =
      placement.before_in_slab < largest_slab
          ? fit_for(placement.before_in_slab + request.size + placement.after_in_slab, request.alignment)
          : std::nullopt;
  Pool* pool = fit ? slabs_.pool_for(PoolKey::of(request), request.owner) : nullptr;
  if (pool == nullptr) return {{ZE_RESULT_NOT_READY}};
  // A trim can help even if it gives nothing back to the driver, as it drains the other threads' caches.
  Allocation pooled =
      trim_and_retry(1, [&] { return slabs_.allocate(*pool, *fit, request.size, placement.before_in_slab); });
  if (pooled.ok() && placement.stack == StackId::none) sample(pooled.block);
  if (pooled.ok() && placement.stack != StackId::none && best_effort([&] {
        tracker_.attributes().update(pooled.block,
                                     [&](BlockAttributes& own) { own.allocated_at = placement.stack; });
      })) {
    pooled.block.allocated_at = placement.stack;
    environment_.observer.on_block(pooled.block, pooled.block.requested_bytes());
  }
  return pooled;
}

// For a block that was just handed out without a stack.
void Heap::sample(Block block) {
  best_effort([&] {
    const Bytes interval = environment_.diagnostics.settings.sample_interval;
    block.sample.weight = environment_.threads.current().sampler.count(block.range.size, interval);
    if (block.sample.weight == 0) return;
    block.sample.stack = environment_.diagnostics.stacks.capture();
    if (tracker_.attributes().update(block, [&](BlockAttributes& own) { own.sample = block.sample; }))
      environment_.observer.on_block(block, block.requested_bytes());
  });
}

Allocation Heap::trim_and_retry(int least_retries, FunctionRef<Allocation()> attempt) {
  for (int retries = 0;; ++retries) {
    const Bytes released = environment_.statistics.released_so_far();
    Allocation allocation = attempt();
    if (!allocation.may_be_shortage() || retries == most_retries) return allocation;
    if (retries != 0 && retries == least_retries) return allocation;
    environment_.trim_everything();
    if (retries >= least_retries && environment_.statistics.released_so_far() == released) return allocation;
  }
}

std::optional<ze_result_t> Heap::deallocate(const Block& block, const FreeCall& call) {
  Disposal disposal = apply_policy(block, call);
  if (disposal.result != ZE_RESULT_SUCCESS) return disposal.result;
  Block claimed = block;
  if (!claim(claimed)) return std::nullopt;
  return release(claimed, call.context, std::move(disposal));
}

Disposal Heap::apply_policy(const Block& block, const FreeCall& call, Timeout patience) {
  if (call.policy == FreePolicy::plain) return {};
  // The driver may never see this free, and must not seem to have a policy that it lacks.
  Disposal disposal{provider_.answer_to(call.policy, call.context), call.policy};
  if (disposal.result != ZE_RESULT_SUCCESS) return disposal;

  WorkTracker& work = provider_.work();
  disposal.work = work.mark(call.context, block.tenure == Tenure::current ? block.context : nullptr);
  if (!is_blocking(call.policy)) {
    work.poll(disposal.work);
  } else if (block.slab != nullptr) {
    // Only the driver knows which work uses the block, so this waits for all of the context's.
    // An old loader needs an event for that, which takes memory.
    disposal.result =
        trim_and_retry(0, [&] { return Allocation{{work.wait(disposal.work, no_timeout)}}; }).result;
  } else {
    work.wait(disposal.work, patience);
  }
  return disposal;
}

bool Heap::claim(Block& block, StackId freed_at) {
  if (freed_at != StackId::none)
    best_effort([&] { tracker_.attributes().update(block, [](BlockAttributes&) {}); });
  if (!block.metadata->update_if_live([](SlotState live) { return live.freed(); }).is_live()) return false;
  if (block.large != nullptr && block.large->base.get() != block.range.base) {
    // Another thread has freed the block, and its record has gone to a new one.
    block.metadata->store(block.metadata->load().revived());
    return false;
  }
  block.state = BlockState::freed;
  block.freed_at = freed_at;
  std::optional<newer::FreeCallbackDesc> callback;
  tracker_.attributes().visit(block, [&](BlockAttributes& own) {
    own.freed_at = freed_at;
    callback = own.free_callback;
    if (!own.token) return;
    own.token->freed_at.set(freed_at);
    own.token->is_freed = true;
  });
  count_free(block, block.requested_bytes());
  // Only a block in a slab has its callback here, and its free can no longer fail.
  if (callback && callback->callback != nullptr) callback->callback(callback->user_data);
  return true;
}

void Heap::count_free(const Block& block, std::int64_t bytes) {
  block.slab != nullptr ? slabs_.count_free(block, bytes) : large_.count_free(block, bytes);
}

ze_result_t Heap::release(const Block& block, ze_context_handle_t living, Disposal disposal) {
  const bool is_idle = disposal.work.has_ended();
  // Given a policy, the driver itself sees to the work that uses a block of its own.
  if (!is_idle && (block.slab != nullptr || disposal.policy == FreePolicy::plain)) {
    release_later({block, std::move(disposal.work)});
    return ZE_RESULT_SUCCESS;
  }
  const ze_result_t result = give_up(block, living, disposal.policy, is_idle);
  if (result == ZE_RESULT_SUCCESS) return result;

  tracker_.attributes().visit(block, [](BlockAttributes& own) {
    own.freed_at = StackId::none;
    if (own.token) own.token->is_freed = false;
  });
  block.metadata->store(block.metadata->load().revived());
  count_free(block, -block.requested_bytes());
  return result;
}

// The memory of a claimed block goes back to its slab, to the cache or to the driver.
ze_result_t Heap::give_up(const Block& block, ze_context_handle_t living, FreePolicy policy, bool is_idle) {
  BlockAttributes attributes = tracker_.attributes().take(block);
  if (block.slab != nullptr) {
    if (block.allocated_at != StackId::none) tracker_.remember_gone(block);
    slabs_.deallocate(block, living);
  } else {
    const bool is_as_new = !attributes.is_exported && !attributes.is_advised &&
                           !attributes.has_callback_in_driver && attributes.resident_on.empty();
    if (const ze_result_t result = large_.deallocate(block, living, policy, is_as_new && is_idle);
        result != ZE_RESULT_SUCCESS) {
      best_effort([&] { tracker_.attributes().restore(block, std::move(attributes)); });
      return result;
    }
  }
  for (const Device* device : attributes.resident_on) {
    if (is_peer(block, *device)) environment_.statistics.add_peer_resident(*device, -block.requested_bytes());
  }
  return ZE_RESULT_SUCCESS;
}

void Heap::release_later(HeldBlock held) {
  ze_context_handle_t context = held.block.context;
  const bool is_idle = held.work.has_ended();
  const FreePolicy policy = is_idle ? FreePolicy::plain : FreePolicy::deferred;
  const bool can_go =
      is_idle || (held.block.slab == nullptr && provider_.answer_to(policy, context) == ZE_RESULT_SUCCESS);
  if (can_go && give_up(held.block, context, policy, is_idle) == ZE_RESULT_SUCCESS) return;
  // With no host memory left for this, the block is lost rather than reused too early.
  best_effort([&] { held_.add({std::move(held)}); });
  release_held(nullptr, false);
  if (held_.bytes() > most_held_bytes) limit_held(context);
}

// The program may never wait in a way that the layer can see, so what is held for work must have a bound.
void Heap::limit_held(ze_context_handle_t context) {
  provider_.work().poll_queues();
  release_held(nullptr, false);
  if (held_.bytes() <= most_held_bytes || !provider_.is_known_to_accept(FreePolicy::deferred)) return;
  if (slabs_.stop(context)) {
    environment_.diagnostics.log.write(LogLevel::info,
                                       "context {} is pooled no more: over {} that it freed with the "
                                       "deferred policy waits for work in flight",
                                       fmt::ptr(context), brief_size(most_held_bytes));
  }
  release_held(context, true);
}

// With `even_in_use` the context's pools must be closed, and stay so. The driver is then told to defer the
// free of their slabs.
void Heap::release_held(ze_context_handle_t context, bool even_in_use) {
  HeldBlocks::List refused;
  while (held_.bytes() != 0) {
    std::optional<ContextUses::Use> use;
    HeldBlocks::List taken = held_.take_first([&](const HeldBlock& held) {
      if ((context != nullptr && held.block.context != context) || !(even_in_use || held.work.has_ended()))
        return false;
      use.emplace(provider_.context_uses(), held.block.context);
      return true;
    });
    if (taken.empty()) break;
    const auto& [block, work] = taken.front();
    const bool is_idle = work.has_ended();
    const FreePolicy policy = is_idle ? FreePolicy::plain : FreePolicy::deferred;
    if (!is_idle && block.slab != nullptr) pool_of(*block.slab).stop_and_defer();
    if (give_up(block, block.context, policy, is_idle) != ZE_RESULT_SUCCESS)
      refused.splice(refused.end(), taken);
  }
  if (!refused.empty()) held_.add(std::move(refused));
}

void Heap::trim(ze_context_handle_t context) {
  if (held_.bytes() != 0) provider_.work().poll_queues();
  release_held(context, false);
  large_.trim(context);
  slabs_.trim(context);
  provider_.context_uses().wait(context);
}

ze_result_t Heap::destroy_context(ze_context_handle_t context, DriverCall destroy) {
  trim(context);
  // From here on no other thread begins to give memory back through this context.
  const auto change_tenure = [&](Tenure from, Tenure to) {
    slabs_.change_tenure(context, from, to);
    tracker_.change_tenure(context, from, to);
    handles_.change_tenure(context, from, to);
  };
  change_tenure(Tenure::current, Tenure::closing);
  release_held(context, true);
  trim(context);

  const ze_result_t result = destroy();
  change_tenure(Tenure::closing, result == ZE_RESULT_SUCCESS ? Tenure::orphaned : Tenure::current);
  if (result != ZE_RESULT_SUCCESS) return result;
  provider_.work().forget_context(context);
  // What the driver would not take back through the context, it never can.
  while (!held_.take_first([&](const HeldBlock& held) { return held.block.context == context; }).empty()) {
  }
  return result;
}

void Heap::for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit) {
  slabs_.for_each(context, visit);
  large_.for_each(context, visit);
  handles_.for_each(context, visit);
}

// The parent's blocks can still be queried and freed, but its memory is neither reused nor given back.
void Heap::restart_in_child() {
  provider_.context_uses().restart_in_child();
  slabs_.restart_in_child();
  large_.restart_in_child();
  tracker_.restart_in_child();
  handles_.restart_in_child();
  while (!held_.take_first([](const HeldBlock&) { return true; }).empty()) {
  }
}

}  // namespace zemem
