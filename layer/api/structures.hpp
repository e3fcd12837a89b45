// The constants and structures, of newer versions of the API and of Intel's extensions, that the oldest
// supported headers (1.4) lack. The names differ from the official ones, so that newer headers work too.
#pragma once

#include <level_zero/ze_api.h>

#include <cstddef>
#include <cstdint>

namespace zemem::newer {

// Values of `stype`.
inline constexpr std::uint32_t device_ip_version_type = 0x1000f;
inline constexpr std::uint32_t max_group_size_type = 0x10013;
inline constexpr std::uint32_t relaxed_limits_ext_type = 0x10016;
inline constexpr std::uint32_t counter_based_pool_type = 0x20014;
inline constexpr std::uint32_t mutable_list_type = 0x20016;
inline constexpr std::uint32_t mutable_command_id_type = 0x20017;
inline constexpr std::uint32_t mutable_commands_type = 0x20018;
inline constexpr std::uint32_t mutable_argument_type = 0x20019;
inline constexpr std::uint32_t mutable_group_count_type = 0x2001a;
inline constexpr std::uint32_t mutable_group_size_type = 0x2001b;
inline constexpr std::uint32_t mutable_global_offset_type = 0x2001c;
inline constexpr std::uint32_t pitched_image_type = 0x2001f;
inline constexpr std::uint32_t init_drivers_type = 0x20021;
inline constexpr std::uint32_t cooperative_launch_type = 0x20036;
inline constexpr std::uint32_t external_memory_map_type = 0x20037;
inline constexpr std::uint32_t counter_based_event_type = 0x2003a;
inline constexpr std::uint32_t external_sync_type = 0x2003b;
inline constexpr std::uint32_t aggregate_storage_type = 0x2003f;
inline constexpr std::uint32_t usable_memory_type = 0x20041;
// Intel's extension has its own numbers for three structures that the API later took over unchanged.
inline constexpr std::uint32_t intel_counter_based_event_type = 0x3001c;
inline constexpr std::uint32_t intel_external_sync_type = 0x3001d;
inline constexpr std::uint32_t intel_aggregate_storage_type = 0x30027;
inline constexpr std::uint32_t visit_type = 0x30032;

// The flags of zeInitDrivers.
inline constexpr std::uint32_t gpu_driver_flag = 1U << 0;
inline constexpr std::uint32_t npu_driver_flag = 1U << 1;
inline constexpr ze_physical_mem_flags_t physical_on_host_flag = 1U << 1;
inline constexpr ze_command_list_flags_t in_order_list_flag = 1U << 3;
inline constexpr ze_command_list_flags_t cloneable_list_flag = 1U << 4;
// *pptr is then an input: the caller's own memory, to be imported.
inline constexpr ze_host_mem_alloc_flags_t use_host_pointer_flag = 1U << 30;
// For an immediate list: each command starts when the one before it has ended.
inline constexpr ze_command_queue_flags_t in_order_flag = 1U << 1;
// The flags of a counter-based event. The first two also apply to a counter-based pool, and 0 means the
// first.
inline constexpr std::uint32_t counter_for_immediate_flag = 1U << 0;
inline constexpr std::uint32_t counter_for_regular_flag = 1U << 1;
inline constexpr std::uint32_t counter_host_visible_flag = 1U << 2;
inline constexpr std::uint32_t counter_ipc_flag = 1U << 3;
inline constexpr std::uint32_t counter_device_timestamp_flag = 1U << 4;
inline constexpr std::uint32_t counter_host_timestamp_flag = 1U << 5;
inline constexpr std::uint32_t counter_graph_external_flag = 1U << 6;

inline constexpr std::uint32_t refused_during_graph_capture = 0x78000025;

// The fields at the start of every descriptor.
struct Node {
  std::uint32_t stype;
  const void* next;
};

// Any descriptor that holds one 32-bit number: those of zeInitDrivers, of a counter-based pool, of a mutable
// list and of its updates, and the largest group size of a kernel.
struct FlagsDesc {
  Node node;
  std::uint32_t flags;
};

struct DeviceIpVersion {
  Node node{device_ip_version_type, nullptr};
  std::uint32_t version = 0;
};

struct CooperativeDesc {
  Node node;
  ze_bool_t is_cooperative;
};

struct UsableMemory {
  Node node{usable_memory_type, nullptr};
  std::uint64_t size = 0;
};

struct ExternalMemoryMapDesc {
  Node node;
  void* memory;
  std::uint64_t size;
};

struct PitchedImageDesc {
  Node node;
  void* memory;
};

struct FreeCallbackDesc {
  Node node;
  void (*callback)(void*);
  void* user_data;
};

struct CounterBasedEventDesc {
  Node node;
  std::uint32_t flags;
  ze_event_scope_flags_t signal;
  ze_event_scope_flags_t wait;
};

// In the chain of a CounterBasedEventDesc: the event starts out waiting for a counter of the program's.
struct ExternalSyncDesc {
  Node node;
  std::uint64_t* device_address;
  std::uint64_t* host_address;
  std::uint64_t completion_value;
};

// In the chain of a CounterBasedEventDesc: each signal adds to a counter of the program's, and the event is
// complete once that has reached `completion_value`.
struct AggregateStorageDesc {
  Node node;
  std::uint64_t* device_address;
  std::uint64_t increment;
  std::uint64_t completion_value;
};

struct MutableArgumentDesc {
  Node node;
  std::uint64_t command;
  std::uint32_t index;
  std::size_t size;
  const void* value;
};

struct MutableGroupCountDesc {
  Node node;
  std::uint64_t command;
  const ze_group_count_t* count;
};

// A new group size or global offset.
struct MutableDimensionsDesc {
  Node node;
  std::uint64_t command;
  std::uint32_t x, y, z;
};

enum class VisitDefault : std::uint32_t { ignore, append_again };

struct VisitDesc {
  Node node;
  void* user_data;
  ze_command_list_handle_t target;  // for append_again; null means the list that recorded the command
  void* callback_before;
  VisitDefault default_operation;
  void* callback_after;
};

struct GroupSize {
  std::uint32_t x, y, z;
};

}  // namespace zemem::newer
