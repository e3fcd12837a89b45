#include "sanitizer/sanitizing_allocator.hpp"

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// What the driver takes for a padded block beyond what it would take for the bare one.
Bytes cost_of_padding(Kind kind, Bytes size, Bytes padding) {
  const Bytes page = kind == Kind::host ? page_size : driver_page_size;
  return round_up(size + padding, page) - round_up(size, page);
}

// The driver tells another process the size of an exported block with its red zone.
bool may_peer_write_red_zones(const Block& block) { return block.is_exported && !block.is_in_slab(); }

}  // namespace

SanitizingAllocator::SanitizingAllocator(Heap& heap, Provider& provider, WorkModel& work,
                                         CarvedBlocks& carved, Diagnostics& diagnostics)
    : heap_(heap),
      context_uses_(provider.context_uses()),
      work_(work),
      diagnostics_(diagnostics),
      checks_(diagnostics.settings.checks.pads_blocks),
      access_(work, diagnostics.log),
      poison_(access_, diagnostics),
      guards_(heap, carved, diagnostics) {}

Allocation SanitizingAllocator::allocate(const Request& request) {
  const StackId stack = diagnostics_.stacks.capture();
  for (;;) {
    Bytes cost = 0;
    const Allocation allocation =
        checks_ ? allocate_checked(request, stack, cost) : heap_.allocate(request, {.stack = stack});
    guards_.note_new_block();
    if (allocation.ok() && prepare(allocation.block, cost)) return allocation;
    red_zone_allowance_.refund(request.owner, cost);
    if (!allocation.ok()) return allocation;
  }
}

Allocation SanitizingAllocator::allocate_checked(const Request& request, StackId stack, Bytes& cost) {
  close_unused_blocks();
  const std::optional<Allocation> guarded = guards_.allocate(request, stack);
  return guarded ? *guarded : allocate_padded(request, stack, cost);
}

// Sets `cost` to what it has spent of the allowance for red zones.
Allocation SanitizingAllocator::allocate_padded(const Request& request, StackId stack, Bytes& cost) {
  const Bytes before = front_padding(request.alignment);
  // A slot that is larger than the driver's page for the bare block would cost memory without any bound.
  Placement placement{.may_share_slab = request.size > driver_page_size ||
                                        before + request.size + narrowest_red_zone <= driver_page_size,
                      .before_in_slab = before,
                      .after_in_slab = narrowest_red_zone,
                      .after_alone = red_zone_after_own_segment(request),
                      .stack = stack};
  cost = cost_of_padding(request.owner.kind, request.size, placement.after_alone);
  if (!red_zone_allowance_.try_spend(request.owner, cost)) cost = placement.after_alone = 0;

  const Allocation allocation = heap_.allocate(request, placement);
  if (!allocation.ok() || allocation.block.is_in_slab())
    red_zone_allowance_.refund(request.owner, std::exchange(cost, 0));
  return allocation.ok() || placement.after_alone == 0 ? allocation
                                                       : heap_.allocate(request, {.stack = stack});
}

// It must never be what passes a limit.
Bytes SanitizingAllocator::red_zone_after_own_segment(const Request& request) const {
  const Device* device = request.owner.device;
  if (device == nullptr || !request.has_plain_chains() || request.is_import()) return 0;
  if (diagnostics_.settings.budget && request.owner.kind != Kind::host) return 0;
  const Bytes limit = is_over_max_alloc(request) ? device->total : device->max_alloc;
  return request.size < limit && limit - request.size >= widest_red_zone ? widest_red_zone : 0;
}

Transfer SanitizingAllocator::fill_new_block(const Block& block, WorkMark& stalled) {
  const FillMode fill = diagnostics_.settings.fill;
  if (fill == FillMode::none) return Transfer::skipped;
  const std::byte value = fill == FillMode::zero  ? std::byte{0}
                          : fill == FillMode::nan ? nan_byte
                                                  : fill_pattern_byte;
  const Range whole = block.range, done = guards_.fill_lazily(whole, value);
  const std::array rest{Range{whole.base, done.base - whole.base},
                        Range{done.end(), whole.end() - done.end()}};
  return access_.fill(block, rest, value, stalled);
}

