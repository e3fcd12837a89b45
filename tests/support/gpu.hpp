// Level Zero for tests. Helpers that give no result throw when a call fails, which fails the test.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "simulator/inspect.hpp"
#include "support/newer_calls.hpp"
#include "support/units.hpp"
#include "zemem/zemem.h"

namespace zemem::test {

using Data = std::vector<std::uint8_t>;

enum class Kind { device, host, shared };
inline constexpr std::initializer_list<Kind> all_kinds{Kind::device, Kind::host, Kind::shared};
std::string name_of(Kind kind);

// All of an allocation's arguments but its kind and size.
struct Extras {
  std::size_t alignment = 0;
  ze_context_handle_t context = nullptr;  // the Gpu's, if null
  ze_device_handle_t device = nullptr;    // the Gpu's, if null
  bool no_device = false;                 // for shared memory
  std::uint32_t device_flags = 0;
  std::uint32_t host_flags = 0;
  std::uint32_t ordinal = 0;
  const void* device_next = nullptr;
  const void* host_next = nullptr;
};

inline constexpr ze_relaxed_allocation_limits_exp_desc_t relaxed_node{
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, nullptr,
    ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
inline constexpr std::uint32_t blocking_free = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
inline constexpr std::uint32_t deferred_free = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;

void require(ze_result_t result, const char* call);
#define REQUIRE_ZE(...) ::zemem::test::require(__VA_ARGS__, #__VA_ARGS__)

// Bytes that differ from seed to seed.
Data pattern(std::size_t size, std::uint64_t seed);
inline void* offset(const void* pointer, std::uint64_t bytes) {
  return pointer_to(address_of(pointer) + bytes);
}

struct Properties {
  ze_memory_type_t type;
  std::uint64_t id;
  std::uint64_t page_size;
  ze_device_handle_t device;
};

// One driver and a context. It destroys the context and what it made in it, but frees no memory.
class Gpu {
 public:
  explicit Gpu(std::uint32_t driver_index = 0);
  Gpu(const Gpu&) = delete;
  ~Gpu();

  ze_result_t try_allocate(Kind kind, std::size_t size, void** block, const Extras& extras = {}) const;
  void* allocate(Kind kind, std::size_t size, const Extras& extras = {}) const;
  void free(void* block) const;
  ze_result_t free_ext(void* block, std::uint32_t policy) const;
  Properties properties(const void* pointer) const;
  // Empty if the pointer is in no allocation.
  Range range(const void* pointer) const;

  // These go through list(), and have finished when they return.
  void copy(void* to, const void* from, std::size_t size);
  void fill(void* to, std::uint8_t value, std::size_t size);
  void write(void* to, const Data& data) { copy(to, data.data(), data.size()); }
  Data read(const void* from, std::size_t size);
  // Runs the simulator's kernel that writes one byte.
  ze_result_t store(void* pointer, std::int64_t byte_offset, std::uint8_t value);

  // A synchronous immediate list, made on first use.
  ze_command_list_handle_t list();
  ze_command_list_handle_t new_list(const void* next = nullptr);
  ze_command_list_handle_t new_immediate_list(
      ze_command_queue_mode_t mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  // Only these two can signal a counter-based event. Ordinal 1 of the simulator is copy-only.
  ze_command_list_handle_t new_in_order_list(std::uint32_t ordinal = 0);
  ze_command_list_handle_t new_in_order_immediate_list(std::uint32_t ordinal = 0);
  ze_command_queue_handle_t new_queue(std::uint32_t ordinal = 0);
  ze_event_handle_t new_event();
  // From Intel's extension, which every loader can reach. It is for both kinds of list.
  ze_event_handle_t new_counter_based_event();
  // The simulator takes any bytes, such as SPIR-V's magic number alone.
  ze_module_handle_t new_module(const char* build_flags = "", std::string_view spirv = "\x03\x02\x23\x07");
  ze_kernel_handle_t new_kernel(const char* name, ze_module_handle_t module = nullptr);
  // The caller destroys this one.
  ze_context_handle_t new_context() const;
  // Closes the list, executes it and waits; gives the first result that is not success.
  ze_result_t execute(ze_command_list_handle_t recorded);
  // What the destructor does.
  void destroy_context();

  std::vector<ze_device_handle_t> sub_devices() const;
  ze_device_properties_t device_properties() const;
  std::uint64_t total_memory() const;

  // Null if the driver has none of this name.
  template <typename Function>
  Function* extension(const char* name) const {
    void* function = nullptr;
    const bool found = zeDriverGetExtensionFunctionAddress(driver, name, &function) == ZE_RESULT_SUCCESS;
    return found ? reinterpret_cast<Function*>(function) : nullptr;
  }
  template <typename Function>
  Function* extension(ExtensionFunction<Function*> known) const {
    return extension<Function>(known.name);
  }

  // The layer's.
  zemem_stats_t stats() const;
  std::uint64_t trim() const;
  // The simulator's.
  sim::Counters counters() const;
  sim::AllocationFacts facts(const void* pointer) const;  // all zero if the driver does not hold it
  void set(const char* variable, const std::string& value) const;
  // In basic mode, whether the block is only a part of what the simulator allocated.
  bool in_slab(const void* block) const { return facts(block).size > range(block).size; }

  ze_driver_handle_t driver = nullptr;
  std::vector<ze_device_handle_t> devices;
  ze_device_handle_t device = nullptr;  // the first, until a test chooses another
  ze_context_handle_t context = nullptr;

 private:
  template <typename Handle>
  Handle own(Handle handle, ze_result_t (*destroy)(Handle));
  template <typename Function>
  Function* required_extension(const char* name) const;

  ze_command_list_handle_t list_ = nullptr;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_kernel_handle_t store_ = nullptr;
  std::vector<std::function<void()>> clean_ups_;
};

// These signal no event and wait for none.
ze_result_t append_copy(ze_command_list_handle_t list, void* to, const void* from, std::size_t size);
ze_result_t append_fill(ze_command_list_handle_t list, void* to, std::size_t size);

// Sets the arguments of the simulator's "store" kernel.
void aim_store(ze_kernel_handle_t kernel, void* pointer, std::int64_t byte_offset, std::uint8_t value);
inline constexpr ze_group_count_t one_group{1, 1, 1};

}  // namespace zemem::test
