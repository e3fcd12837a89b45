// Wraps the Heap for --check=full and --fill. It gives every block a stack, pads blocks with red zones, fills
// new ones, and poisons freed ones and keeps them in a quarantine. On zemem's simulator it also sets blocks
// against guard regions, and makes freed ones inaccessible in place of poisoning them.
#pragma once

#include "sanitizer/checked_blocks.hpp"
#include "sanitizer/guards.hpp"
#include "sanitizer/poison.hpp"
#include "sanitizer/quarantine.hpp"

namespace zemem {

class SanitizingAllocator final : public Allocator {
 public:
  SanitizingAllocator(Heap& heap, Provider& provider, WorkModel& work, CarvedBlocks& carved,
                      Diagnostics& diagnostics);

  // Once the driver is known.
  void start_guards(const guards::Functions* simulator, Guards::Reactions reactions) {
    guards_.start(simulator, reactions);
  }
  CheckedBlocks* followed_blocks() {
    return diagnostics_.settings.checks.follows_every_use ? &checked_ : nullptr;
  }
  // Just before a kernel is appended to a list.
  void note_launch();

  Allocation allocate(const Request& request) override;
  std::optional<ze_result_t> deallocate(const Block& block, const FreeCall& call) override;
  void trim(ze_context_handle_t context) override;
  ze_result_t destroy_context(ze_context_handle_t context, DriverCall destroy) override;
  void wind_down() override;
  void restart_in_child() override;

 private:
  Allocation allocate_checked(const Request& request, StackId stack, Bytes& cost);
  Allocation allocate_padded(const Request& request, StackId stack, Bytes& cost);
  Bytes red_zone_after_own_segment(const Request& request) const;
  Transfer fill_new_block(const Block& block, WorkMark& stalled);
  bool prepare(const Block& block, Bytes red_zone_cost);

  QuarantineEntry close_block(const Block& block, const CheckedBlock& checked, const FreePlan& plan);
  void check_red_zones(QuarantineEntry& entry);
  void inspect(QuarantineEntry& entry);
  void close_bytes(QuarantineEntry& entry);
  void close_unused_blocks();
  void evict(Heap::Urgency urgency, FunctionRef<std::optional<QuarantineEntry>(Quarantine::OnTaken)> take);
  void flush_quarantine(ze_context_handle_t context);
  void check_live_blocks(ze_context_handle_t context, std::string_view occasion);
  void check_live_block(const Block& block, std::string_view occasion, StackId at);

  Heap& heap_;
  ContextUses& context_uses_;
  WorkModel& work_;
  Diagnostics& diagnostics_;
  const bool checks_;  // otherwise it only fills
  BlockAccess access_;
  Poison poison_;
  Guards guards_;
  CheckedBlocks checked_{heap_};
  Quarantine quarantine_;
  // For red zones that take a driver page of their own, which cannot be given back while their block lives.
  OverheadAllowance red_zone_allowance_{256};
  // Held while a live block's red zones are read. Only the free of that very block waits for it.
  Lock inspection_lock_{LockRank::inspection};
};

}  // namespace zemem
