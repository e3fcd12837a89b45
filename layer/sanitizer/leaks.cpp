#include "sanitizer/leaks.hpp"

#include <algorithm>

#include "diagnostics/python_shutdown.hpp"
#include "format/block_purpose.hpp"

namespace zemem {
namespace {

// Why a block from this stack may be no leak although it is live at exit. Empty if it is one.
std::string_view doubt_about(const snapshot::Stack& stack) {
  // Without a stack, any block may be Python's.
  const bool may_be_pythons = stack.empty() || std::ranges::any_of(stack, is_python_code);
  const auto obstacle = may_be_pythons ? PythonShutdown::obstacle_to_freeing() : std::nullopt;
  return obstacle ? *obstacle : reason_for_caching(stack);
}

}  // namespace

Leaks::Group& Leaks::group_for(Owner owner, StackId stack) {
  return groups_.try_emplace({stack, owner.kind, owner.device_index()}, Group{owner, stack}).first->second;
}

void Leaks::count(Group& group, const Block& block) {
  const Bytes size = block.range.size;
  group.smallest = group.blocks++ == 0 ? size : std::min(group.smallest, size);
  group.bytes += size;
  group.is_estimate |= block.is_estimate;
  if (size >= group.largest.size) group.largest = block.range;
}

// For the kinds of memory that do not come from zeMemAlloc*.
Explanation Leaks::explain_handles(const Group& group, std::string_view occasion) {
  Explanation explanation{.device = group.owner.device_index(), .is_advice_final = true};
  std::string what;
  if (group.owner.kind == Kind::physical) {
    what = counted(group.blocks, "piece") + " of physical memory";
    explanation.advice = "Unmap each piece, and destroy it with zePhysicalMemDestroy.";
  } else if (group.owner.kind == Kind::image) {
    what = counted(group.blocks, "image");
    explanation.advice = "Destroy each image with zeImageDestroy.";
  } else {
    what = counted(group.blocks, "opened IPC handle");
    explanation.details = {
        "An open handle keeps the other process's memory from going back, also after its free."};
    explanation.advice = "Close each handle with zeMemCloseIpcHandle.";
  }
  explanation.message =
      fmt::format("{} in {}{} still live {}", exact_size(group.bytes), what,
                  explanation.device ? fmt::format(" on device {}", *explanation.device) : "", occasion);
  if (group.is_estimate) explanation.details = {"The size is an estimate, as the driver does not tell it."};
  return explanation;
}

void Leaks::add(Heap& heap, ze_context_handle_t context, RuntimeBlocks& runtimes) {
  heap.for_each(context, [&](const Block& block) {
    if (block.allocated_at == StackId::none && !runtimes.is_programs(block.range.size, StackId::none)) return;
    if (block.state == BlockState::live && block.context_state == ContextState::alive)
      count(group_for(block.owner, block.allocated_at), block);
  });
}

std::vector<Leaks::Group> Leaks::programs_groups(RuntimeBlocks& runtimes) const {
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  for (const auto& [key, group] : groups_) {
    if (group.stack == StackId::none || runtimes.is_programs(group.largest.size, group.stack))
      groups.push_back(group);
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::bytes);
  return groups;
}

void Leaks::report(std::string_view occasion, Diagnostics& diagnostics) const {
  report(programs_groups(diagnostics.runtimes), occasion, diagnostics);
}

void Leaks::report_at_exit(Diagnostics& diagnostics) const {
  std::vector<Group> groups = programs_groups(diagnostics.runtimes);
  std::map<std::string_view, Group> doubtful;
  std::erase_if(groups, [&](const Group& group) {
    const std::string_view doubt = doubt_about(diagnostics.symbols.resolve(group.stack));
    if (doubt.empty()) return false;
    doubtful[doubt].blocks += group.blocks;
    doubtful[doubt].bytes += group.bytes;
    return true;
  });
  report(groups, "at exit", diagnostics);
  for (const auto& [doubt, all] : doubtful) {
    diagnostics.runtimes.tell_of_blind_spot(
        fmt::format("Some blocks that were live at exit may or may not be leaks: {}", doubt),
        fmt::format("{} ({}) still live at exit may or may not be leaks: {}", counted(all.blocks, "block"),
                    brief_size(all.bytes), doubt));
  }
}

void Leaks::report(const std::vector<Group>& groups, std::string_view occasion, Diagnostics& diagnostics) {
  // Leaks without a stack are told apart by the place that destroyed their context.
  const StackId occasion_stack = groups.empty() ? StackId::none : diagnostics.stacks.capture();
  for (const Group& group : groups) {
    const auto device = group.owner.device_index();
    const std::uint64_t place = group.stack == StackId::none ? static_cast<std::uint64_t>(occasion_stack) : 0;
    const std::uint64_t variant = place << 32 | device.value_or(0) << 3 | index_of(group.owner.kind);
    const auto explain = [&] {
      if (index_of(group.owner.kind) >= kind_count) return explain_handles(group, occasion);
      const std::string sizes =
          group.smallest == group.largest.size
              ? exact_size(group.smallest) + " each"
              : fmt::format("{} to {}", brief_size(group.smallest), brief_size(group.largest.size));
      Explanation explanation{
          fmt::format("{} of {} memory in {}{} still live {}", exact_size(group.bytes),
                      name_of(group.owner.kind), counted(group.blocks, "block"),
                      device ? fmt::format(" on device {}", *device) : "", occasion),
          {group.blocks == 1 ? fmt::format("It is at {:#x}.", group.largest.base)
                             : fmt::format("They have {}; one is at {:#x}.", sizes, group.largest.base)},
          group.stack == StackId::none
              ? "Pooled blocks have no stack: run with --check=full to see where they were allocated."
              : "Free each block with zeMemFree; zeContextDestroy does not.",
          device};
      explanation.block = group.blocks == 1 ? group.largest.base : 0;
      return explanation;
    };
    diagnostics.findings.add({.id = FindingId::leak, .allocated_at = group.stack, .variant = variant},
                             explain, group.bytes);
  }
}

}  // namespace zemem
