#include "intercept/reclaim.hpp"

namespace zemem {
namespace {

ze_result_t give_to_driver(Driver& driver, const Block& block, ze_context_handle_t living,
                           FreePolicy policy) {
  Ledger::Entry entry = driver.ledger.begin_leaving(block);
  const ze_result_t result =
      driver.gate.release(block.holding(), living != nullptr ? living : block.context, policy);
  if (result == ZE_RESULT_SUCCESS) {
    driver.ledger.finish_leaving(std::move(entry));
  } else {
    driver.ledger.put_back(std::move(entry));
  }
  return result;
}

// False if the driver refused, and the entry is back in the cache.
bool uncache(Driver& driver, const WholeCache::Entry& entry) {
  if (give_to_driver(driver, *driver.ledger.held_at(entry.range.base), nullptr, FreePolicy::plain) ==
      ZE_RESULT_SUCCESS)
    return true;
  driver.whole_cache.put(entry);
  return false;
}

void park(Driver& driver, const Block& block) {
  driver.ledger.replace(block);
  best_effort([&] { driver.parked.admit({block.extent, block.context}); });
}

void release_inmate(Driver& driver, const Quarantine::Inmate& inmate) {
  Block block = *driver.ledger.held_at(inmate.extent.base);
  if (driver.ledger.is_inherited(block)) return;
  layer().poison.check_freed(block);
  if (block.source == Source::reusable) driver.ledger.replace(block);
  // The program's free has long returned, so a refusal can only be tried again later.
  if (dispose(driver, block, nullptr, FreePolicy::plain) != ZE_RESULT_SUCCESS) park(driver, block);
}

void retry_parked(Driver& driver, ze_context_handle_t context) {
  for (std::size_t left = driver.parked.size(); left != 0; --left) {
    if (const auto inmate = driver.parked.take_oldest(context)) release_inmate(driver, *inmate);
  }
}

}  // namespace

std::optional<Range> take_cached(Driver& driver, const PoolKey& key, Bytes capacity, Bytes alignment) {
  while (const auto entry = driver.whole_cache.take(key, capacity, alignment)) {
    // A kernel with indirect access moves every shared allocation, also those in the cache.
    if (is_still_on_host(entry->range.base, entry->on_host_during)) return entry->range;
    if (!uncache(driver, *entry)) break;
  }
  return std::nullopt;
}

void return_slot(Driver& driver, Address slot, ze_context_handle_t living) {
  Layer& state = layer();
  Slab& slab = *driver.slabs.find(slot);
  Pool& pool = *slab.pool.get();
  const SlotView view = slab.view(slot);
  const Slot freed{slot, view.word};
  const Bytes size = view.word->load().size();

  bool is_cached = false;
  best_effort([&] {
    ThreadState& thread = state.threads.current();
    const ThreadState::Own own(thread);
    ThreadCache* cache = thread.cache_for(pool, state.cache_accounts(), state.settings.pool_threshold);
    if (cache != nullptr) cache->give(class_of(view.range.size), freed, size);
    is_cached = cache != nullptr;
  });
  if (is_cached) return;
  if (!state.records_all)
    state.accounts.add_demand(pool.owner(), {.bytes = -static_cast<std::int64_t>(size)});
  pool.give_back({&freed, 1});
  pool.release_surplus(living);
}

ze_result_t dispose(Driver& driver, const Block& block, ze_context_handle_t living, FreePolicy policy) {
  // With a policy, the driver itself waits for the layer's copy.
  if ((policy == FreePolicy::plain || block.source == Source::slab) && !layer().access.is_settled(block)) {
    park(driver, block);
    return ZE_RESULT_SUCCESS;
  }
  if (block.source == Source::slab) {
    driver.ledger.finish_leaving(driver.ledger.begin_leaving(block));
    return_slot(driver, block.extent.base, living != nullptr ? living : block.context);
    return ZE_RESULT_SUCCESS;
  }
  if (policy == FreePolicy::plain && is_reusable(driver, block) &&
      driver.whole_cache.put(cache_entry(block))) {
    return ZE_RESULT_SUCCESS;
  }
  return give_to_driver(driver, block, living, policy);
}

void shed_excess(Driver& driver) {
  if (layer().records_all) {
    while (const auto inmate = driver.quarantine.take_excess()) release_inmate(driver, *inmate);
    retry_parked(driver, nullptr);
  }
  while (const auto entry = driver.whole_cache.take_excess()) {
    if (!uncache(driver, *entry)) break;
  }
}

void let_go(Driver& driver, ze_context_handle_t context) {
  while (const auto inmate = driver.quarantine.take_oldest(context)) release_inmate(driver, *inmate);
  retry_parked(driver, context);
  const auto is_meant = [&](const WholeCache::Entry& entry) {
    return context == nullptr || entry.key.context == context;
  };
  while (const auto entry = driver.whole_cache.take_newest_if(is_meant)) {
    if (!uncache(driver, *entry)) break;
  }
  if (context == nullptr) return;
  // What could not go now never can, since its context is about to be destroyed.
  while (driver.parked.take_oldest(context) || driver.whole_cache.take_newest_if(is_meant)) {
  }
}

void check_quarantine(Driver& driver) {
  std::vector<Block> blocks;
  driver.ledger.for_each([&](const Block& block) {
    if (block.is_poisoned && !block.is_orphaned) blocks.push_back(block);
  });
  for (Block& block : blocks) {
    layer().poison.check_freed(block);
    driver.ledger.replace(block);
  }
}

void check_live_red_zones(Driver& driver, ze_context_handle_t context, std::string_view occasion) {
  std::vector<Block> blocks;
  driver.ledger.for_each([&](Block& block) {
    if (block.life != Life::live || !block.has_red_zones || (context != nullptr && block.context != context))
      return;
    blocks.push_back(block);
    block.has_red_zones = false;
  });
  const StackId at =
      context == nullptr || blocks.empty() ? StackId::none : layer().reporting.stacks.capture();
  for (Block& block : blocks) {
    layer().poison.check_red_zones(block, occasion, at);
    if (block.has_copy_in_flight)
      driver.ledger.update(block.range.base, [](Block& own) { own.has_copy_in_flight = true; });
  }
}

void release_idle_memory() {
  for (Driver* driver : layer().drivers.all()) {
    const LockGuard guard(driver->reclaim);
    let_go(*driver, nullptr);
  }
  layer().threads.drain_all();
  for (Driver* driver : layer().drivers.all()) driver->pools.release_all_empty();
}

}  // namespace zemem
