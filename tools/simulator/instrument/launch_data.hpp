// What a rewritten kernel and the simulator share while it runs. The kernel's last parameter points to a
// LaunchData. The passes take the offsets from these structs, and every value in a call is a 64-bit word.
#pragma once

#include <array>

#include "support/simulator_guards.hpp"

namespace zemem::sim {

struct GroupPlan;
class CheckedLaunch;

// The start of a work item's frame, in a kernel whose groups the simulator schedules. The item's mailbox
// follows, and then the values and variables that outlive a pause.
struct alignas(64) WorkItem {
  static constexpr std::uint32_t has_ended = UINT32_MAX;

  WorkItem* next;      // to run after it
  std::uint32_t step;  // at which it has paused; 0 before it has started
  std::array<std::uint32_t, 3> local_id;
  // The operands of the step that pick other work items, or the size of a cluster.
  std::array<std::uint32_t, 3> selectors;
};

// A mailbox has room for one value of each.
enum class MailboxSlot : std::uint8_t { value, second_value, result, count };

// The memory that a pointer was made for.
struct MemoryObject {
  Range extent;  // what may be accessed; empty for a freed block
  guards::Memory memory = guards::Memory::unknown;
  Range range;
};

// The extent for a pointer of unknown origin: all addresses that a process can have.
inline constexpr Range any_valid_address{64 * KiB, (Address{1} << 47) - 64 * KiB};

struct PointerBounds {
  std::uint64_t offset;
  Bytes size;
};

struct LaunchData {
  // `object` is the address of a MemoryObject, or the index of one of the kernel's own objects.
  using Report = void (*)(const LaunchData* launch, std::uint64_t site, std::uint64_t object,
                          std::uint64_t offset, Bytes size, std::uint64_t work_item);

  // These give the first of the work items that are to run now, or null once the group has ended.
  WorkItem* (*start_group)(const LaunchData* launch);
  WorkItem* (*next_items)(const LaunchData* launch);
  // `source` is the object that the pointer was loaded from, given as to a Report.
  const MemoryObject* (*find_object)(const LaunchData* launch, Address pointer, std::uint64_t source);
  Report report_failure;
  // From a loop, now and then, for a work item that has had a failure.
  void (*report_looping)(const LaunchData* launch, std::uint64_t site, std::uint64_t object,
                         std::uint64_t offset, Bytes size, std::uint64_t work_item, std::uint64_t rounds);
  std::uint64_t (*is_threads_own)(const LaunchData* launch, Address address);
  void (*fail_assertion)(const LaunchData* launch, const char* expression, const char* file,
                         std::uint64_t line, const char* function, std::uint64_t x, std::uint64_t y,
                         std::uint64_t z);
  const Bytes* local_sizes;  // for each parameter
  std::array<std::uint64_t, 3> group_size;
  const PointerBounds* arguments;  // one for each of BoundsPlan::arguments

  const GroupPlan* groups;
  CheckedLaunch* checks;
};

}  // namespace zemem::sim
