#include "heap/heap.hpp"

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// Other threads may take the memory that a trim has released, so a request is tried several times.
constexpr int most_retries = 8;
// Large blocks are about this many times as large as pooled ones, so with an interval that is this many times
// as long, a similar share of them is sampled.
constexpr Bytes large_interval_factor = 128;

}  // namespace

Heap::Heap(Provider& provider, const HeapEnvironment& environment, const HeapOptions& options)
    : provider_(provider),
      environment_(environment),
      options_(options),
      allowance_(options.overhead_divisor),
      slabs_(provider, tracker_, environment, allowance_, held_memory_, options.pool_threshold),
      large_(provider, tracker_, environment, allowance_, held_memory_, options.cache_limit) {}

Pooling Heap::pooling_of(Kind kind, const Device* device) const {
  const DriverFacts& facts = provider_.facts();
  const Device* limiting = device != nullptr ? device : facts.first();
  if (options_.pool_threshold == 0 || limiting == nullptr || !limiting->is_gpu()) return Pooling::none;
  // On a discrete GPU a shared allocation migrates as a whole, so work on one block would take its neighbours
  // away from the host.
  if (kind == Kind::shared && !(device != nullptr ? device->integrated : facts.all_integrated()))
    return options_.largest_cached != 0 ? Pooling::whole_allocations : Pooling::none;
  const Bytes slab = Owner{kind, limiting}.has_pool_in_driver() ? largest_slab : usual_slab;
  return limiting->max_alloc >= slab ? Pooling::slabs : Pooling::none;
}

Allocation Heap::allocate(const Request& request, const Placement& placement) {
  release_held(nullptr, Urgency::routine);
  const bool is_ordinary = options_.pool_threshold != 0 && request.size != 0 &&
                           request.owner.device != nullptr && request.owner.device->is_gpu() &&
                           request.is_interchangeable() && request.has_valid_alignment() &&
                           !is_over_max_alloc(request);
  const Pooling pooling =
      is_ordinary && request.size <= options_.pool_threshold
          ? pooling_of(request.owner.kind, request.device != nullptr ? request.owner.device : nullptr)
          : Pooling::none;
  // Where the driver has pools of its own, no slab is free of charge. Once the allowance is spent, small
  // blocks come from those pools one by one, and are cached like large ones.
  bool is_overflow = false;
  if (pooling == Pooling::slabs && placement.may_share_slab) {
    const Allocation pooled = allocate_in_slab(request, placement);
    if (pooled.ok()) return pooled;
    is_overflow = pooled.result == ZE_RESULT_NOT_READY && request.owner.has_pool_in_driver() &&
                  held_memory_.has_room_for(0);
  }
  const LargeAllocator::Options options{
      .padding = placement.after_alone,
      .is_cacheable = is_ordinary && (pooling != Pooling::slabs || is_overflow) &&
                      request.size <= options_.largest_cached &&
                      (pooling != Pooling::none || request.size > options_.pool_threshold),
      .is_small = pooling != Pooling::none,
      .is_sampled = is_overflow,
      .stack = placement.stack};
  Allocation alone = trim_and_retry([&] { return large_.allocate(request, options); }, &request);
  if (alone.ok() && alone.block.allocated_at == StackId::none) sample(alone.block);
  return alone;
}