// False if the block had to be given up, because a fill may still land and would destroy the program's own
// bytes.
bool SanitizingAllocator::prepare(const Block& block, Bytes red_zone_cost) {
  if (block.is_alias) {
    if (checks_) best_effort([&] { checked_.add(block, {}); });
    return true;
  }
  WorkMark stalled;
  const bool has_red_zones = checks_ && poison_.paint_red_zones(block, stalled);
  if (fill_new_block(block, stalled) == Transfer::stalled) {
    Block abandoned = block;
    heap_.claim(abandoned);
    heap_.release_later({abandoned, {.work = stalled}}, Heap::Urgency::routine);
    return false;
  }
  guards_.mark_unset(block);
  best_effort([&] {
    if (!checks_) return;
    quarantine_.note_live(block);
    checked_.add(block, {.has_red_zones = has_red_zones, .red_zone_cost = red_zone_cost});
  });
  return true;
}

std::optional<ze_result_t> SanitizingAllocator::deallocate(const Block& block, const FreeCall& call) {
  if (!checks_) return heap_.deallocate(block, call);
  const FreePlan plan = heap_.apply_policy(block, call, Heap::Destination::caller);
  if (plan.result != ZE_RESULT_SUCCESS) return plan.result;

  Block claimed = block;
  // The block's bytes are reached through its own context, which another thread may be destroying.
  std::optional<ContextUses::Use> use;
  if (call.context != block.context) {
    use.emplace(context_uses_, block.context);
    claimed.context_state = heap_.find(block.range.base).value_or(block).context_state;
  }
  if (!heap_.claim(claimed, diagnostics_.stacks.capture())) return std::nullopt;

  const CheckedBlock checked = checked_.remove(claimed);
  QuarantineEntry entry = close_block(claimed, checked, plan);
  // Poison would reach the other process that has an exported block's bytes too, and a callback is due now.
  const bool can_wait = !plan.is_wait_left_to_driver && !claimed.is_exported &&
                        !claimed.has_callback_in_driver && !claimed.is_alias &&
                        claimed.context_state == ContextState::alive &&
                        Quarantine::cost_of_own_segment(claimed) <= Quarantine::most_bytes;
  if (can_wait) {
    close_bytes(entry);
    if (best_effort([&] { quarantine_.admit(entry); })) {
      evict(Heap::Urgency::routine,
            [&](Quarantine::OnTaken on_taken) { return quarantine_.take_excess(on_taken); });
      return ZE_RESULT_SUCCESS;
    }
  }
  if (!claimed.is_alias) best_effort([&] { quarantine_.note_freed(claimed); });
  // The check would have to wait behind work that a free with a policy may rightly leave running.
  if (claimed.context_state != ContextState::inherited &&
      (call.policy == FreePolicy::plain || work_.poll(entry.plan.work)))
    check_red_zones(entry);
  const ze_result_t result = heap_.release(claimed, call.context, entry.plan);
  if (result == ZE_RESULT_SUCCESS) return result;
  // The block is live again.
  if (checked.token) checked.token->is_freed = false;
  best_effort(
      [&] { checked_.add(claimed, {.has_red_zones = checked.has_red_zones, .token = checked.token}); });
  return result;
}

// For a claimed block.
QuarantineEntry SanitizingAllocator::close_block(const Block& block, const CheckedBlock& checked,
                                                 const FreePlan& plan) {
  QuarantineEntry entry{{block, plan}, checked.has_red_zones && !may_peer_write_red_zones(block)};
  red_zone_allowance_.refund(block.owner, checked.red_zone_cost);
  if (checked.token) {
    checked.token->freed_at.set(block.freed_at);
    checked.token->is_freed = true;
  }
  if (checked.is_being_inspected) {
    const LockGuard wait_for_it(inspection_lock_);
    // That inspection has just checked them, and its own read may have stalled.
    entry.has_unchecked_red_zones = false;
    entry.plan.work.add(work_.mark(heap_.facts_of(block)));
  }
  return entry;
}

// Makes a late use of a freed block show. While work that was in flight at its free may still use it, its
// bytes stay as they are: whether or not that use is a bug, the program computes as it would without zemem.
void SanitizingAllocator::close_bytes(QuarantineEntry& entry) {
  WorkMark& work = entry.plan.work;
  const bool has_ended = work_.poll(work);
  if (has_ended) check_red_zones(entry);
  // That check's own read may have stalled.
  entry.is_in_use = !has_ended || !work_.progress().has_ended(work);
  if (entry.is_in_use) return;
  heap_.note_closed(entry.block);
  if (entry.block.is_guarded) {
    guards_.seal(entry.block);
  } else {
    entry.is_poisoned = poison_.paint_freed(entry.block, work);
  }
}

