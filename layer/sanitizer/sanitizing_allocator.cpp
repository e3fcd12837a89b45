#include "sanitizer/sanitizing_allocator.hpp"

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// What the driver takes for a padded block beyond what it would take for the bare one.
Bytes cost_of_padding(Kind kind, Bytes size, Bytes padding) {
  const Bytes page = kind == Kind::host ? page_size : driver_page_size;
  return round_up(size + padding, page) - round_up(size, page);
}

}  // namespace

SanitizingAllocator::SanitizingAllocator(Heap& heap, Diagnostics& diagnostics)
    : heap_(heap),
      diagnostics_(diagnostics),
      checks_(diagnostics.settings.check == CheckMode::full || Guards::are_asked_for(diagnostics.settings)),
      access_(heap.work(), diagnostics.log),
      poison_(access_, diagnostics),
      guards_(heap, diagnostics) {}

Allocation SanitizingAllocator::allocate(const Request& request) {
  const StackId stack = diagnostics_.stacks.capture();
  for (;;) {
    Bytes cost = 0;
    const Allocation allocation =
        checks_ ? allocate_checked(request, stack, cost) : heap_.allocate(request, {.stack = stack});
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
  if (!allocation.ok() || allocation.block.slab != nullptr)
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

// False if the block had to be given up, because a fill may still land and would destroy the program's own
// bytes.
bool SanitizingAllocator::prepare(const Block& block, Bytes red_zone_cost) {
  if (block.is_alias) return true;
  WorkMark stalled;
  const bool has_red_zones = checks_ && poison_.paint_red_zones(block, stalled);
  const FillMode fill = diagnostics_.settings.fill;
  if (fill != FillMode::none &&
      access_.fill(block, {&block.range, 1}, fill == FillMode::zero ? std::byte{0} : fill_pattern_byte,
                   stalled) == Transfer::stalled) {
    Block abandoned = block;
    heap_.claim(abandoned);
    heap_.release_later({abandoned, {.work = stalled}}, Heap::Occasion::routine);
    return false;
  }
  best_effort([&] {
    if (!checks_) return;
    quarantine_.note_live(block);
    heap_.tracker().attributes().update(block, [&](BlockAttributes& own) {
      own.has_red_zones = has_red_zones;
      own.red_zone_cost = red_zone_cost;
    });
  });
  return true;
}

std::optional<ze_result_t> SanitizingAllocator::deallocate(const Block& block, const FreeCall& call) {
  if (!checks_) return heap_.deallocate(block, call);
  const Disposal disposal = heap_.apply_policy(block, call, Heap::Fate::kept_by_caller);
  if (disposal.result != ZE_RESULT_SUCCESS) return disposal.result;

  Block claimed = block;
  // The block's bytes are reached through its own context, which another thread may be destroying.
  std::optional<ContextUses::Use> use;
  if (call.context != block.context) {
    use.emplace(heap_.provider().context_uses(), block.context);
    claimed.tenure = heap_.tracker().find(block.range.base).value_or(block).tenure;
  }
  if (!heap_.claim(claimed, diagnostics_.stacks.capture())) return std::nullopt;

  bool can_wait = !disposal.is_wait_left_to_driver;
  QuarantineEntry entry = close_block(claimed, disposal, can_wait);
  if (can_wait) {
    close_bytes(entry);
    if (best_effort([&] { quarantine_.admit(entry); })) {
      evict(Heap::Occasion::routine,
            [&](Quarantine::OnTaken on_taken) { return quarantine_.take_excess(on_taken); });
      return ZE_RESULT_SUCCESS;
    }
  }
  if (!claimed.is_alias) best_effort([&] { quarantine_.note_freed(claimed); });
  // The check would have to wait behind work that a free with a policy may rightly leave running.
  if (claimed.tenure != Tenure::inherited &&
      (call.policy == FreePolicy::plain || heap_.work().poll(entry.disposal.work)))
    check_red_zones(entry);
  return heap_.release(claimed, call.context, entry.disposal);
}

// For a claimed block. Clears `can_wait` if it must not wait in the quarantine.
QuarantineEntry SanitizingAllocator::close_block(const Block& block, const Disposal& disposal,
                                                 bool& can_wait) {
  QuarantineEntry entry{{block, disposal}};
  bool is_being_inspected = false;
  const auto take_attributes = [&](BlockAttributes& own) {
    is_being_inspected = own.is_being_inspected;
    entry.has_unchecked_red_zones = own.has_red_zones;
    red_zone_allowance_.refund(block.owner, std::exchange(own.red_zone_cost, 0));
    // Poison would reach the other process that has these bytes too, and a callback is due now.
    can_wait &= !own.is_exported && !own.has_callback_in_driver;
  };
  heap_.tracker().attributes().visit(block, take_attributes);
  if (is_being_inspected) {
    const LockGuard wait_for_it(inspection_lock_);
    heap_.tracker().attributes().visit(block, take_attributes);
    // That inspection's own read may have stalled.
    entry.disposal.work.add(heap_.work().mark(heap_.tracker().facts_of(block)));
  }
  can_wait &= !block.is_alias && block.tenure == Tenure::current &&
              Quarantine::cost_of_own_segment(block) <= Quarantine::most_bytes;
  return entry;
}

// Makes a late use of a freed block show. While work that was in flight at its free may still use it, its
// bytes stay as they are: whether or not that use is a bug, the program computes as it would without zemem.
void SanitizingAllocator::close_bytes(QuarantineEntry& entry) {
  WorkMark& work = entry.disposal.work;
  const bool has_ended = heap_.work().poll(work);
  if (has_ended) check_red_zones(entry);
  // That check's own read may have stalled.
  entry.is_in_use = !has_ended || !heap_.work().progress().has_ended(work);
  if (entry.is_in_use) return;
  if (is_guarded(entry.block)) {
    guards_.seal(entry.block);
  } else {
    entry.is_poisoned = poison_.paint_freed(entry.block, work);
  }
}

void SanitizingAllocator::close_unused_blocks() {
  for (auto work = quarantine_.awaited_work(); work && heap_.work().poll(*work);
       work = quarantine_.awaited_work()) {
    std::optional<ContextUses::Use> use;
    auto entry = quarantine_.take_unused(heap_.work().progress(), [&](const Block& block) {
      use.emplace(heap_.provider().context_uses(), block.context);
    });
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
  poison_.check_red_zones(entry.block, occasion, entry.block.freed_at, entry.disposal.work);
}

// The last look at a freed block: at whatever bytes have not been checked yet.
void SanitizingAllocator::inspect(QuarantineEntry& entry) {
  check_red_zones(entry);
  if (std::exchange(entry.is_poisoned, false)) poison_.check_freed(entry.block, entry.disposal.work);
}

void SanitizingAllocator::evict(Heap::Occasion occasion,
                                FunctionRef<std::optional<QuarantineEntry>(Quarantine::OnTaken)> take) {
  for (;;) {
    std::optional<ContextUses::Use> use;
    auto entry =
        take([&](const Block& block) { use.emplace(heap_.provider().context_uses(), block.context); });
    if (!entry) return;
    inspect(*entry);
    heap_.release_later(*entry, occasion);
  }
}

void SanitizingAllocator::flush_quarantine(ze_context_handle_t context) {
  evict(Heap::Occasion::trim,
        [&](Quarantine::OnTaken on_taken) { return quarantine_.take_oldest(context, on_taken); });
}

void SanitizingAllocator::trim(ze_context_handle_t context) {
  flush_quarantine(context);
  // Other threads may be in the middle of giving their share of the quarantine back.
  heap_.provider().context_uses().wait(context);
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
        nullptr, [&](const Block& block) { use.emplace(heap_.provider().context_uses(), block.context); });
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
      if (block.state == BlockState::live && block.tenure == Tenure::current) blocks.push_back(block);
    });
    const StackId at = context == nullptr || blocks.empty() ? StackId::none : diagnostics_.stacks.capture();
    for (const Block& block : blocks) check_live_block(block, occasion, at);
  });
}

void SanitizingAllocator::check_live_block(const Block& block, std::string_view occasion, StackId at) {
  AttributeTable& attributes = heap_.tracker().attributes();
  const LockGuard guard(inspection_lock_);
  bool is_inspected = false;
  attributes.update(block,
                    [&](BlockAttributes& own) { is_inspected = own.is_being_inspected = own.has_red_zones; });
  if (!is_inspected) return;
  // The slot may have got a new block since the list was made.
  const auto now = heap_.tracker().find(block.range.base);
  WorkMark stalled;
  const bool are_intact =
      !now || now->metadata != block.metadata || poison_.check_red_zones(*now, occasion, at, stalled);
  attributes.visit(block, [&](BlockAttributes& own) {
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