Allocation Heap::allocate_in_slab(const Request& request, const Placement& placement) {
  const auto fit =
      placement.before_in_slab < largest_slot
          ? fit_for(placement.before_in_slab + request.size + placement.after_in_slab, request.alignment)
          : std::nullopt;
  Pool* pool = fit ? slabs_.pool_for(PoolKey::of(request), request.owner) : nullptr;
  if (pool == nullptr) return {{ZE_RESULT_ERROR_UNSUPPORTED_FEATURE}};
  const auto attempt = [&] { return slabs_.allocate(*pool, *fit, request.size, placement.before_in_slab); };
  Allocation pooled = attempt();
  if (pooled.may_be_shortage()) {
    // A trim can help even if it gives nothing back to the driver, as it drains the other threads' caches.
    environment_.trim_everything(Trim::idle);
    pooled = attempt();
  }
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

Address Heap::try_reuse(const PoolKey& key, Bytes size, Bytes alignment) {
  if (size - 1 >= options_.largest_cached) return 0;
  ThreadState& thread = environment_.threads.current();
  const bool is_small = size <= options_.pool_threshold;
  const bool is_sampled = is_small || may_sample_reuse(thread, size);
  LargeBlock* block = large_.reuse(key, size, alignment,
                                   {.is_cacheable = true, .is_small = is_small, .is_sampled = is_sampled});
  if (block == nullptr) return 0;
  if (is_small) {
    sample(block->view());
  } else if (is_sampled) {
    const Bytes interval = std::min(environment_.diagnostics.settings.sample_interval, Bytes{1} << 48);
    sample(block->view(), thread.large_sampler, interval * large_interval_factor);
  }
  return block->base.get();
}

bool Heap::may_sample_reuse(ThreadState& thread, Bytes size) {
  // Without its stack, a block that a runtime keeps for itself would be reported as the program's leak.
  if (size > ThreadLargeCache::largest_segment || environment_.diagnostics.runtimes.needs_large_stacks())
    return false;
  const ThreadState::Access access(thread);
  return thread.reuse_rate.count(options_.sampled_reuse_gap);
}

// For a block that was just handed out without a stack.
void Heap::sample(const Block& block) {
  best_effort([&] {
    sample(block, environment_.threads.current().sampler, environment_.diagnostics.settings.sample_interval);
  });
}

void Heap::sample(Block block, Sampler& sampler, Bytes interval) {
  best_effort([&] {
    block.sample.weight = sampler.count(block.range.size, interval);
    if (block.sample.weight == 0) return;
    block.sample.stack = environment_.diagnostics.stacks.capture();
    if (tracker_.attributes().update(block, [&](BlockAttributes& own) { own.sample = block.sample; }))
      environment_.observer.on_block(block, block.requested_bytes());
  });
}

// False if the program's own live blocks leave no room for it.
bool Heap::could_fit(const Request& request) {
  if (request.owner.kind != Kind::device || request.owner.device == nullptr) return true;
  const Device& device = *request.owner.device->root;
  environment_.threads.publish_all();
  return request.size <= device.total &&
         environment_.statistics.totals(device.index).usage.requested <= device.total - request.size;
}

Allocation Heap::trim_and_retry(FunctionRef<Allocation()> attempt, const Request* request) {
  for (int retries = 0;; ++retries) {
    const Bytes released = environment_.statistics.released_so_far();
    Allocation allocation = attempt();
    if (!allocation.may_be_shortage() || retries == most_retries) return allocation;
    const auto helps = [&](Trim extent) {
      return environment_.trim_everything(extent) || environment_.statistics.released_so_far() != released;
    };
    if (helps(Trim::idle)) continue;
    if ((request != nullptr && !could_fit(*request)) ||
        !(helps(Trim::held_too) || (allocation.refusal == Refusal::none && helps(Trim::deferred_too))))
      return allocation;
  }
}

std::optional<ze_result_t> Heap::deallocate(const Block& block, const FreeCall& call) {
  const FreePlan plan = apply_policy(block, call);
  if (plan.result != ZE_RESULT_SUCCESS) return plan.result;
  Block claimed = block;
  if (!claim(claimed)) return std::nullopt;
  return release(claimed, call.context, plan);
}

FreePlan Heap::apply_policy(const Block& block, const FreeCall& call, Destination destination) {
  FreePlan plan{.policy = call.policy, .must_keep_bytes = call.must_keep_bytes};
  // The driver may never see this free, and must not seem to have a policy that it lacks.
  if (call.policy != FreePolicy::plain) plan.result = provider_.answer_to(call.policy, call.context);
  WorkModel& work = environment_.work;
  if (plan.result != ZE_RESULT_SUCCESS || work.progress().is_idle()) return plan;

  const BlockFacts facts = tracker_.facts_of(block);
  if (is_blocking(call.policy)) {
    const Awaited awaited = work.awaited_by_free(facts);
    // To the driver, a block from the cache is as old as its segment, and so within reach of older kernels.
    const bool waits_here =
        destination == Destination::caller ||
        (awaited.omits_older_kernel && block.large != nullptr && block.large->is_cacheable);
    if (block.slab != nullptr || (waits_here && !awaited.is_guess)) {
      // The wait may need an event, which takes memory.
      plan.result = trim_and_retry([&] { return Allocation{{work.wait(awaited, no_timeout)}}; }).result;
    } else {
      plan.is_wait_left_to_driver = work.wait(awaited, Timeout::zero()) != ZE_RESULT_SUCCESS;
    }
  }
  plan.work = work.mark(facts);
  return plan;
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
    block.is_exported = own.is_exported;
    block.has_callback_in_driver = own.has_callback_in_driver;
  });
  count_free(block, block.requested_bytes());
  // Only a block in a slab has its callback here, and its free can no longer fail.
  if (callback && callback->callback != nullptr) callback->callback(callback->user_data);
  return true;
}

