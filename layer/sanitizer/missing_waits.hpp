// Finds two commands, or a command and the host, that meet on the same bytes with no order between them.
#pragma once

#include "sanitizer/late_completion.hpp"
#include "sanitizer/open_runs.hpp"
#include "sanitizer/order_findings.hpp"

namespace zemem {

class MissingWaits final : public OrderListener {
 public:
  MissingWaits(Diagnostics& diagnostics, WorkModel& work, OrderFindings::FindBlock find_block);

  // From now on kernels and the host are checked too. Only the first simulator of a process counts.
  void use_simulator(const guards::Functions* simulator);
  // Just before a kernel is appended. 0 if kernels are not checked.
  guards::LaunchTag tag_next_launch();
  // `is_early` says that the program has to wait for the block's work before this free.
  void note_free(const Block& block, std::string_view function, bool is_early);
  void assume_all_ended();
  // Before the program waits for an event or a fence. See LateCompletion.
  bool withholds(const void* event, std::uint64_t nanoseconds);
  LateCompletion::Pause pause() {
    return LateCompletion::Pause(simulator_ != nullptr ? &late_completion_ : nullptr);
  }

  // For the simulator.
  bool wants_whole_footprint(guards::StartingLaunch launch);
  void add_footprint(const guards::Footprint& footprint);
  void add_host_touch(Address block, ByteUse use);

  ze_result_t submit(const WorkQueue& queue, std::span<const RecordingRef> lists,
                     const std::shared_ptr<const Command>& last, const void* signal,
                     DriverCall in_driver) override;
  ze_result_t wait(FunctionRef<std::optional<Clock>(const ProgramOrder&)> covered,
                   DriverCall in_driver) override;
  void change(FunctionRef<void(ProgramOrder&)> apply) override;

 private:
  // Runs this under the lock, and then acts on what it has found.
  void update(FunctionRef<void()> apply);
  void close_assumed();

  Diagnostics& diagnostics_;
  OrderFindings findings_;
  std::atomic<const guards::Functions*> simulator_{nullptr};
  std::atomic<guards::LaunchTag> last_tag_{0};

  LateCompletion late_completion_;

  Lock lock_{LockRank::table};
  ProgramOrder order_;
  OpenRuns runs_;
  std::unordered_map<StackId, std::uint64_t> submissions_by_site_;
  std::uint64_t counted_test_ = 0;  // the test whose submissions those are
  std::uint64_t closed_assumptions_ = 0;
  bool has_lost_track_ = false;  // for want of memory
};

}  // namespace zemem
