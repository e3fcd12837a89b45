// Guard regions, which only zemem's simulator has. It lays them out and catches the faults; this decides
// which blocks get them, and has each fault explained.
#pragma once

#include "heap/heap.hpp"
#include "sanitizer/fault_findings.hpp"

namespace zemem {

// For a live or claimed block.
inline bool is_guarded(const Block& block) { return block.large != nullptr && block.large->segment.guarded; }

class Guards final : guards::Observer {
 public:
  // By name, and not merely as a part of full mode.
  static bool are_asked_for(const Settings& settings) {
    return settings.guard == GuardMode::after || settings.guard == GuardMode::before;
  }

  Guards(Heap& heap, Diagnostics& diagnostics)
      : heap_(heap), diagnostics_(diagnostics), findings_(heap.tracker(), diagnostics) {}

  // Turns them on, if the settings and the driver allow it.
  void start(void (*after_fault)());
  bool are_on() const { return simulator_ != nullptr; }

  // Nothing if this block has to do without.
  std::optional<Allocation> allocate(const Request& request, StackId stack);
  // For a claimed guarded block that no work is using.
  void seal(const Block& block) { simulator_->seal(block.range.base); }
  void note_launch();

 private:
  void on_fault(const guards::Fault& fault) noexcept override;

  Heap& heap_;
  Diagnostics& diagnostics_;
  FaultFindings findings_;
  const guards::Functions* simulator_ = nullptr;
  void (*after_fault_)() = nullptr;
  std::atomic<bool> has_told_of_mappings_{false};
  std::atomic<bool> has_told_of_count_{false};
};

}  // namespace zemem
