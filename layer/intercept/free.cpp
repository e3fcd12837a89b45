#include "intercept/free.hpp"

#include "check/call_errors.hpp"
#include "driver/next.hpp"
#include "intercept/observe.hpp"
#include "intercept/reclaim.hpp"

namespace zemem {
namespace {

bool has(FreePolicy policy, FreePolicy flag) {
  return (static_cast<std::uint32_t>(policy) & static_cast<std::uint32_t>(flag)) != 0;
}

ze_result_t refuse(Driver& driver, const FreeCall& call, std::optional<BlockView> block) {
  if (!block || (block->life != Life::live && !block->is_recorded && layer().records_all)) {
    if (const auto departed = driver.ledger.find_departed(call.address)) block = departed;
  }
  report_bad_free(call.function, call.address, block, layer().reporting);
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

// A pointer that the layer does not know is the driver's business.
ze_result_t free_unknown(Driver& driver, const FreeCall& call) {
  const BlockView forgotten{.range = {call.address, 0}, .life = Life::freed, .is_recorded = false};
  if (driver.ledger.is_leaving(call.address)) return refuse(driver, call, forgotten);
  const ze_result_t result = free_in_driver(call.context, call.address, call.policy);
  const bool is_about_pointer =
      result == ZE_RESULT_ERROR_INVALID_ARGUMENT || result == ZE_RESULT_ERROR_UNKNOWN;
  if (!is_about_pointer || call.address == 0 || layer().settings.check == CheckMode::off) return result;
  const bool was_pooled = call.address % unit_size == 0 && driver.slabs.was_released(call.address);
  refuse(driver, call,
         was_pooled && !driver.ledger.find_departed(call.address) ? std::optional(forgotten) : std::nullopt);
  return result;
}

// The driver will not see this free, so the layer keeps the policy's promise. Later requests in the context
// go to the driver, which knows exactly what work uses them.
ze_result_t honour_policy(Driver& driver, const FreeCall& call, const BlockView& block) {
  if (const ze_result_t answer = driver.free_policies.answer_to(call.policy, call.context);
      answer != ZE_RESULT_SUCCESS)
    return answer;
  const Slab* slab = driver.slabs.find(block.extent.base);
  // Another thread has freed the block meanwhile, which the caller finds next.
  if (slab == nullptr) return ZE_RESULT_SUCCESS;
  Pool& pool = *slab->pool.get();
  const bool has_context = pool.state() != PoolState::orphaned;
  if (has_context) driver.pools.stop(block.context);
  if (!has(call.policy, FreePolicy::blocking)) {
    pool.defer_releases();
    return ZE_RESULT_SUCCESS;
  }
  const ze_result_t result = layer().work.wait_for(call.context, Patience::endless);
  return result == ZE_RESULT_SUCCESS && has_context && block.context != call.context
             ? layer().work.wait_for(block.context, Patience::endless)
             : result;
}

// Whether no work can be using the block any more, so that its bytes may be checked and poisoned.
bool is_at_rest(const FreeCall& call, const BlockView& block) {
  if (call.policy == FreePolicy::plain) return true;
  if (call.policy != FreePolicy::blocking) return false;
  return block.source == Source::slab ||
         (layer().is_full && layer().work.wait_for(block.context, Patience::none) == ZE_RESULT_SUCCESS);
}

bool mark_slot_freed(Driver& driver, Address slot) {
  Slab* slab = driver.slabs.find(slot);
  BlockWord* word = slab == nullptr ? nullptr : slab->view(slot).word;
  return word != nullptr && word->update_if_live([](BlockState live) { return live.freed(); }).is_live();
}

// False if the block must go at once. The reclaim lock is held.
bool check_and_quarantine(Driver& driver, Block& block) {
  Layer& state = layer();
  if (driver.ledger.is_inherited(block)) return false;
  state.poison.check_red_zones(block, "at its free", block.freed_at);
  // Poison would reach the other process or the other block that has these bytes too.
  if (block.is_exported || block.source == Source::imported || block.overlaps || block.is_orphaned ||
      block.extent.size > Quarantine::most_bytes || !best_effort([&] {
        driver.quarantine.admit({block.extent, block.context});
      })) {
    return false;
  }
  state.poison.paint_freed(block);
  driver.ledger.replace(block);
  shed_excess(driver);
  return true;
}

void enter_free(const Block& block, bool is_freed) {
  Layer& state = layer();
  if (block.fate) {
    block.fate->freed_at.set(block.freed_at);
    block.fate->is_freed = is_freed;
  }
  if (ThreadState* thread = this_thread_state) {
    const ThreadState::Own own(*thread);
    thread->publish();
  }
  const std::int64_t bytes =
      block.source == Source::imported ? 0 : static_cast<std::int64_t>(block.range.size);
  state.accounts.add_demand(block.owner, {.bytes = is_freed ? -bytes : bytes});
  if (state.is_full) state.reporting.site_peaks.add(block.allocated_at, is_freed ? -bytes : bytes);
}

// Nothing if another thread freed the block first.
std::optional<ze_result_t> free_recorded(Driver& driver, const FreeCall& call, bool is_idle) {
  Layer& state = layer();
  const StackId freed_at = state.is_full ? state.reporting.stacks.capture() : StackId::none;
  std::unique_lock reclaiming(driver.reclaim, std::defer_lock);
  if (state.is_full) reclaiming.lock();
  std::optional<Block> block = driver.ledger.claim(call.address, freed_at);
  if (!block) return std::nullopt;

  if (block->source == Source::slab) mark_slot_freed(driver, block->extent.base);
  enter_free(*block, true);
  state.small_offsets.remove_block(block->range);
  if (block->is_exported && state.settings.check != CheckMode::off)
    report_freed_while_exported(*block, state.reporting);
  if (state.is_full) {
    if (is_idle && check_and_quarantine(driver, *block)) return ZE_RESULT_SUCCESS;
    reclaiming.unlock();
  }

  const ze_result_t result = dispose(driver, *block, call.context, call.policy);
  if (result != ZE_RESULT_SUCCESS) {
    enter_free(*block, false);
    block->life = Life::live;
    block->freed_at = StackId::none;
    driver.ledger.replace(*block);
  } else if (block->source == Source::reusable || state.records_all) {
    reclaiming.lock();
    shed_excess(driver);
  }
  return result;
}

ze_result_t free_block(Driver& driver, const FreeCall& call, const BlockView& block) {
  Layer& state = layer();
  if (call.policy != FreePolicy::plain && block.source == Source::slab) {
    if (const ze_result_t result = honour_policy(driver, call, block); result != ZE_RESULT_SUCCESS)
      return result;
  }
  if (block.context != call.context && state.settings.check != CheckMode::off) {
    report_context_mismatch(call.function, block, call.context, state.reporting);
  }
  // The quarantine would hide a policy that the driver lacks.
  const bool is_idle = is_at_rest(call, block) &&
                       (call.policy == FreePolicy::plain ||
                        driver.free_policies.answer_to(call.policy, call.context) == ZE_RESULT_SUCCESS);
  if (block.has_extras) driver.extras.discharge(block, call.context, !is_idle);

  if (block.is_recorded) {
    if (const auto result = free_recorded(driver, call, is_idle)) return *result;
  } else if (mark_slot_freed(driver, call.address)) {
    return_slot(driver, call.address, call.context);
    return ZE_RESULT_SUCCESS;
  }
  BlockView lost = block;
  lost.life = Life::freed;
  return refuse(driver, call, lost);
}

}  // namespace

ze_result_t free_memory(const FreeCall& call) {
  Layer& state = layer();
  Driver& driver = state.drivers.of(call.context);
  const std::optional<BlockView> block = driver.finder.find(call.address);
  ze_result_t result{};
  if (!block) {
    result = free_unknown(driver, call);
  } else if (block->life == Life::live && block->range.base == call.address &&
             (block->is_recorded || !state.records_all)) {
    result = free_block(driver, call, *block);
  } else {
    result = refuse(driver, call, block);
  }
  observe_call(call.function, block ? block->owner : Owner{}, {call.address, block ? block->range.size : 0},
               result);
  return result;
}

}  // namespace zemem
