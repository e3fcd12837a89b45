// What a rewritten kernel and the simulator share while it runs. The kernel's last parameter points to a
// LaunchData. The passes take the offsets from these structs, and every value in a call is a 64-bit word.
#pragma once

#include <array>

#include "support/simulator_guards.hpp"

namespace zemem::sim {

struct GroupPlan;
class CheckedLaunch;
class ShadowChecks;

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

// `signal` has a single byte, for atomics and volatile accesses.
enum class FootprintMap : std::uint8_t { reads, writes, signal };

// The memory that a pointer was made for.
struct MemoryObject {
  Range extent;  // what may be accessed; empty for a freed block
  guards::Memory memory = guards::Memory::unknown;
  Range range;
  std::array<Address, 3> maps{};  // by FootprintMap; 0 if it has none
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
  WorkItem* (*start_group)(const LaunchData* launch, std::uint64_t group);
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
  const PointerBounds* arguments;      // one for each of BoundsPlan::arguments
  const MemoryObject* const* objects;  // one for each of BoundsPlan::objects
  // A group marks its footprint if it is the last, or if its number has none of these bits.
  std::uint64_t unmarked_groups;

  // The numbers of the groups that run. A large launch may be shared between two builds of its kernel.
  Range running_groups;

  // For the checks of local memory. See shadow_plan.hpp for positions and taints.
  std::uint64_t (*is_group_watched)(const LaunchData* launch);
  void (*place_local)(const LaunchData* launch, std::uint64_t object, Address address);
  void (*note_local_access)(const LaunchData* launch, std::uint64_t site, Address address, Bytes size,
                            std::uint64_t position);
  void (*note_acquire)(const LaunchData* launch);
  std::uint64_t (*read_local_taint)(const LaunchData* launch, Address address, Bytes size,
                                    std::uint64_t origin);
  void (*write_local_taint)(const LaunchData* launch, Address address, Bytes size, std::uint64_t taint);
  // For the unset bytes of device memory.
  Range shadowed;
  Bytes shadow_distance;
  const std::uint64_t* has_unset;  // one for each of BoundsPlan::objects; 0 if its shadow can be ignored
  void (*mark_written)(const LaunchData* launch, Address address, Bytes size);
  void (*report_unset)(const LaunchData* launch, std::uint64_t taint);

  const GroupPlan* groups;
  CheckedLaunch* checks;
  ShadowChecks* shadow_checks;
};

}  // namespace zemem::sim