void Heap::count_free(const Block& block, std::int64_t bytes) {
  block.slab != nullptr ? slabs_.count_free(block, bytes) : large_.count_free(block, bytes);
}

ze_result_t Heap::release(const Block& block, ze_context_handle_t living, FreePlan plan) {
  // The driver itself would make a plain free wait for a command that names the block. Where the block could
  // have gone into the cache, it is spared that wait.
  const bool is_worth_holding = plan.must_keep_bytes || plan.work.scope == WorkMark::Scope::layers_own ||
                                (plan.work.is_named() && block.large != nullptr && block.large->is_cacheable);
  if (is_worth_holding && hold(block, plan, Urgency::routine)) return ZE_RESULT_SUCCESS;
  const ze_result_t result = give_up(block, living, plan);
  if (result == ZE_RESULT_SUCCESS) return result;

  tracker_.attributes().visit(block, [](BlockAttributes& own) { own.freed_at = StackId::none; });
  block.metadata->store(block.metadata->load().revived());
  count_free(block, -block.requested_bytes());
  return result;
}

// Returns false if the block need not or cannot be held. The caller then gives it up as `plan` says.
bool Heap::hold(const Block& block, FreePlan& plan, Urgency urgency) {
  if (block.slab != nullptr || block.is_import || block.has_callback_in_driver ||
      block.context_state != ContextState::alive || plan.policy == FreePolicy::deferred ||
      plan.is_wait_left_to_driver || environment_.work.poll(plan.work))
    return false;

  const Bytes cost = HeldBlocks::cost_of(block);
  if (!held_memory_.has_room_for(cost)) release_held(nullptr, Urgency::routine);
  // What a trim takes out of the quarantine was held already.
  if ((urgency == Urgency::trim || held_memory_.has_room_for(cost)) && best_effort([&] {
        held_.add({{block, {.work = plan.work, .must_keep_bytes = plan.must_keep_bytes}}});
      })) {
    environment_.observer.on_memory_kept();
    return true;
  }
  if (plan.must_keep_bytes || plan.work.scope == WorkMark::Scope::layers_own)
    plan.policy = held_memory_.policy_that_never_waits(block.context, plan.work);
  return false;
}

