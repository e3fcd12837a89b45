#include "simulator/work/execute.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "simulator/faults/watch.hpp"
#include "simulator/state.hpp"
#include "support/host_readable.hpp"

namespace zemem::sim {
namespace {

// Bytes that a command may touch for as long as this object lives. `start` is null for a fault.
class Access {
 public:
  Access(Address pointer, Bytes offset, Bytes size)
      : bytes_{state().heap.host_view(pointer) + offset, size}, window_(state().heap.protection(), bytes_) {
    Heap& heap = state().heap;
    const bool is_known = heap.around(pointer) != nullptr;
    const bool mapped = heap.is_device_address(pointer)
                            ? is_known && heap.device_arena().whole().covers(bytes_)
                            : is_known || (pointer != 0 && is_host_readable(pointer));
    if (mapped) start = static_cast<std::byte*>(pointer_to(bytes_.base));
  }

  std::byte* start = nullptr;

 private:
  Range bytes_;
  Protection::Window window_;
};

bool read_bytes(Address pointer, void* bytes, Bytes size) {
  const Access from(pointer, 0, size);
  if (from.start != nullptr) std::memcpy(bytes, from.start, size);
  return from.start != nullptr;
}

Bytes row_offset(const Rows& rows, std::uint64_t y, std::uint64_t z) {
  return z * rows.slice_pitch + y * rows.pitch;
}

void copy_state_of_bytes(const Copy& copy) {
  UnsetBytes& unset = state().heap.unset_bytes();
  if (!unset.shadowed().contains(copy.to.first) || state().heap.is_written_unseen(copy.to.first)) return;
  for (std::uint64_t z = 0; z < copy.depth; ++z) {
    for (std::uint64_t y = 0; y < copy.height; ++y)
      unset.copy(copy.to.first + row_offset(copy.to, y, z),
                 {copy.from.first + row_offset(copy.from, y, z), copy.width});
  }
}

// Each gives false for a fault.
struct Executor {
  Execution execution;

  bool operator()(std::monostate /*barrier*/) const { return true; }

  bool operator()(const ResetEvent& reset) const {
    reset.event->signal->set = false;
    return true;
  }

  bool operator()(const Copy& copy) const {
    check_command_access(copy.from.first, guards::Access::read, execution);
    check_command_access(copy.to.first, guards::Access::write, execution);
    return execute(copy, execution);
  }

  bool operator()(const Fill& fill) const {
    check_command_access(fill.range.base, guards::Access::write, execution);
    const Bytes size = fill.range.size;
    const Access access(fill.range.base, 0, size);
    std::byte* to = access.start;
    if (to == nullptr) return false;
    state().heap.unset_bytes().mark_written(fill.range);
    const Unlocked unlocked(execution.on_worker);
    Bytes done = std::min<Bytes>(size, fill.pattern.size());
    std::memcpy(to, fill.pattern.data(), done);
    for (; done < size; done *= 2) std::memcpy(to + done, to, std::min(done, size - done));
    return true;
  }

  bool operator()(const WriteTime& write) const {
    const std::uint64_t now = device_time();
    return write_bytes(write.to, 0, &now, sizeof now);
  }

  bool operator()(const WriteEventTimes& write) const {
    return std::ranges::all_of(write.targets, [](const auto& target) {
      const ze_kernel_timestamp_data_t times = target.first->signal->times;
      const ze_kernel_timestamp_result_t result{times, times};
      return write_bytes(target.second, 0, &result, sizeof result);
    });
  }

  bool operator()(Launch& launch) const {
    if (launch.launch_count_at != 0) {
      std::uint32_t count = 0;
      if (!read_bytes(launch.launch_count_at, &count, sizeof count)) return false;
      if (launch.position >= count) return true;
    }
    if (launch.group_count_at != 0 &&
        !read_bytes(launch.group_count_at, launch.group_count.data(), sizeof launch.group_count)) {
      return false;
    }
    return launch.code->run(launch, execution);
  }
};

struct OperandFinder {
  Range range;

