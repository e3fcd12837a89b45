// Level Zero's and Intel's types that the API 1.4 headers lack, under names that newer headers leave free.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>

namespace zemem::sim {

inline constexpr std::uint32_t use_host_pointer = 1U << 30;
inline constexpr std::uint32_t gpu_driver_type = 1;
inline constexpr std::uint32_t ip_version_type = 0x1000f;
inline constexpr std::uint32_t max_group_size_type = 0x10013;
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
inline constexpr std::uint32_t map_system_memory_type = 0x20037;
inline constexpr std::uint32_t usable_memory_type = 0x20041;
inline constexpr std::uint32_t physical_on_host = 1U << 1;
inline constexpr auto refused_during_graph_capture = static_cast<ze_result_t>(0x78000025);

// Begins every descriptor.
struct Node {
  std::uint32_t stype;
  const void* next;
};

// ze_init_driver_type_desc_t, ze_mutable_commands_exp_desc_t and others that hold one 32-bit number.
struct FlagsDesc {
  Node node;
  std::uint32_t flags;
};

struct UsableMemoryProperties {
  Node node;
  std::uint64_t size;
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

// ze_mutable_group_size_exp_desc_t and ze_mutable_global_offset_exp_desc_t.
struct MutableDimensionsDesc {
  Node node;
  std::uint64_t command;
  std::uint32_t x, y, z;
};

struct MapSystemMemoryDesc {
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
  void (*function)(void*);
  void* argument;
};

struct GroupSize {
  std::uint32_t x, y, z;
};

}  // namespace zemem::sim
