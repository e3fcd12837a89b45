#include "sanitizer/leaks.hpp"

#include <algorithm>

namespace zemem {

Leaks::Group& Leaks::group_for(Owner owner, StackId stack) {
  return groups_.try_emplace({stack, owner.kind, owner.device_index()}, Group{owner, stack}).first->second;
}

void Leaks::count(Group& group, Range block) {
  group.smallest = group.blocks++ == 0 ? block.size : std::min(group.smallest, block.size);
  group.bytes += block.size;
  if (block.size >= group.largest.size) group.largest = block;
}

void Leaks::add(Heap& heap, ze_context_handle_t context, SyclRuntime& sycl) {
  heap.for_each(context, [&](const Block& block) {
    if (block.allocated_at == StackId::none && sycl.is_pool_slab(block.range.size, StackId::none)) return;
    if (block.state == BlockState::live && block.tenure == Tenure::current)
      count(group_for(block.owner, block.allocated_at), block.range);
  });
}

void Leaks::report(std::string_view occasion, Diagnostics& diagnostics) const {
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  for (const auto& [key, group] : groups_) {
    if (group.stack == StackId::none || !diagnostics.sycl.is_pool_slab(group.smallest, group.stack))
      groups.push_back(group);
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::bytes);
  // Leaks without a stack are told apart by the place that destroyed their context.
  const StackId occasion_stack = groups.empty() ? StackId::none : diagnostics.stacks.capture();
  for (const Group& group : groups) {
    const auto device = group.owner.device_index();
    const std::uint64_t place = group.stack == StackId::none ? static_cast<std::uint64_t>(occasion_stack) : 0;
    const std::uint64_t variant = place << 32 | device.value_or(0) << 2 | index_of(group.owner.kind);
    const auto explain = [&] {
      const std::string sizes =
          group.smallest == group.largest.size
              ? exact_size(group.smallest) + " each"
              : fmt::format("{} to {}", brief_size(group.smallest), brief_size(group.largest.size));
      return Explanation{
          fmt::format("{} of {} memory in {}{} still live {}", exact_size(group.bytes),
                      name_of(group.owner.kind), counted(group.blocks, "block"),
                      device ? fmt::format(" on device {}", *device) : "", occasion),
          {group.blocks == 1 ? fmt::format("It is at {:#x}.", group.largest.base)
                             : fmt::format("They have {}; one is at {:#x}.", sizes, group.largest.base)},
          group.stack == StackId::none
              ? "Pooled blocks have no stack: run with --check=full to see where they were allocated."
              : "Free each block with zeMemFree; zeContextDestroy does not.",
          device};
    };
    diagnostics.findings.add({.id = FindingId::leak, .allocated_at = group.stack, .variant = variant},
                             explain, group.bytes);
  }
}

}  // namespace zemem