  bool operator()(std::monostate /*barrier*/) const { return false; }
  bool operator()(const ResetEvent& /*reset*/) const { return false; }
  bool operator()(const Copy& copy) const {
    return range.contains(copy.to.first) || range.contains(copy.from.first);
  }
  bool operator()(const Fill& fill) const { return range.overlaps(fill.range); }
  bool operator()(const WriteTime& write) const { return range.contains(write.to); }
  bool operator()(const WriteEventTimes& write) const {
    return std::ranges::any_of(write.targets, [&](const auto& to) { return range.contains(to.second); });
  }
  bool operator()(const Launch& launch) const {
    return range.contains(launch.group_count_at) || range.contains(launch.launch_count_at) ||
           std::ranges::any_of(launch.arguments, *this);
  }
  // SYCL passes a lambda's pointers inside a struct, so every aligned word of an argument counts.
  bool operator()(const Argument& argument) const {
    for (std::size_t at = 0; at + sizeof(Address) <= argument.bytes.size(); at += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, &argument.bytes[at], sizeof word);
      if (range.contains(word)) return true;
    }
    return false;
  }
};

}  // namespace

std::uint64_t device_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::uint64_t Argument::word() const {
  std::uint64_t value = 0;
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof value), reinterpret_cast<std::byte*>(&value));
  return value;
}

std::vector<Address> Launch::argument_words() const {
  std::vector<Address> words;
  for (const Argument& argument : arguments) {
    for (std::size_t at = 0; at + sizeof(Address) <= argument.bytes.size(); at += sizeof(Address))
      std::memcpy(&words.emplace_back(), &argument.bytes[at], sizeof(Address));
  }
  return words;
}

bool execute(Action& action, Execution execution) { return std::visit(Executor{execution}, action); }

bool execute(const Copy& copy, Execution execution) {
  if (copy.width == 0 || copy.height == 0 || copy.depth == 0) return true;
  const auto extent = [&](const Rows& rows) {
    return row_offset(rows, copy.height - 1, copy.depth - 1) + copy.width;
  };
  const Access to(copy.to.first, 0, extent(copy.to));
  const Access from(copy.from.first, 0, extent(copy.from));
  if (to.start == nullptr || from.start == nullptr) return false;
  copy_state_of_bytes(copy);
  const Unlocked unlocked(execution.on_worker);
  for (std::uint64_t z = 0; z < copy.depth; ++z) {
    for (std::uint64_t y = 0; y < copy.height; ++y) {
      std::memmove(to.start + row_offset(copy.to, y, z), from.start + row_offset(copy.from, y, z),
                   copy.width);
    }
  }
  return true;
}

bool write_bytes(Address pointer, Bytes offset, const void* bytes, Bytes size) {
  const Access to(pointer, offset, size);
  if (to.start == nullptr) return false;
  state().heap.unset_bytes().mark_written({pointer + offset, size});
  std::memcpy(to.start, bytes, size);
  return true;
}

bool is_resident(const Launch& launch, Address pointer, const Device& device) {
  if (!state().config.residency || launch.indirect_access != 0) return true;
  const Allocation* allocation = state().heap.holding(pointer);
  return allocation != nullptr && (allocation->resident_on & (device.bit() | device.root->bit())) != 0;
}

std::optional<Bytes> cost_of(const Action& action) {
  if (const auto* copy = std::get_if<Copy>(&action)) return copy->width * copy->height * copy->depth;
  if (const auto* fill = std::get_if<Fill>(&action)) return fill->range.size;
  if (const auto* launch = std::get_if<Launch>(&action)) return launch->code->cost(*launch);
  return 0;
}

bool names(const Action& action, Range range) { return std::visit(OperandFinder{range}, action); }

bool has_indirect_access(const Action& action, ze_memory_type_t type) {
  const auto* launch = std::get_if<Launch>(&action);
  const ze_kernel_indirect_access_flags_t flag =
      type == ZE_MEMORY_TYPE_HOST     ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
      : type == ZE_MEMORY_TYPE_DEVICE ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
                                      : ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
  return launch != nullptr && (launch->indirect_access & flag) != 0;
}

}  // namespace zemem::sim
