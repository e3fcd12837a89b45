#include "intercept/allocate.hpp"

#include <utility>

#include "check/call_errors.hpp"
#include "driver/next.hpp"
#include "intercept/observe.hpp"
#include "intercept/process_life.hpp"
#include "intercept/reclaim.hpp"
#include "limits/relaxed.hpp"

namespace zemem {
namespace {

// Other threads may take what was released for this one.
constexpr int most_retries = 8;

bool may_be_shortage(ze_result_t result) {
  return result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY ||
         result == ZE_RESULT_ERROR_UNKNOWN;
}

class Allocation {
 public:
  Allocation(Driver& driver, ThreadState& thread, const Request& request)
      : driver_(driver), thread_(thread), request_(request), key_(PoolKey::of(request)) {}

  Outcome run() {
    const Pooling pooling = choose_pooling();
    if (pooling == Pooling::slabs && !state_.records_all) {
      if (const auto slot = take_slot(0, 0)) return {ZE_RESULT_SUCCESS, slot->base};
    }
    for (;;) {
      Ledger::Entry entry = driver_.ledger.new_entry();
      Block& block = entry.mapped();
      const Outcome outcome = place(block, pooling);
      if (!outcome.ok()) return outcome;
      const bool is_usable = prepare(block);
      if (!is_usable) block.life = Life::freed;
      const BlockView view = block;
      driver_.ledger.add(std::move(entry));
      if (is_usable) return enter(view);
      dispose(driver_, *driver_.ledger.held_at(view.extent.base), request_.context, FreePolicy::plain);
    }
  }

  // Whether more memory was taken from the driver.
  bool has_grown() const { return has_grown_; }

 private:
  Pooling choose_pooling() const {
    if (request_.size - 1 >= state_.settings.pool_threshold || request_.owner.device == nullptr ||
        !request_.is_interchangeable() || (request_.alignment & (request_.alignment - 1)) != 0 ||
        is_over_max_alloc(request_)) {
      return Pooling::none;
    }
    return state_.pooling_of(driver_, request_.owner.kind,
                             request_.device != nullptr ? request_.owner.device : nullptr);
  }

  // The slot, with room for the request and this much around it.
  std::optional<Range> take_slot(Bytes before, Bytes after) {
    const auto fit =
        before < slab_size ? fit_for(before + request_.size + after, request_.alignment) : std::nullopt;
    for (int attempt = 0; fit && attempt < 2; ++attempt) {
      if (attempt != 0) release_idle_memory();
      std::unique_lock guard(thread_.lock);
      ThreadCache* cache = thread_.cache_for(key_);
      if (cache == nullptr) {
        guard.unlock();
        Pool* pool = driver_.pools.pool_for(key_, request_.owner);
        guard.lock();
        cache = pool == nullptr
                    ? nullptr
                    : thread_.cache_for(*pool, state_.cache_accounts(), state_.settings.pool_threshold);
      }
      if (cache == nullptr) break;
      const Bytes held = cache->pool()->held();
      if (const Slot slot = cache->take(*fit, request_.size); slot.word != nullptr) {
        has_grown_ = cache->pool()->held() > held;
        return Range{slot.address, size_classes[fit->size_class].size};
      }
    }
    return std::nullopt;
  }

  Outcome place(Block& block, Pooling pooling) {
    block.owner = request_.owner;
    block.context = request_.context;
    block.key = key_;
    if (state_.records_all) block.allocated_at = state_.reporting.stacks.capture();
    state_.reporting.site_peaks.prepare(block.allocated_at);
    if (pooling == Pooling::slabs && state_.records_all) {
      const Bytes before = state_.is_full ? front_padding(request_.alignment) : 0;
      if (const auto slot = take_slot(before, state_.is_full ? narrowest_red_zone : 0))
        return settle(block, Source::slab, *slot, before);
    }
    if (pooling != Pooling::none && driver_.pools.is_stopped(key_)) pooling = Pooling::none;
    Bytes capacity = request_.size + red_zone();
    if (pooling == Pooling::whole_allocations) {
      capacity = WholeCache::capacity_for(capacity);
      if (const auto cached = take_cached(driver_, key_, capacity, request_.alignment)) {
        block.held_at = driver_.ledger.remove_held(cached->base);
        return settle(block, Source::reusable, *cached, 0);
      }
    }
    return place_in_driver(block, pooling, capacity);
  }

  Outcome place_in_driver(Block& block, Pooling pooling, Bytes capacity) {
    if (!state_.records_all) block.allocated_at = state_.reporting.stacks.capture();
    block.held_at = block.allocated_at;
    const RelaxedRequest relaxed(request_, state_.settings);
    Request sent = relaxed.get();
    sent.size = capacity;
    Outcome outcome = ask_and_retry(sent, block.held_at);
    if (!outcome.ok() && capacity != request_.size)
      outcome = ask_and_retry(sent = relaxed.get(), block.held_at);
    if (!outcome.ok()) return outcome;
    has_grown_ = true;
    is_pooled_ = false;
    block.overlaps = outcome.overlaps;

    const Range extent{outcome.address, sent.size};
    if (request_.is_import()) return settle_import(block, outcome.address);
    if (pooling != Pooling::none && request_.alignment != 0 && outcome.address % request_.alignment != 0 &&
        !outcome.overlaps) {
      if (const auto roomier = realign(sent, block, extent)) {
        return settle(block, Source::shifted, *roomier,
                      round_up(roomier->base, request_.alignment) - roomier->base);
      }
    }
    const bool is_reusable = pooling == Pooling::whole_allocations && sent.size == capacity;
    return settle(block, is_reusable ? Source::reusable : Source::driver, extent, 0);
  }

