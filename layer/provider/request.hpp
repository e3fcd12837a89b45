// The program's allocation and free calls, and what their descriptors mean.
#pragma once

#include <level_zero/ze_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/newer_api.hpp"
#include "provider/devices.hpp"
#include "provider/query.hpp"
#include "support/guard_layout.hpp"

namespace zemem {

// The first three come from zeMemAlloc*, and only they can be pooled.
enum class Kind : std::uint8_t { device, shared, host, physical, image, ipc };
inline constexpr std::size_t kind_count = 3;
inline constexpr std::size_t all_kinds_count = 6;

constexpr std::size_t index_of(Kind kind) { return static_cast<std::size_t>(kind); }
constexpr std::string_view name_of(Kind kind) {
  return std::array<std::string_view, all_kinds_count>{"device", "shared", "host", "physical", "image", "ipc"}
      .at(index_of(kind));
}
constexpr std::string_view function_for(Kind kind) {
  return std::array<std::string_view, all_kinds_count>{"zeMemAllocDevice", "zeMemAllocShared",
                                                       "zeMemAllocHost",   "zePhysicalMemCreate",
                                                       "zeImageCreate",    "zeMemOpenIpcHandle"}
      .at(index_of(kind));
}

// The kind of memory, and the device that it belongs to.
struct Owner {
  Kind kind = Kind::host;
  const Device* device = nullptr;  // for host memory, and shared memory without one, the driver's first

  // The device whose memory it takes up.
  std::optional<std::uint32_t> device_index() const {
    return kind == Kind::host || device == nullptr ? std::nullopt : std::optional(device->index);
  }

  // Whether the driver serves small requests for such memory from pools of its own.
  bool has_pool_in_driver() const {
    return device != nullptr && device->has_pool_in_driver && (kind == Kind::device || kind == Kind::host);
  }

  // An index for small tables with an entry for each physical memory. An integrated GPU's memory is also the
  // host's, and devices past the table's end share its last entry. The owner has a device.
  static constexpr std::size_t memory_slots = 33;
  std::size_t memory_slot() const {
    return kind == Kind::host && !device->integrated
               ? 0
               : std::min<std::size_t>(device->index + 1, memory_slots - 1);
  }
};

struct Request {
  Owner owner;
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  const ze_device_mem_alloc_desc_t* device_desc = nullptr;
  const ze_host_mem_alloc_desc_t* host_desc = nullptr;
  Bytes size = 0;
  Bytes alignment = 0;
  Address given = 0;  // what *pptr held
  // The layer sets these two. They reach only a driver that accepts layouts, which is the simulator.
  Bytes padding = 0;  // the part of the size that the program did not ask for
  guards::Side guard = guards::Side::none;

  bool has_valid_alignment() const { return (alignment & (alignment - 1)) == 0; }
  const void* device_chain() const { return device_desc == nullptr ? nullptr : device_desc->pNext; }
  const void* host_chain() const { return host_desc == nullptr ? nullptr : host_desc->pNext; }
  bool has_descriptors() const {
    return (owner.kind == Kind::host || device_desc != nullptr) &&
           (owner.kind == Kind::device || host_desc != nullptr);
  }
  bool chains(std::uint32_t type) const {
    return find_in_chain(device_chain(), type) != nullptr || find_in_chain(host_chain(), type) != nullptr;
  }

  // It names memory that exists already, so it may alias a live block and its size means little.
  bool is_import() const {
    return (host_desc != nullptr && (host_desc->flags & newer::use_host_pointer_flag) != 0) ||
           chains(ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) || chains(newer::external_memory_map_type);
  }

  // Nothing is chained but, at most, one valid relaxed-limits node on each descriptor.
  bool has_plain_chains() const { return is_plain(device_chain()) && is_plain(host_chain()); }

  // Any memory with these descriptors can stand in for any other.
  bool is_interchangeable() const {
    return has_descriptors() && has_plain_chains() && guard == guards::Side::none &&
           (device_desc == nullptr || device_desc->flags <= ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED) &&
           (host_desc == nullptr || host_desc->flags <= ZE_HOST_MEM_ALLOC_FLAG_BIAS_CACHED);
  }

 private:
  static bool is_plain(const void* chain) {
    if (chain == nullptr) return true;
    if (node_at(chain).type != ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC) return false;
    const auto& relaxed = *static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(chain);
    return relaxed.pNext == nullptr && relaxed.flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
  }
};

constexpr bool is_out_of_memory(ze_result_t result) {
  return result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

// Why the layer itself refused a request.
enum class Refusal : std::uint8_t { none, budget, allocation_count, injected, mapping_count };

struct Outcome {
  ze_result_t result = ZE_RESULT_SUCCESS;
  Refusal refusal = Refusal::none;

  bool ok() const { return result == ZE_RESULT_SUCCESS; }
  // Whether it could go well with more memory free. Intel's driver also says UNKNOWN for that.
  bool may_be_shortage() const { return is_out_of_memory(result) || result == ZE_RESULT_ERROR_UNKNOWN; }
  static Outcome refused(Kind kind, Refusal why = Refusal::none) {
    return {kind == Kind::host ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            why};
  }
};

// As zeMemFreeExt names them. Other values are passed on as they came.
enum class FreePolicy : ze_driver_memory_free_policy_ext_flags_t {
  plain = 0,
  blocking = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
  deferred = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
};

constexpr bool is_blocking(FreePolicy policy) {
  return (static_cast<std::uint32_t>(policy) & static_cast<std::uint32_t>(FreePolicy::blocking)) != 0;
}

// A free call of any kind.
struct FreeCall {
  std::string_view function;
  ze_context_handle_t context = nullptr;
  Address address = 0;
  FreePolicy policy = FreePolicy::plain;
  // Without zemem this free would not have reached the driver: a runtime's pool would have kept the block,
  // with its bytes, and returned at once.
  bool must_keep_bytes = false;
};

}  // namespace zemem
