#include "sanitizer/sanitizing_allocator.hpp"

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// How long a blocking free of an unpooled block waits for all of its context's work, so that its red zones
// can be checked. After that the driver, which knows what work uses the block, does the waiting.
constexpr Timeout patience_at_blocking_free = std::chrono::seconds(1);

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
      access_(heap.provider().work(), diagnostics.log),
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
  seal_idle_blocks();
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
    heap_.release_later({abandoned, std::move(stalled)});
    return false;
  }
  best_effort([&] {
    if (!checks_) return;
    quarantine_.note_live(block);
    heap_.tracker().attributes().update(block, [&](BlockAttributes& own) {
      own.has_red_zones = has_red_zones;
      own.red_zone_cost = red_zone_cost;
      own.layers_work = std::move(stalled);
    });
  });
  return true;
}

std::optional<ze_result_t> SanitizingAllocator::deallocate(const Block& block, const FreeCall& call) {
  if (!checks_) return heap_.deallocate(block, call);
  Disposal disposal = heap_.apply_policy(block, call, patience_at_blocking_free);
  if (disposal.result != ZE_RESULT_SUCCESS) return disposal.result;

  Block claimed = block;
  // The block's bytes are reached through its own context, which another thread may be destroying.
  std::optional<ContextUses::Use> use;
  if (call.context != block.context) {
    use.emplace(heap_.provider().context_uses(), block.context);
    claimed.tenure = heap_.tracker().find(block.range.base).value_or(block).tenure;
  }
  if (!heap_.claim(claimed, diagnostics_.stacks.capture())) return std::nullopt;

  // After a blocking free the work must have ended, and if it has not, only the driver can wait for it.
  if (disposal.work.has_ended()) disposal.work.clear();
  bool can_wait = !is_blocking(call.policy) || disposal.work.parts().empty();
  QuarantineEntry entry = close_block(claimed, std::move(disposal.work), can_wait);
  if (can_wait) {
    close_bytes(entry);
    if (best_effort([&] { quarantine_.admit(entry); })) {
      evict([&](Quarantine::OnTaken on_taken) { return quarantine_.take_excess(on_taken); });
      return ZE_RESULT_SUCCESS;
    }
  }
  if (!claimed.is_alias) best_effort([&] { quarantine_.note_freed(claimed); });
  disposal.work = std::move(entry.work);
  return heap_.release(claimed, call.context, std::move(disposal));
}

// Checks the red zones of a claimed block, unless work is still using it. Clears `can_wait` if the block must
// not wait in the quarantine.
QuarantineEntry SanitizingAllocator::close_block(const Block& block, WorkMark work, bool& can_wait) {
  QuarantineEntry entry{{block, std::move(work)}};
  bool is_being_inspected = false;
  const auto take_attributes = [&](BlockAttributes& own) {
    is_being_inspected = own.is_being_inspected;
    entry.has_unchecked_red_zones = own.has_red_zones;
    entry.work.add(own.layers_work);
    red_zone_allowance_.refund(block.owner, std::exchange(own.red_zone_cost, 0));
    // Poison would reach the other process that has these bytes too, and a callback is due now.
    can_wait &= !own.is_exported && !own.has_callback_in_driver;
  };
  heap_.tracker().attributes().visit(block, take_attributes);
  if (is_being_inspected) {
    const LockGuard wait_for_it(inspection_lock_);
    heap_.tracker().attributes().visit(block, take_attributes);
  }
  can_wait &= !block.is_alias && block.tenure == Tenure::current &&
              Quarantine::cost_of_own_segment(block) <= Quarantine::most_bytes;
  if (block.tenure != Tenure::inherited && entry.work.has_ended()) inspect(entry);
  return entry;
}

// Makes a late use of a freed block show, unless work may still rightly be using it.
void SanitizingAllocator::close_bytes(QuarantineEntry& entry) {
  const bool is_idle = entry.work.has_ended();
  if (!is_guarded(entry.block)) {
    if (is_idle) entry.is_poisoned = poison_.paint_freed(entry.block, entry.work);
    return;
  }
  entry.awaits_seal = !is_idle;
  if (!is_idle) return;
  inspect(entry);
  entry.has_unchecked_red_zones = false;
  guards_.seal(entry.block);
}

void SanitizingAllocator::seal_idle_blocks() {
  while (guards_.are_on()) {
    std::optional<ContextUses::Use> use;
    auto entry = quarantine_.take_sealable(
        [&](const Block& block) { use.emplace(heap_.provider().context_uses(), block.context); });
    if (!entry) return;
    close_bytes(*entry);
    quarantine_.put_back(std::move(*entry));
  }
}

void SanitizingAllocator::note_launch() {
  seal_idle_blocks();
  guards_.note_launch();
}

// Looks at whatever bytes of a freed block have not been checked yet.
void SanitizingAllocator::inspect(QuarantineEntry& entry) {
  if (!heap_.provider().work().poll(entry.work)) return;
  if (std::exchange(entry.has_unchecked_red_zones, false)) {
    const char* occasion =
        entry.work.parts().empty() ? "at its free" : "once the work in flight at its free had ended";
    poison_.check_red_zones(entry.block, occasion, entry.block.freed_at, entry.work);
  }
  if (std::exchange(entry.is_poisoned, false)) poison_.check_freed(entry.block, entry.work);
}

void SanitizingAllocator::evict(FunctionRef<std::optional<QuarantineEntry>(Quarantine::OnTaken)> take) {
  for (;;) {
    std::optional<ContextUses::Use> use;
    auto entry =
        take([&](const Block& block) { use.emplace(heap_.provider().context_uses(), block.context); });
    if (!entry) return;
    inspect(*entry);
    heap_.release_later(std::move(*entry));
  }
}

void SanitizingAllocator::flush_quarantine(ze_context_handle_t context) {
  evict([&](Quarantine::OnTaken on_taken) { return quarantine_.take_oldest(context, on_taken); });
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
    quarantine_.put_back(std::move(*entry));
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
    own.layers_work.add(stalled);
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
