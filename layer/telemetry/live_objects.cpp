#include "telemetry/live_objects.hpp"

#include <algorithm>
#include <utility>

#include "format/source_lines.hpp"
#include "format/user_frame.hpp"

namespace zemem {
namespace {

struct ObjectWords {
  std::string_view noun;
  std::string_view destroyer;
};

// In the order of ObjectKind.
constexpr std::array<ObjectWords, 5> object_words{{{"command list", "zeCommandListDestroy"},
                                                   {"command queue", "zeCommandQueueDestroy"},
                                                   {"event pool", "zeEventPoolDestroy"},
                                                   {"module", "zeModuleDestroy"},
                                                   {"kernel", "zeKernelDestroy"}}};

// SYCL, OpenMP and JAX keep their objects for reuse, and leave them to the end of the process.
bool is_in_runtimes_cache(const snapshot::Stack& stack) {
  if (stack.empty()) return false;
  const Framework* creator = owner_of(stack.front()).framework;
  return creator != nullptr && (creator->part_of != nullptr ? creator->part_of : creator)->caches_objects;
}

// Finds the user's line that has created the most objects. Gives its count and its most frequent stack.
std::pair<std::uint64_t, StackId> largest_line(const std::map<StackId, std::uint64_t>& counts,
                                               Symbolizer& symbols) {
  struct Line {
    std::uint64_t count = 0;
    std::pair<std::uint64_t, StackId> largest_stack;
  };
  std::map<std::string, Line> lines;
  for (const auto& [stack, count] : counts) {
    const snapshot::Stack frames = symbols.resolve(stack);
    Line& line = lines[frames.empty() ? "" : line_key(*call_path_of(frames).front())];
    line.count += count;
    line.largest_stack = std::max(line.largest_stack, {count, stack});
  }
  const Line& most =
      std::ranges::max_element(lines, {}, [](auto& line) { return line.second.count; })->second;
  return {most.count, most.largest_stack.second};
}

}  // namespace

void LiveObjects::count(ObjectsOfKind& objects, StackId stack, std::int64_t change) {
  ++change_count_;
  objects.counts.requested += change;
  objects.counts.peak_requested = std::max(objects.counts.peak_requested, objects.counts.requested);
  // Objects have no history, and a time that stands still adds no samples.
  objects.sites.apply({.stack = stack, .bytes = change}, objects.counts, 0);
}

void LiveObjects::add(ObjectKind kind, const void* handle) {
  best_effort([&] {
    const StackId stack = diagnostics_.stacks.capture();
    const LockGuard guard(lock_);
    ObjectsOfKind& objects = kinds_.at(static_cast<std::size_t>(kind));
    const auto [entry, is_new] = objects.stacks.try_emplace(handle, stack);
    if (!is_new) count(objects, std::exchange(entry->second, stack), -1);
    count(objects, stack, 1);
  });
}

// The handle is forgotten first, since the driver may give it to another thread at once.
ze_result_t LiveObjects::destroy(ObjectKind kind, const void* handle, DriverCall in_driver) {
  ObjectsOfKind& objects = kinds_.at(static_cast<std::size_t>(kind));
  std::unique_lock guard(lock_);
  auto entry = objects.stacks.extract(handle);
  guard.unlock();
  const ze_result_t result = in_driver();
  if (!entry) return result;
  guard.lock();
  if (result == ZE_RESULT_SUCCESS) {
    best_effort([&] { count(objects, entry.mapped(), -1); });
  } else {
    objects.stacks.insert(std::move(entry));
  }
  return result;
}

std::map<StackId, std::uint64_t> LiveObjects::count_by_place(std::size_t kind) {
  std::map<StackId, std::uint64_t> counts;
  const LockGuard guard(lock_);
  for (const auto& [handle, stack] : kinds_.at(kind).stacks) ++counts[stack];
  return counts;
}

std::vector<std::pair<std::string_view, snapshot::Profile>> LiveObjects::profiles() {
  std::vector<std::pair<std::string_view, snapshot::Profile>> all;
  const LockGuard guard(lock_);
  for (std::size_t kind = 0; kind < object_kind_count; ++kind) {
    ObjectsOfKind& objects = kinds_.at(kind);
    if (objects.counts.peak_requested == 0) continue;
    all.emplace_back(object_words.at(kind).noun, objects.sites.peak(objects.counts));
    all.emplace_back(object_words.at(kind).noun, objects.sites.live(objects.counts, 0));
  }
  return all;
}

std::uint64_t LiveObjects::change_count() {
  const LockGuard guard(lock_);
  return change_count_;
}

std::vector<std::string> LiveObjects::describe_numerous() {
  std::multimap<std::uint64_t, std::string, std::greater<>> by_count;
  for (std::size_t kind = 0; kind < object_kind_count; ++kind) {
    const std::map<StackId, std::uint64_t> counts = count_by_place(kind);
    std::uint64_t all = 0;
    for (const auto& [stack, count] : counts) all += count;
    if (all < numerous_count) continue;
    const auto largest = largest_line(counts, diagnostics_.symbols);
    by_count.emplace(
        all, fmt::format("Objects: {} are live, {} created by {}", counted(all, object_words.at(kind).noun),
                         largest.first == all ? "all" : fmt::format("{} of them", largest.first),
                         diagnostics_.symbols.place(largest.second)));
  }
  std::vector<std::string> lines;
  for (auto& [count, line] : by_count) lines.push_back(std::move(line));
  return lines;
}

bool LiveObjects::has_pile() {
  const LockGuard guard(lock_);
  return std::ranges::any_of(
      kinds_, [](const ObjectsOfKind& objects) { return objects.stacks.size() >= leaking_count; });
}

std::set<StackId> LiveObjects::places_of_piles() {
  std::set<StackId> places;
  for (std::size_t kind = 0; kind < object_kind_count; ++kind) {
    for (const auto& [stack, count] : count_by_place(kind)) {
      if (count >= leaking_count) places.insert(stack);
    }
  }
  return places;
}

void LiveObjects::report_leaks() {
  for (std::size_t kind = 0; kind < object_kind_count; ++kind) {
    for (const auto& pile : count_by_place(kind)) {
      if (pile.second < leaking_count || pile.first == StackId::none ||
          is_in_runtimes_cache(diagnostics_.symbols.resolve(pile.first)))
        continue;
      const ObjectWords& words = object_words.at(kind);
      diagnostics_.findings.add(
          {.id = FindingId::object_leak, .allocated_at = pile.first, .variant = kind}, [&] {
            return Explanation{
                fmt::format("{} from one place still live at exit", counted(pile.second, words.noun)),
                {"Each holds memory in the driver, which is in none of zemem's byte counts."},
                fmt::format("Reuse them, or destroy each with {} when its work has ended.", words.destroyer)};
          });
    }
  }
}

}  // namespace zemem