void SanitizingAllocator::close_unused_blocks() {
  for (auto work = quarantine_.awaited_work(); work && work_.poll(*work); work = quarantine_.awaited_work()) {
    std::optional<ContextUses::Use> use;
    auto entry = quarantine_.take_unused(
        work_.progress(), [&](const Block& block) { use.emplace(context_uses_, block.context); });
    if (!entry) return;
    close_bytes(*entry);
    quarantine_.put_back(*entry);
  }
}

void SanitizingAllocator::note_launch() {
  close_unused_blocks();
  guards_.note_launch();
}

void SanitizingAllocator::check_red_zones(QuarantineEntry& entry) {
  if (!std::exchange(entry.has_unchecked_red_zones, false)) return;
  const char* occasion = entry.is_in_use ? "after its free, as work was in flight then" : "at its free";
  poison_.check_red_zones(entry.block, occasion, entry.block.freed_at, entry.plan.work);
}

// The last look at a freed block: at whatever bytes have not been checked yet.
void SanitizingAllocator::inspect(QuarantineEntry& entry) {
  check_red_zones(entry);
  if (std::exchange(entry.is_poisoned, false)) poison_.check_freed(entry.block, entry.plan.work);
}

void SanitizingAllocator::evict(Heap::Urgency urgency,
                                FunctionRef<std::optional<QuarantineEntry>(Quarantine::OnTaken)> take) {
  for (;;) {
    std::optional<ContextUses::Use> use;
    auto entry = take([&](const Block& block) { use.emplace(context_uses_, block.context); });
    if (!entry) return;
    inspect(*entry);
    heap_.release_later(*entry, urgency);
  }
}

void SanitizingAllocator::flush_quarantine(ze_context_handle_t context) {
  evict(Heap::Urgency::trim,
        [&](Quarantine::OnTaken on_taken) { return quarantine_.take_oldest(context, on_taken); });
}

void SanitizingAllocator::trim(ze_context_handle_t context) {
  flush_quarantine(context);
  // Other threads may be in the middle of giving their share of the quarantine back.
  context_uses_.wait(context);
  heap_.trim(context);
}

ze_result_t SanitizingAllocator::destroy_context(ze_context_handle_t context, DriverCall destroy) {
  check_live_blocks(context, "at zeContextDestroy");
  flush_quarantine(context);
  return heap_.destroy_context(context, [&] {
    // What other threads have freed meanwhile, through other contexts.
    flush_quarantine(context);
    access_.close_context(context);
    return destroy();
  });
}

void SanitizingAllocator::wind_down() {
  check_live_blocks(nullptr, "at exit");
  for (std::size_t left = quarantine_.size(); left != 0; --left) {
    std::optional<ContextUses::Use> use;
    auto entry = quarantine_.take_oldest(
        nullptr, [&](const Block& block) { use.emplace(context_uses_, block.context); });
    if (!entry) return;
    inspect(*entry);
    quarantine_.put_back(*entry);
  }
}

void SanitizingAllocator::check_live_blocks(ze_context_handle_t context, std::string_view occasion) {
  if (!checks_) return;
  best_effort([&] {
    std::vector<Block> blocks;
    heap_.for_each(context, [&](const Block& block) {
      if (block.state == BlockState::live && block.context_state == ContextState::alive)
        blocks.push_back(block);
    });
    const StackId at = context == nullptr || blocks.empty() ? StackId::none : diagnostics_.stacks.capture();
    for (const Block& block : blocks) check_live_block(block, occasion, at);
  });
}

void SanitizingAllocator::check_live_block(const Block& block, std::string_view occasion, StackId at) {
  const LockGuard guard(inspection_lock_);
  bool is_inspected = false;
  checked_.visit(block,
                 [&](CheckedBlock& own) { is_inspected = own.is_being_inspected = own.has_red_zones; });
  if (!is_inspected) return;
  // The slot may have got a new block since the list was made.
  const auto now = heap_.find(block.range.base);
  WorkMark stalled;
  const bool are_intact = !now || now->identity() != block.identity() || may_peer_write_red_zones(*now) ||
                          poison_.check_red_zones(*now, occasion, at, stalled);
  checked_.visit(block, [&](CheckedBlock& own) {
    own.is_being_inspected = false;
    own.has_red_zones &= are_intact;
  });
}

// The parent's quarantine is not this process's to check or to give back.
void SanitizingAllocator::restart_in_child() {
  heap_.restart_in_child();
  access_.restart_in_child();
  while (quarantine_.take_oldest(nullptr, [](const Block&) {})) {
  }
}

}  // namespace zemem