  // After an unpooled block. It must never be what passes a limit.
  Bytes red_zone() const {
    const Device* device = request_.owner.device;
    if (!state_.is_full || device == nullptr || !request_.has_plain_chains() || request_.is_import())
      return 0;
    if (state_.settings.budget && request_.owner.kind != Kind::host) return 0;
    const Bytes limit = is_over_max_alloc(request_) ? device->total : device->max_alloc;
    return request_.size < limit && limit - request_.size >= widest_red_zone ? widest_red_zone : 0;
  }

  Outcome ask_and_retry(const Request& sent, StackId stack) {
    for (int attempt = 0;; ++attempt) {
      const Bytes released = state_.accounts.released_so_far();
      const Outcome outcome = driver_.gate.allocate(sent, stack);
      if (!may_be_shortage(outcome.result) || attempt == most_retries) return outcome;
      release_idle_memory();
      if (state_.accounts.released_so_far() == released) return outcome;
    }
  }

  // Intel's older driver ignores the alignment. Swaps the allocation for one with room to align in.
  std::optional<Range> realign(Request sent, Block& block, Range misaligned) {
    sent.size += std::exchange(sent.alignment, 0);
    const Outcome outcome = driver_.gate.allocate(sent, block.held_at);
    if (!outcome.ok()) return std::nullopt;
    driver_.gate.release({misaligned.base, misaligned.size, block.owner, block.held_at}, block.context,
                         FreePolicy::plain);
    block.overlaps = outcome.overlaps;
    return Range{outcome.address, sent.size};
  }

  Outcome settle(Block& block, Source source, Range extent, Bytes offset) const {
    block.source = source;
    block.extent = extent;
    block.range = {extent.base + offset, request_.size};
    if (source == Source::reusable) block.allocated_during = state_.submissions.mark();
    return {ZE_RESULT_SUCCESS, block.range.base};
  }

  Outcome settle_import(Block& block, Address address) const {
    void* base = nullptr;
    std::size_t size = 0;
    const bool is_told =
        next::address_range(block.context, pointer_to(address), &base, &size) == ZE_RESULT_SUCCESS &&
        Range{address_of(base), size}.contains(address);
    block.source = Source::imported;
    block.range = block.extent = {address, is_told ? address_of(base) + size - address : request_.size};
    // A pooled block at the same address must leave the fast path, so that the import is freed first.
    if (Slab* slab = driver_.slabs.find(address)) {
      if (BlockWord* word = slab->view(address).word)
        word->update_if_live([](BlockState live) { return live.with_extras(); });
    }
    return {ZE_RESULT_SUCCESS, address};
  }

  // False if a fill may still land, which would destroy the program's own bytes.
  bool prepare(Block& block) const {
    if (block.source == Source::imported || block.overlaps) return true;
    if (state_.is_full) state_.poison.paint_red_zones(block);
    if (state_.settings.fill == FillMode::none) return true;
    const std::byte value = state_.settings.fill == FillMode::zero ? std::byte{0} : fill_pattern_byte;
    return state_.access.fill(block, {&block.range, 1}, value) != Transfer::stalled;
  }

  Outcome enter(const BlockView& block) {
    const std::int64_t bytes =
        block.source == Source::imported ? 0 : static_cast<std::int64_t>(block.range.size);
    {
      // The pooled bytes go in first, or the peak would miss them.
      const ThreadState::Own own(thread_);
      thread_.publish();
    }
    state_.accounts.add_demand(block.owner, {bytes, bytes, 1, is_pooled_ ? 1U : 0U});
    if (state_.is_full) state_.reporting.site_peaks.add(block.allocated_at, bytes);
    best_effort([&] { state_.small_offsets.add_block(block.range, block.owner, block.allocated_at); });
    return {ZE_RESULT_SUCCESS, block.range.base};
  }

  Layer& state_ = layer();
  Driver& driver_;
  ThreadState& thread_;
  const Request& request_;
  const PoolKey key_;
  bool has_grown_ = false;
  bool is_pooled_ = true;
};

}  // namespace

ze_result_t allocate(Request request, void** pointer) {
  Layer& state = layer();
  Driver& driver = state.drivers.of(request.context);
  ThreadState& thread = state.threads.current();
  request.owner.device = request.device != nullptr ? driver.facts.find(request.device) : driver.facts.first();
  if (request.owner.kind == Kind::device && request.device == nullptr) request.owner.device = nullptr;
  request.given = address_of(*pointer);
  watch_exit();

  const bool is_injected = state.settings.fail_at && ++state.allocation_calls == *state.settings.fail_at;
  const ze_result_t soundness =
      state.settings.check == CheckMode::off ? ZE_RESULT_SUCCESS : check_request(request, state.reporting);
  Allocation allocation(driver, thread, request);
  Outcome outcome{soundness};
  if (outcome.ok())
    outcome = is_injected ? Outcome::refused(request.owner.kind, Refusal::injected) : allocation.run();

  if (!outcome.ok()) {
    state.accounts.add_demand(request.owner, {.requests = 1});
    if (soundness == ZE_RESULT_SUCCESS) explain_failure(driver, request, outcome);
  } else if (allocation.has_grown() && request.owner.device_index()) {
    check_overcommit(*request.owner.device);
  }
  const Address address = outcome.ok() ? outcome.address : 0;
  {
    const ThreadState::Own own(thread);
    thread.calls.push({address, request.size, request.owner.kind});
  }
  observe_call(function_for(request.owner.kind), request.owner, {address, request.size}, outcome.result);
  // After a failed import *pointer is still the caller's own memory.
  if (outcome.ok() || !request.is_import()) *pointer = pointer_to(address);
  return outcome.result;
}

}  // namespace zemem
