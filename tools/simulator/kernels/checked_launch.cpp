#include "simulator/kernels/checked_launch.hpp"

#include <atomic>

#include "simulator/faults/watch.hpp"

namespace zemem::sim {
namespace {

// No GPU would let a work item loop for so long. The items of a scheduled group share this.
constexpr std::uint64_t rounds_of_a_runaway = 1U << 28;

std::atomic<bool> has_kernel_stored_own_address{false};

}  // namespace

CheckedLaunch::CheckedLaunch(const BoundsPlan& plan, PointerOrigins& origins, LaunchFindings& findings,
                             LaunchData& data)
    : plan_(plan), origins_(origins), findings_(findings) {
  for (const ArgumentPointer& place : plan.arguments) {
    const auto [object, facts] = origins_.of_argument(place);
    argument_objects_.push_back(object);
    argument_bounds_.push_back(facts.bounds);
  }
  if (plan.may_store_own_address) has_kernel_stored_own_address = true;
  for (const KernelObject& own : plan.objects)
    objects_.push_back(own.argument ? &argument_objects_[*own.argument] : &unknown_object);
  data.objects = objects_.data();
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

MemoryObject CheckedLaunch::object_of(std::uint64_t object) const {
  if (object >= plan_.objects.size()) return *static_cast<const MemoryObject*>(pointer_to(object));
  const KernelObject& own = plan_.objects[object];
  if (own.argument) return argument_objects_[*own.argument];
  return own.memory == guards::Memory::unknown ? unknown_object
                                               : MemoryObject{{0, own.size}, own.memory, {0, own.size}};
}

LaunchFindings::Failure CheckedLaunch::describe(const CheckSite& site, std::uint64_t object,
                                                std::uint64_t offset) const {
  object = site.object.value_or(object);
  const MemoryObject memory = object_of(object);
  const std::string_view name =
      object < plan_.objects.size() ? std::string_view(plan_.objects[object].name) : "";
  return {.kind = site.access,
          .access = {.memory = memory.memory,
                     .object = memory.range,
                     .offset = static_cast<std::int64_t>(offset),
                     .broken_alignment = site.alignment,
                     .name = name},
          .address = memory.extent.base + offset,
          .line = site.line.get()};
}

void CheckedLaunch::on_failure(const LaunchData* data, std::uint64_t site, std::uint64_t object,
                               std::uint64_t offset, Bytes size, std::uint64_t work_item,
                               std::uint64_t rounds) noexcept {
  const auto [width, height, depth] = data->group_size;
  const bool is_runaway =
      rounds * (data->groups != nullptr ? width * height * depth : 1) >= rounds_of_a_runaway;
  CheckedLaunch& checks = *data->checks;
  const CheckSite& place = checks.plan_.sites[site - 1];
  LaunchFindings::Failure failure = checks.describe(place, object, offset);
  failure.access.size = place.size != 0 ? place.size : size;
  failure.access.is_runaway = is_runaway;
  failure.work_item = work_item;
  checks.findings_.note(site - 1, failure);
  if (!is_runaway) return;
  checks.findings_.report();
  observer()->end_run();
}

}  // namespace zemem::sim
