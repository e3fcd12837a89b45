// What tests and `zemem info` can ask the simulator, through zeDriverGetExtensionFunctionAddress.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>

namespace zemem::sim {

// Bytes are counted as requested. Imports and virtual memory are left out.
struct Counters {
  std::uint64_t allocation_calls;  // what ZEMEM_SIM_FAIL_ALLOC and ZEMEM_SIM_OVERLAP_AT count
  std::uint64_t memory_calls;      // what ZEMEM_SIM_FAIL_CALL counts
  std::uint64_t injected_failures;
  std::uint64_t allocations_made;
  std::uint64_t allocations_live;
  std::uint64_t allocations_peak;
  std::uint64_t bytes_live;
  std::uint64_t bytes_peak;
  std::uint64_t commands_in_flight;
  std::uint64_t waiting_threads;
  std::uint64_t faults;
};

// The driver's allocation that holds a pointer, whatever a layer has made of it.
struct AllocationFacts {
  std::uint64_t base;
  std::uint64_t size;
  std::uint64_t id;
  ze_memory_type_t type;
  std::uint32_t device_flags;
  std::uint32_t host_flags;
  std::uint32_t ordinal;
  std::uint64_t resident_on;  // a bit per device: the root devices first, then their sub-devices
  std::uint32_t advice;       // a bit per ze_memory_advice_t ever given
  std::uint32_t atomic_attributes;
  bool relaxed;
  bool exported;
  bool free_deferred;
};

// The OpenCL engine that runs kernels. The texts last as long as the process.
struct EngineFacts {
  const char* name = nullptr;  // null if there is none
  const char* path = nullptr;
  const char* problem = nullptr;  // why there is none
};

// Opens the engine, if nothing has yet.
inline constexpr const char* engine_function_name = "zememSimEngine";
using EngineFunction = ze_result_t(EngineFacts*);
// "zememSimCounters"
using CountersFunction = ze_result_t(Counters*);
// "zememSimDescribe"; INVALID_ARGUMENT if no allocation holds the pointer.
using DescribeFunction = ze_result_t(const void*, AllocationFacts*);
// "zememSimSet": changes a ZEMEM_SIM_ variable's setting in a running process.
using SetFunction = ze_result_t(const char* variable, const char* value);

}  // namespace zemem::sim
