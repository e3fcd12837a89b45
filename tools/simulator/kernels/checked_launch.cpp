#include "simulator/kernels/checked_launch.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "simulator/faults/watch.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

// Other work items may wait for ever for one that has failed, so a report is held back no longer than this.
constexpr std::chrono::seconds longest_wait_for_end{2};

// No GPU would let a work item loop for so long. The items of a scheduled group share this.
constexpr std::uint64_t rounds_of_a_runaway = 1U << 28;

std::atomic<bool> has_kernel_stored_own_address{false};

Bytes distance_from_object(const guards::CheckedAccess& access) {
  const auto offset = static_cast<std::uint64_t>(access.offset);
  return access.offset < 0 ? -offset : offset - std::min(offset, access.object.size);
}

std::string_view view_of(const ir::SharedText& text) { return text ? std::string_view(*text) : ""; }

}  // namespace

CheckedLaunch::CheckedLaunch(const Launch& launch, const BoundsPlan& plan, const guards::Fault& fault,
                             LaunchData& data)
    : launch_(launch), plan_(plan), fault_(fault), origins_(launch) {
  for (const ArgumentPointer& place : plan.arguments) {
    const auto [object, facts] = origins_.of_argument(place);
    argument_objects_.push_back(object);
    argument_bounds_.push_back(facts.bounds);
  }
  if (plan.may_store_own_address) has_kernel_stored_own_address = true;
  data.checks = this;
  data.arguments = argument_bounds_.data();
  data.report_failure = [](const LaunchData* own, std::uint64_t site, std::uint64_t object,
                           std::uint64_t offset, Bytes size, std::uint64_t work_item) noexcept {
    on_failure(own, site, object, offset, size, work_item, 0);
  };
  data.report_looping = on_failure;
  data.find_object = [](const LaunchData* own, Address pointer, std::uint64_t source) noexcept {
    // Only the host can have put a pointer into a block, unless a kernel has stored one of its own there.
    CheckedLaunch& checks = *own->checks;
    const bool is_from_host =
        checks.object_of(source).memory == guards::Memory::block && !has_kernel_stored_own_address;
    return &checks.origins_.find(pointer, is_from_host);
  };
}

CheckedLaunch::~CheckedLaunch() {
  {
    const std::lock_guard hold(lock_);
    has_ended_ = true;
  }
  ended_.notify_all();
  if (reporter_.joinable()) reporter_.join();
}

MemoryObject CheckedLaunch::object_of(std::uint64_t object) const {
  if (object >= plan_.objects.size()) return *static_cast<const MemoryObject*>(pointer_to(object));
  const KernelObject& own = plan_.objects[object];
  if (own.argument) return argument_objects_[*own.argument];
  return own.memory == guards::Memory::unknown ? unknown_object
                                               : MemoryObject{{0, own.size}, own.memory, {0, own.size}};
}

CheckedLaunch::Failure CheckedLaunch::describe(const CheckSite& site, std::uint64_t object,
                                               std::uint64_t offset) const {
  object = site.object.value_or(object);
  const MemoryObject memory = object_of(object);
  const std::string_view name =
      object < plan_.objects.size() ? std::string_view(plan_.objects[object].name) : "";
  return {{.memory = memory.memory,
           .object = memory.range,
           .offset = static_cast<std::int64_t>(offset),
           .broken_alignment = site.alignment,
           .name = name},
          memory.extent.base + offset};
}

void CheckedLaunch::on_failure(const LaunchData* data, std::uint64_t site, std::uint64_t object,
                               std::uint64_t offset, Bytes size, std::uint64_t work_item,
                               std::uint64_t rounds) noexcept {
  const auto [width, height, depth] = data->group_size;
  const bool is_runaway =
      rounds * (data->groups != nullptr ? width * height * depth : 1) >= rounds_of_a_runaway;
  CheckedLaunch& checks = *data->checks;
  const CheckSite& place = checks.plan_.sites[site - 1];
  Failure failure = checks.describe(place, object, offset);
  failure.access.size = place.size != 0 ? place.size : size;
  failure.access.is_runaway = is_runaway;
  failure.work_item = work_item;
  checks.note(site - 1, failure);
  if (!is_runaway) return;
  checks.report();
  observer()->end_run();
}

void CheckedLaunch::note(std::size_t site, const Failure& failure) {
  const auto order = [](const Failure& one) {
    return std::tuple(!one.access.is_runaway, distance_from_object(one.access), one.work_item);
  };
  const std::lock_guard hold(lock_);
  Failure& nearest = failures_.try_emplace(site, failure).first->second;
  if (!nearest.is_reported && order(failure) < order(nearest)) nearest = failure;
  if (reporter_.joinable()) return;
  const ProgramSignalsBlocked inherited_by_the_thread;
  reporter_ = std::thread([this] {
    for (bool is_last = false; !is_last; report()) {
      std::unique_lock held(lock_);
      is_last = ended_.wait_for(held, longest_wait_for_end, [&] { return has_ended_; });
    }
  });
}

void CheckedLaunch::report() {
  const std::lock_guard reporting(report_lock_);
  std::vector<std::pair<std::size_t, Failure>> fresh;
  {
    const std::lock_guard hold(lock_);
    for (auto& [site, failure] : failures_) {
      if (!std::exchange(failure.is_reported, true)) fresh.emplace_back(site, failure);
    }
  }
  // An unrolled loop has several sites for one line, and the layer shows the first that it hears of.
  std::ranges::stable_sort(fresh, {},
                           [](const auto& one) { return distance_from_object(one.second.access); });
  for (auto& [index, failure] : fresh) {
    const CheckSite& site = plan_.sites[index];
    std::vector<guards::KernelFrame> frames;
    for (const ir::SourceLine* line = site.line.get(); line != nullptr; line = line->caller.get())
      frames.push_back({view_of(line->function), view_of(line->file), line->number});
    std::uint64_t rest = failure.work_item;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::uint64_t items = std::uint64_t{launch_.group_size[axis]} * launch_.group_count[axis];
      failure.access.work_item[axis] = rest % items + launch_.global_offset[axis];
      rest /= items;
    }
    guards::Fault fault = fault_;
    fault.access = site.access;
    fault.frames = frames;
    fault.address = failure.address;
    fault.checked = failure.access;
    observer()->on_fault(fault);
  }
}

}  // namespace zemem::sim
