// Guard regions, which only zemem's simulator has. It lays them out and catches the faults; this decides
// which blocks get them, and has each fault explained.
#pragma once

#include "heap/heap.hpp"
#include "sanitizer/fault_findings.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

class Guards final : guards::Observer {
 public:
  // Null for any driver but zemem's simulator.
  static const guards::Functions* find_simulator(ze_driver_handle_t driver);

  Guards(Heap& heap, Diagnostics& diagnostics)
      : heap_(heap), diagnostics_(diagnostics), findings_(heap, diagnostics) {}

  // Turns them on, if the settings and the driver allow it.
  void start(const guards::Functions* simulator, void (*after_fault)());
  bool are_on() const { return simulator_ != nullptr; }

  // Nothing if this block has to do without.
  std::optional<Allocation> allocate(const Request& request, StackId stack);
  // For a claimed guarded block that no work is using.
  void seal(const Block& block) { simulator_->seal(block.range.base); }
  void note_launch();

 private:
  void on_fault(const guards::Fault& fault) noexcept override;
  std::optional<guards::FoundBlock> find_block(Address) noexcept override { return std::nullopt; }
  void on_unchecked_kernel(std::string_view, std::string_view) noexcept override {}
  void end_run() noexcept override { _exit(1); }

  Heap& heap_;
  Diagnostics& diagnostics_;
  FaultFindings findings_;
  const guards::Functions* simulator_ = nullptr;
  void (*after_fault_)() = nullptr;
  std::atomic<bool> has_told_of_mappings_{false};
  std::atomic<bool> has_told_of_count_{false};
};

}  // namespace zemem
