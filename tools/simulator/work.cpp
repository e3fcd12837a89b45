#include "simulator/work.hpp"

#include <algorithm>
#include <cstring>

#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

// As on a GPU, an access may stray from a live allocation into whatever lies next to it.
// Null is a fault.
std::byte* reach(Address pointer, Bytes offset, Bytes size) {
  Heap& heap = state().heap;
  const Range bytes{heap.host_view(pointer) + offset, size};
  const bool mapped = heap.is_device_address(pointer)
                          ? heap.holding(pointer) != nullptr && heap.device_arena().whole().covers(bytes)
                          : pointer != 0;
  return mapped ? static_cast<std::byte*>(pointer_to(bytes.base)) : nullptr;
}

// Each gives false for a fault.
struct Executor {
  const Device& device;

  bool operator()(std::monostate /*barrier*/) const { return true; }

  bool operator()(const ResetEvent& reset) const {
    *reset.signal = false;
    return true;
  }

  bool operator()(const Copy& copy) const {
    for (std::uint64_t z = 0; z < copy.depth && copy.width != 0; ++z) {
      for (std::uint64_t y = 0; y < copy.height; ++y) {
        const auto row = [&](const Rows& rows) {
          return reach(rows.first, z * rows.slice_pitch + y * rows.pitch, copy.width);
        };
        std::byte* to = row(copy.to);
        const std::byte* from = row(copy.from);
        if (to == nullptr || from == nullptr) return false;
        std::memmove(to, from, copy.width);
      }
    }
    return true;
  }

  bool operator()(const Fill& fill) const {
    const Bytes size = fill.range.size;
    std::byte* to = reach(fill.range.base, 0, size);
    if (to == nullptr) return false;
    Bytes done = std::min<Bytes>(size, fill.pattern.size());
    std::memcpy(to, fill.pattern.data(), done);
    for (; done < size; done *= 2) std::memcpy(to + done, to, std::min(done, size - done));
    return true;
  }

  bool operator()(const Kernel& kernel) const {
    const auto [first, second, third, unused] = kernel.arguments;
    if (kernel.builtin == Builtin::noop) return true;
    if (!is_resident(kernel, first)) return false;
    if (kernel.builtin == Builtin::copy) {
      return is_resident(kernel, second) && (*this)(Copy{{first}, {second}, third});
    }
    const bool wraps = !kernel.wide_offsets && static_cast<std::int64_t>(second) > 0;
    std::byte* target = reach(first, wraps ? second & UINT32_MAX : second, 1);
    if (target != nullptr) *target = static_cast<std::byte>(third);
    return target != nullptr;
  }

  bool is_resident(const Kernel& kernel, Address pointer) const {
    if (!state().config.residency || kernel.indirect_access) return true;
    const Allocation* allocation = state().heap.holding(pointer);
    return allocation != nullptr && (allocation->resident_on & (device.bit() | device.root->bit())) != 0;
  }
};

bool names(const Command& command, Range range) {
  if (const auto* copy = std::get_if<Copy>(&command.action)) {
    return range.contains(copy->to.first) || range.contains(copy->from.first);
  }
  if (const auto* fill = std::get_if<Fill>(&command.action)) return range.overlaps(fill->range);
  const auto* kernel = std::get_if<Kernel>(&command.action);
  return kernel != nullptr &&
         std::ranges::any_of(kernel->arguments, [&](Address argument) { return range.contains(argument); });
}

bool run_next(Engine& engine) {
  if (engine.waiting.empty()) return false;
  const auto& [command, progress] = engine.waiting.front();
  if (!std::ranges::all_of(command.waits, [](const Signal& signal) { return *signal; })) return false;
  if (!std::visit(Executor{*progress->device}, command.action)) {
    progress->faulted = true;
    ++state().counters.faults;
  }
  if (command.signal) *command.signal = true;
  --progress->pending;
  --state().counters.commands_in_flight;
  engine.waiting.pop_front();
  return true;
}

}  // namespace

void Scheduler::submit(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Progress>& progress,
                       std::span<const Command> commands) {
  if (std::ranges::find(busy_, engine) == busy_.end()) busy_.push_back(engine);
  for (const Command& command : commands) {
    engine->waiting.emplace_back(command, progress);
    ++progress->pending;
    ++state().counters.commands_in_flight;
  }
  advance();
}

void Scheduler::advance() {
  // A command from each in turn, so that a waiting engine sees a signal before its owner resets it.
  for (bool ran = true; ran;) {
    ran = false;
    for (const auto& engine : busy_) ran |= run_next(*engine);
  }
  std::erase_if(busy_, [](const auto& engine) { return engine->waiting.empty(); });
  std::erase_if(deferred_, [&](Allocation* allocation) {
    if (in_use(*allocation)) return false;
    state().heap.release(*allocation);
    return true;
  });
  state().changed.notify_all();
}

bool Scheduler::in_use(const Allocation& allocation) const {
  return std::ranges::any_of(busy_, [&](const auto& engine) {
    return std::ranges::any_of(engine->waiting,
                               [&](const auto& entry) { return names(entry.first, allocation.range()); });
  });
}

bool Scheduler::busy(const Device& device) const {
  return std::ranges::any_of(busy_, [&](const auto& engine) {
    return !engine->waiting.empty() && engine->waiting.front().second->device->root == device.root;
  });
}

void Scheduler::defer_free(Allocation& allocation) {
  deferred_.push_back(&allocation);
  allocation.free_deferred = true;
  advance();
}

}  // namespace zemem::sim
