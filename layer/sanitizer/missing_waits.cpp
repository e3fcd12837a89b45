#include "sanitizer/missing_waits.hpp"

#include "sanitizer/kernel_origin.hpp"

namespace zemem {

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
    for (const auto& [block, site] : consequences.to_watch)
      simulator->watch_host(block, static_cast<std::uint32_t>(site));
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
  update([&] {
    order_.submit(queue, lists, last, signal,
                  [&](const auto& command, OrderPoint point, const Clock& before) {
                    close_assumed();
                    runs_.add(command, point, before);
                  });
  });
  const ze_result_t result =
      queue.description.is_synchronous
          ? wait([&](const ProgramOrder& order) { return order.clock_of(queue); }, in_driver)
          : in_driver();
  if (result != ZE_RESULT_SUCCESS) assume_all_ended();
  return result;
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
    runs_.forget_block(block.range.base);
  });
}

bool MissingWaits::wants_whole_footprint(guards::LaunchTag tag) {
  const LockGuard guard(lock_);
  return runs_.has_unordered_peer(tag);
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
