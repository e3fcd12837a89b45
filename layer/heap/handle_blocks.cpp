#include "heap/handle_blocks.hpp"

namespace zemem {
namespace {

Block view_of(LargeBlock& record) {
  Block block = record.view();
  block.is_estimate = record.segment.is_estimate;
  return block;
}

}  // namespace

HandleBlocks::Records::node_type HandleBlocks::take_record(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  by_context_.make_room_for(context);
  if (spare_records_.empty()) spare_records_.emplace(std::piecewise_construct, std::tuple{}, std::tuple{});
  return spare_records_.extract(spare_records_.begin());
}

void HandleBlocks::keep(Records& home, Records::node_type record) {
  const LockGuard guard(lock_);
  if (&home == &live_) by_context_.add(record.mapped());
  home.insert(std::move(record));
}

void HandleBlocks::count(const Block& block, std::int64_t bytes) {
  if (block.is_import) return;
  if (ThreadState* thread = this_thread_state) {
    // The thread's batched counts must reach the statistics first, or a peak could be missed.
    const ThreadState::Access access(*thread);
    thread->publish();
  }
  environment_.statistics.add_demand(block.owner,
                                     {bytes, std::max<std::int64_t>(bytes, 0), bytes > 0 ? 1U : 0U});
  environment_.observer.on_block(block, bytes);
}

Allocation HandleBlocks::allocate(const Segment& wanted, const Calls& calls) {
  // First, so that nothing can fail once the driver has made the memory.
  Records::node_type record = take_record(wanted.context);
  const Provider::Grant grant = provider_.acquire(wanted, calls.create, calls.destroy);
  if (!grant.ok()) {
    keep(spare_records_, std::move(record));
    return {grant};
  }
  record.key() = {wanted.owner.kind, calls.handle()};
  LargeBlock& block = record.mapped();
  block.segment = grant.segment;
  block.base.set(grant.segment.range.base);
  block.size.set(grant.segment.range.size);
  block.allocated_at.set(wanted.stack);
  block.context_state.set(ContextState::alive);
  block.metadata.store(SlotState::live(0));
  const Block added = view_of(block);
  keep(live_, std::move(record));
  count(added, added.requested_bytes());
  return {{}, added, true};
}

// The record leaves first, since the driver may give its handle to another thread at once.
ze_result_t HandleBlocks::deallocate(Key key, DriverCall destroy) {
  std::unique_lock guard(lock_);
  Records::node_type record = live_.extract(key);
  if (record) by_context_.remove(record.mapped());
  guard.unlock();
  if (!record) return destroy();
  const ze_result_t result = provider_.release(record.mapped().segment, destroy);
  if (result == ZE_RESULT_SUCCESS) {
    record.mapped().metadata.update_if_live([](SlotState live) { return live.freed(); });
    const Block gone = view_of(record.mapped());
    tracker_.attributes().take(gone);
    count(gone, -gone.requested_bytes());
  }
  keep(result == ZE_RESULT_SUCCESS ? spare_records_ : live_, std::move(record));
  return result;
}

std::optional<Segment> HandleBlocks::find(Key key) {
  const LockGuard guard(lock_);
  const auto found = live_.find(key);
  return found == live_.end() ? std::nullopt : std::optional(found->second.segment);
}

void HandleBlocks::for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit) {
  const LockGuard guard(lock_);
  by_context_.for_each(context, [&](LargeBlock& record) { visit(view_of(record)); });
}

void HandleBlocks::restart_in_child() {
  const LockGuard guard(lock_);
  by_context_.restart_in_child();
}

void HandleBlocks::change_context_state(ze_context_handle_t context, ContextState from, ContextState to) {
  const LockGuard guard(lock_);
  by_context_.change_context_state(context, from, to);
}

}  // namespace zemem
