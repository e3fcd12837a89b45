// Guard regions and kernel checks, which only zemem's simulator has. It lays out the guards, builds the
// checks into kernels and catches the faults; this decides which blocks get guards, and has each fault
// explained.
#pragma once

#include "sanitizer/block_finder.hpp"
#include "sanitizer/bounds_findings.hpp"
#include "sanitizer/fault_findings.hpp"
#include "sanitizer/missing_waits.hpp"

namespace zemem {

class Guards final : guards::Observer {
 public:
  // What the rest of the layer does for a fault, which comes outside the program's calls.
  struct Reactions {
    void (*after_fault)() = nullptr;
    void (*end_run)() = nullptr;
    MissingWaits* missing_waits = nullptr;
  };

  // Null for any driver but zemem's simulator.
  static const guards::Functions* find_simulator(ze_driver_handle_t driver);

  Guards(Heap& heap, CarvedBlocks& carved, Diagnostics& diagnostics)
      : heap_(heap),
        carved_(carved),
        diagnostics_(diagnostics),
        finder_(heap, carved),
        fault_findings_(heap, diagnostics),
        bounds_findings_(heap, carved, diagnostics) {}

  // Turns on what the settings ask for and the driver has.
  void start(const guards::Functions* simulator, Reactions reactions);

  // Nothing if this block has to do without a guard.
  std::optional<Allocation> allocate(const Request& request, StackId stack);
  // After any block was allocated, guarded or not.
  void note_new_block() { finder_.forget_answers(); }
  // These two are for a new block. The first gives the part that it has filled, which may be empty.
  Range fill_lazily(Range block, std::byte value);
  void mark_unset(const Block& block);
  // For a claimed guarded block that no work is using.
  void seal(const Block& block) { simulator_->seal(block.range.base); }
  void note_launch();

 private:
  void on_fault(const guards::Fault& fault) noexcept override;
  std::optional<guards::FoundBlock> find_block(Address pointer) noexcept override {
    return finder_.find(pointer);
  }
  std::optional<Range> find_gone_block(Address pointer) noexcept override;
  void on_running_kernels(guards::Epochs epochs) noexcept override { finder_.set_running(epochs); }
  // NOLINTNEXTLINE(bugprone-exception-escape): see its definition.
  void on_unchecked_kernel(std::string_view kernel, std::string_view reason) noexcept override;
  void end_run() noexcept override;
  bool wants_whole_footprint(guards::StartingLaunch launch) noexcept override {
    return reactions_.missing_waits->wants_whole_footprint(launch);
  }
  void on_footprint(const guards::Footprint& footprint) noexcept override;
  void on_host_touch(Address address, Address instruction, guards::Access access) noexcept override;

  Heap& heap_;
  CarvedBlocks& carved_;
  Diagnostics& diagnostics_;
  BlockFinder finder_;
  FaultFindings fault_findings_;
  BoundsFindings bounds_findings_;
  const guards::Functions* simulator_ = nullptr;
  Reactions reactions_;
  std::atomic<bool> has_told_of_mappings_{false};
  std::atomic<bool> has_told_of_count_{false};
  std::atomic<bool> must_tell_of_real_driver_{false};

  Lock lock_{LockRank::table};
  std::set<std::string, std::less<>> told_reasons_;  // for which kernels ran without their checks
};

}  // namespace zemem
