#include "simulator/kernels/group_scheduler.hpp"

#include <algorithm>
#include <utility>

#include "simulator/kernels/collectives.hpp"
#include "simulator/kernels/shadow_checks.hpp"

namespace zemem::sim {
namespace {

class RunningGroup {
 public:
  WorkItem* start(const LaunchData& launch, std::uint64_t group) {
    if (!launch.running_groups.contains(group)) return nullptr;
    if (launch.shadow_checks != nullptr) launch.shadow_checks->start_group(group);
    launch_ = &launch;
    plan_ = launch.groups;
    const auto [width, height, depth] = launch.group_size;
    constexpr Bytes largest_alignment = 4 * KiB;
    const Bytes size = width * height * depth * plan_->frame_size + largest_alignment;
    if (size > frames_.size) {
      // Left unset, so that the private memory which a kernel never touches takes no room.
      memory_ = std::make_unique_for_overwrite<std::byte[]>(size);
      frames_ = {address_of(memory_.get()), size};
    }
    items_.clear();
    Address frame = round_up(frames_.base, largest_alignment);
    for (std::uint32_t z = 0; z < depth; ++z) {
      for (std::uint32_t y = 0; y < height; ++y) {
        for (std::uint32_t x = 0; x < width; ++x, frame += plan_->frame_size)
          items_.push_back(new (pointer_to(frame)) WorkItem{.local_id = {x, y, z}});
      }
    }
    first_of_sub_group_ = 0;
    return next();
  }

  // One sub-group runs until it has ended or waits for the group, and then the next one.
  WorkItem* next() {
    for (; first_of_sub_group_ < items_.size(); first_of_sub_group_ += plan_->sub_group_size) {
      const auto rest = std::span(items_).subspan(first_of_sub_group_);
      const auto sub_group = rest.first(std::min<std::size_t>(rest.size(), plan_->sub_group_size));
      if (const auto step = earliest_step(sub_group, false)) return run(*step, sub_group);
    }
    // All have ended or wait for the group. As on a GPU, those that have ended are not waited for.
    first_of_sub_group_ = 0;
    const auto step = earliest_step(items_, true);
    if (step && launch_->shadow_checks != nullptr) check_arrivals(*step);
    return step ? run(*step, items_) : nullptr;
  }

  bool holds(Address address) const { return frames_.contains(address); }

 private:
  std::optional<std::uint32_t> earliest_step(std::span<WorkItem* const> items, bool of_whole_group) const {
    std::optional<std::uint32_t> earliest;
    for (const WorkItem* item : items) {
      if (item->step == earliest || item->step >= plan_->steps.size()) continue;
      const GroupStep& step = plan_->steps[item->step];
      if (step.is_for_whole_group == of_whole_group &&
          (!earliest || step.rank < plan_->steps[*earliest].rank))
        earliest = item->step;
    }
    return earliest;
  }

  void check_arrivals(std::uint32_t step) const {
    const auto is_there = [&](const WorkItem* item) { return item->step == step; };
    const auto absent = std::ranges::find_if_not(items_, is_there);
    if (absent == items_.end()) return;
    launch_->shadow_checks->on_divergence(**std::ranges::find_if(items_, is_there), **absent,
                                          std::ranges::count_if(items_, is_there));
  }

  // A barrier lets all go on that wait at any barrier of the group.
  bool takes_part(const WorkItem& item, std::uint32_t step) const {
    const auto is_group_barrier = [&](std::uint32_t one) {
      return one < plan_->steps.size() && plan_->steps[one].is_for_whole_group &&
             plan_->steps[one].opcode == spv::OpControlBarrier;
    };
    return item.step == step || (is_group_barrier(step) && is_group_barrier(item.step));
  }

  WorkItem* run(std::uint32_t step, std::span<WorkItem* const> items) {
    taking_part_.resize(items.size());
    WorkItem* first = nullptr;
    for (std::size_t index = items.size(); index-- > 0;) {
      WorkItem* item = taking_part_[index] = takes_part(*items[index], step) ? items[index] : nullptr;
      if (item != nullptr) item->next = std::exchange(first, item);
    }
    run_group_step(*plan_, plan_->steps[step], taking_part_, launch_->group_size);
    return first;
  }

  const LaunchData* launch_ = nullptr;
  const GroupPlan* plan_ = nullptr;
  std::unique_ptr<std::byte[]> memory_;
  Range frames_;
  std::vector<WorkItem*> items_, taking_part_;
  std::size_t first_of_sub_group_ = 0;
};

thread_local RunningGroup running_group;

}  // namespace

void schedule_groups(LaunchData& launch, const GroupPlan& plan) {
  launch.groups = &plan;
  launch.start_group = [](const LaunchData* own, std::uint64_t group) noexcept {
    return running_group.start(*own, group);
  };
  launch.next_items = [](const LaunchData* /*own*/) noexcept { return running_group.next(); };
}

bool is_in_own_frames(Address address) { return running_group.holds(address); }

}  // namespace zemem::sim
