#include "sanitizer/missing_waits.hpp"

#include "sanitizer/kernel_origin.hpp"

namespace zemem {
namespace {

// The host is watched, and a command's end is held back, for this many commands from each place in the
// program. Later ones are further rounds of the same code, and are spared the cost.
constexpr std::uint64_t thorough_commands_per_site = 4;

}  // namespace

MissingWaits::MissingWaits(Diagnostics& diagnostics, WorkModel& work, OrderFindings::FindBlock find_block)
    : diagnostics_(diagnostics), findings_(diagnostics, std::move(find_block)) {
  if (diagnostics.settings.checks.follows_order) work.set_order_listener(*this);
}

void MissingWaits::use_simulator(const guards::Functions* simulator) {
  const guards::Functions* none = nullptr;
  simulator_.compare_exchange_strong(none, simulator);
}

guards::LaunchTag MissingWaits::tag_next_launch() {
  const guards::Functions* simulator = simulator_;
  if (simulator == nullptr) return 0;
  const guards::LaunchTag tag = ++last_tag_;
  simulator->set_launch_tag(tag);
  return tag;
}

void MissingWaits::close_assumed() {
  if (std::exchange(closed_assumptions_, order_.assumptions()) != order_.assumptions())
    runs_.close(order_.host(), true);
}

void MissingWaits::update(FunctionRef<void()> apply) {
  std::unique_lock guard(lock_);
  has_lost_track_ = has_lost_track_ || !best_effort([&] {
                      apply();
                      close_assumed();
                    });
  const OpenRuns::Consequences consequences = runs_.take_consequences();
  guard.unlock();
  if (const guards::Functions* simulator = simulator_) {
    std::ranges::for_each(consequences.to_watch, simulator->watch_host);
    std::ranges::for_each(consequences.to_unwatch, simulator->unwatch_host);
  }
  for (const Conflict& conflict : consequences.conflicts) best_effort([&] { findings_.report(conflict); });
}

void MissingWaits::change(FunctionRef<void(ProgramOrder&)> apply) {
  update([&] { apply(order_); });
}

void MissingWaits::assume_all_ended() {
  update([&] { order_.assume_all_ended(); });
}

// The commands are entered first, as a kernel may end before the driver's call returns.
ze_result_t MissingWaits::submit(const WorkQueue& queue, std::span<const RecordingRef> lists,
                                 const std::shared_ptr<const Command>& last, const void* signal,
                                 DriverCall in_driver) {
  const guards::Functions* simulator = simulator_;
  std::optional<OrderPoint> thorough;
  std::vector<Address> blocks;
  update([&] {
    // The cases of a parametrised test share their places.
    const std::uint64_t test = diagnostics_.tests.current_number();
    if (std::exchange(counted_test_, test) != test) submissions_by_site_ = decltype(submissions_by_site_){};
    order_.submit(
        queue, lists, last, signal, [&](const auto& command, OrderPoint point, const Clock& before) {
          close_assumed();
          const MemoryUse& memory = command->memory;
          const bool is_thorough = simulator != nullptr &&
                                   (memory.launch != 0 || !memory.transfers.empty()) &&
                                   ++submissions_by_site_[command->appended_at] <= thorough_commands_per_site;
          runs_.add(command, point, before, is_thorough);
          if (!is_thorough) return;
          thorough = point;
          std::ranges::transform(memory.blocks, std::back_inserter(blocks), &NamedBlock::base);
        });
  });
  if (simulator != nullptr) best_effort([&] { late_completion_.note_submission(signal, thorough); });
  const ze_result_t result =
      queue.description.is_synchronous
          ? wait([&](const ProgramOrder& order) { return order.clock_of(queue); }, in_driver)
          : in_driver();
  if (result != ZE_RESULT_SUCCESS) assume_all_ended();
  // What a kernel writes is known only when it has run, and the host may touch that at once.
  if (result == ZE_RESULT_SUCCESS && !blocks.empty()) {
    const LateCompletion::Pause paused = pause();
    simulator->let_work_end(blocks);
  }
  return result;
}

bool MissingWaits::withholds(const void* event, std::uint64_t nanoseconds) {
  const auto is_known = [&](OrderPoint point) {
    const LockGuard guard(lock_);
    const std::optional<Clock> covered = order_.clock_of_event(event);
    return !covered || !covered->includes(point) || order_.host().includes(point);
  };
  const std::chrono::nanoseconds timeout(std::min<std::uint64_t>(nanoseconds, INT64_MAX));
  bool is_withheld = false;
  if (simulator_ != nullptr)
    best_effort([&] { is_withheld = late_completion_.withholds(event, timeout, is_known); });
  return is_withheld;
}

// Another thread may change what an event stands for during the wait, so both meanings count.
ze_result_t MissingWaits::wait(FunctionRef<std::optional<Clock>(const ProgramOrder&)> covered,
                               DriverCall in_driver) {
  std::unique_lock guard(lock_);
  const std::optional<Clock> before = covered(order_);
  guard.unlock();
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_NOT_READY) return result;
  update([&] {
    const std::optional<Clock> after = covered(order_);
    if (result != ZE_RESULT_SUCCESS || (!before && !after)) return order_.assume_all_ended();
    runs_.close(before.value_or(Clock{}), false);
    for (const auto& clock : {before, after}) order_.note_host_wait(clock.value_or(Clock{}));
    runs_.close(order_.host(), true);
  });
  return result;
}

void MissingWaits::note_free(const Block& block, std::string_view function, bool is_early) {
  if (!diagnostics_.settings.checks.follows_order) return;
  std::unique_lock guard(lock_);
  if (!runs_.is_used(block.range.base)) return;
  guard.unlock();
  // On a real driver the program may know more than the layer, for example from a flag that a kernel has set.
  const bool is_checked = is_early && simulator_ != nullptr;
  const StackId at = is_checked ? diagnostics_.stacks.capture() : StackId::none;
  update([&] {
    if (is_checked) {
      runs_.add_host_use(block.range.base, {Party::Kind::free, std::string(function), at, block},
                         {block.range, guards::Access::write, at});
    }
    runs_.forget_block(block.range);
  });
}

bool MissingWaits::wants_whole_footprint(guards::StartingLaunch launch) {
  bool is_wanted = false;
  update([&] { is_wanted = runs_.start(launch); });
  return is_wanted;
}

void MissingWaits::add_footprint(const guards::Footprint& footprint) {
  OpenRuns::KernelBytes bytes{
      std::string(footprint.kernel), {}, {footprint.signal_blocks.begin(), footprint.signal_blocks.end()}};
  for (const guards::TouchedRange& touched : footprint.ranges)
    bytes.uses.push_back({touched.range, touched.access, StackId::none, touched.frames});
  std::ranges::sort(bytes.uses, {}, [](const ByteUse& use) { return use.range.base; });
  update([&] { runs_.complete(footprint.tag, std::move(bytes)); });
}

void MissingWaits::add_host_touch(Address block, ByteUse use) {
  update([&] { runs_.add_host_use(block, {Party::Kind::host}, use); });
}

}  // namespace zemem