// The memory of a claimed block goes back to its slab, to the cache or to the driver.
ze_result_t Heap::give_up(const Block& block, ze_context_handle_t living, const FreePlan& plan) {
  BlockAttributes attributes = tracker_.attributes().take(block);
  if (block.slab != nullptr) {
    if (block.allocated_at != StackId::none) tracker_.remember_gone(block);
    slabs_.deallocate(block, living, plan.work, plan.policy);
  } else {
    const bool is_as_new = !attributes.is_exported && !attributes.is_advised &&
                           !attributes.has_callback_in_driver && attributes.resident_on.empty();
    if (const ze_result_t result = large_.deallocate(block, living, plan, is_as_new);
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

void Heap::release_later(HeldBlock held, Urgency urgency) {
  auto& [block, plan] = held;
  if (is_blocking(plan.policy)) plan.policy = FreePolicy::plain;
  // The driver's wait for a command that names it would now hold up some other call.
  plan.must_keep_bytes |= plan.work.is_named();
  if (hold(block, plan, urgency)) return;
  if (block.slab == nullptr && held_memory_.progress().has_ended(plan.work)) plan.policy = FreePolicy::plain;
  if (block.slab == nullptr && plan.policy == FreePolicy::plain && urgency == Urgency::routine)
    plan.policy = held_memory_.policy_for_freed(block.context, block.born, plan.work);
  // If the driver refuses the free, the block is held for another try. It is lost if that needs host memory
  // and there is none.
  if (give_up(block, block.context, plan) != ZE_RESULT_SUCCESS) best_effort([&] { held_.add({held}); });
}

void Heap::release_held(ze_context_handle_t context, Urgency urgency, bool even_in_use) {
  HeldBlocks::List refused;
  while (!held_.is_empty()) {
    std::optional<ContextUses::Use> use;
    HeldBlocks::List taken = held_.take_first([&](const HeldBlock& held) {
      if ((context != nullptr && held.block.context != context) ||
          !(even_in_use || held_memory_.progress().has_ended(held.plan.work)))
        return false;
      use.emplace(provider_.context_uses(), held.block.context);
      return true;
    });
    if (taken.empty()) break;
    auto& [block, plan] = taken.front();
    if (held_memory_.progress().has_ended(plan.work)) {
      plan.policy =
          urgency == Urgency::trim ? FreePolicy::plain : held_memory_.policy_for_idle(block.context);
    } else if (plan.work.scope == WorkMark::Scope::layers_own) {
      plan.policy = held_memory_.policy_that_never_waits(block.context, plan.work);
    }
    if (give_up(block, block.context, plan) != ZE_RESULT_SUCCESS) refused.splice(refused.end(), taken);
  }
  if (!refused.empty()) held_.add(std::move(refused));
}

void Heap::trim(ze_context_handle_t context) {
  environment_.work.poll_all();
  release_held(context, Urgency::trim);
  large_.trim(context);
  slabs_.trim(context);
  provider_.context_uses().wait(context);
}

void Heap::give_up_held() {
  release_held(nullptr, Urgency::trim, true);
  large_.trim(nullptr);
  slabs_.give_up_held(nullptr);
}

bool Heap::decay(std::uint32_t age) {
  if (held_memory_.bytes() != 0) {
    environment_.work.poll_all();
    release_held(nullptr, Urgency::routine);
    slabs_.release_held();
  }
  return large_.decay(age) || held_memory_.bytes() != 0;
}

ze_result_t Heap::destroy_context(ze_context_handle_t context, DriverCall destroy) {
  trim(context);
  // From here on no other thread begins to give memory back through this context.
  const auto change_context_state = [&](ContextState from, ContextState to) {
    slabs_.change_context_state(context, from, to);
    tracker_.change_context_state(context, from, to);
    handles_.change_context_state(context, from, to);
  };
  change_context_state(ContextState::alive, ContextState::closing);
  release_held(context, Urgency::trim, true);
  trim(context);
  slabs_.give_up_held(context);

  environment_.work.destroy_abandoned(context);
  const ze_result_t result = destroy();
  change_context_state(ContextState::closing,
                       result == ZE_RESULT_SUCCESS ? ContextState::destroyed : ContextState::alive);
  if (result != ZE_RESULT_SUCCESS) return result;
  environment_.work.forget_context(context);
  // Blocks that the driver has refused to free cannot be freed once their context is gone, so they are
  // dropped.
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
