// Allocation, free, queries, residency and attributes, by the rules of Intel's driver.
#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "simulator/faults/guard_functions.hpp"
#include "simulator/faults/watch.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

using RelaxedDesc = ze_relaxed_allocation_limits_exp_desc_t;

struct Request {
  ze_context_handle_t context;
  ze_memory_type_t type;
  ze_device_handle_t device;
  const ze_device_mem_alloc_desc_t* device_desc;
  const ze_host_mem_alloc_desc_t* host_desc;
  Bytes size;
  Bytes alignment;

  const void* chain() const { return device_desc != nullptr ? device_desc->pNext : host_desc->pNext; }
};

// Only a device allocation has its whole chain read, and a shared one's host descriptor is never read.
const RelaxedDesc* relaxed_node(const Request& request) {
  const auto* node =
      find_in_chain<RelaxedDesc>(request.chain(), ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  const bool is_read = request.type == ZE_MEMORY_TYPE_DEVICE || node == request.chain();
  return is_read && state().config.relaxed_limits ? node : nullptr;
}

bool device_chain_is_known(const void* chain) {
  for (const auto* node = static_cast<const newer::Node*>(chain); node != nullptr;
       node = static_cast<const newer::Node*>(node->next)) {
    switch (node->stype) {
      case ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC:
      case ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC:
      case ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD:
      case ZE_STRUCTURE_TYPE_MEMORY_COMPRESSION_HINTS_EXT_DESC:
      case ZE_STRUCTURE_TYPE_RAYTRACING_MEM_ALLOC_EXT_DESC:
        break;
      default:
        return false;
    }
  }
  return true;
}

ze_result_t import_host_memory(Allocation wanted, void* memory, void** pointer) {
  if (memory == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  wanted.base = address_of(memory);
  wanted.type = ZE_MEMORY_TYPE_HOST;
  wanted.origin = Origin::host_pointer;
  wanted.aliases = true;
  return hand_out(pointer, pointer_to(state().heap.insert(wanted).base));
}

// Intel's driver turns its pools off when there are several devices. It keeps out of them what is to be
// exported, and what has a flag that changes the memory.
bool is_for_pools(const Request& request, const Allocation& wanted) {
  const Config& config = state().config;
  return config.usm_pools && config.devices == 1 && request.type != ZE_MEMORY_TYPE_SHARED &&
         request.size != 0 && std::max(request.size, request.alignment) <= UsmPools::largest_request &&
         wanted.device_flags <= ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED &&
         wanted.host_flags <= ZE_HOST_MEM_ALLOC_FLAG_BIAS_CACHED && wanted.guard == guards::Side::none &&
         find_in_chain<newer::Node>(request.chain(), ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC) ==
             nullptr;
}

ze_result_t allocate(const Request& request, void** pointer) {
  State& sim = state();
  const ze_result_t no_memory = request.type == ZE_MEMORY_TYPE_HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                                                    : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  guards::Layout plain;
  guards::Layout& layout = wanted_layout() != nullptr ? *wanted_layout() : plain;
  layout.is_refused = layout.side != guards::Side::none && !sim.heap.has_mappings_for_guards();
  if (layout.is_refused) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const std::uint64_t number = ++sim.counters.allocation_calls;
  if (sim.call_fails()) return no_memory;
  if (number == sim.config.fail_alloc) {
    ++sim.counters.injected_failures;
    return no_memory;
  }

  Allocation wanted{{.size = request.size, .type = request.type}};
  wanted.context = request.context;
  if (request.device != nullptr) {
    wanted.device = &object<Device>(request.device);
    const bool in_context = (object<Context>(request.context).roots & wanted.device->root->bit()) != 0;
    if (!in_context) return ZE_RESULT_ERROR_DEVICE_LOST;
  }
  if (request.host_desc != nullptr) wanted.host_flags = request.host_desc->flags;
  if (request.device_desc != nullptr) {
    wanted.device_flags = request.device_desc->flags;
    wanted.ordinal = request.device_desc->ordinal;
  }
  if (const RelaxedDesc* relaxed = relaxed_node(request)) {
    wanted.relaxed = (relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE) != 0;
    if (!wanted.relaxed) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  if (request.type == ZE_MEMORY_TYPE_DEVICE) {
    if (!device_chain_is_known(request.chain())) return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    if (const auto* import = find_in_chain<ze_external_memory_import_fd_t>(
            request.chain(), ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD)) {
      if (import->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF)
        return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
      return import_file(import->fd, wanted.device, pointer);
    }
  } else if (const auto* map = find_in_chain<newer::ExternalMemoryMapDesc>(request.chain(),
                                                                           newer::external_memory_map_type)) {
    wanted.size = map->size;
    return import_host_memory(wanted, map->memory, pointer);
  }

  const Bytes relaxed_limit = request.type == ZE_MEMORY_TYPE_HOST
                                  ? UINT64_MAX
                                  : sim.memory_of(wanted.device != nullptr ? *wanted.device : sim.devices[0]);
  if (request.size > (wanted.relaxed ? relaxed_limit : sim.config.max_alloc_size)) {
    *pointer = nullptr;
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  }
  if ((wanted.host_flags & newer::use_host_pointer_flag) != 0)
    return import_host_memory(wanted, *pointer, pointer);

  const Bytes alignment = std::has_single_bit(request.alignment) ? request.alignment : 0;
  wanted.padding = layout.padding;
  wanted.guard = layout.side;
  const bool overlaps = number == sim.config.overlap_at;
  const Allocation* made =
      !overlaps && is_for_pools(request, wanted) ? sim.heap.allocate_in_pool(wanted, alignment) : nullptr;
  if (made == nullptr) made = sim.heap.allocate(wanted, alignment, overlaps);
  if (made == nullptr) return no_memory;
  if (made->with_guards.size != 0) {
    const Address shift = made->base - sim.heap.host_view(made->base);
    layout.accessible = {made->pages.base + shift, made->pages.size};
    layout.reserved = {made->with_guards.base + shift, made->with_guards.size};
  }
  rearm_guards();
  return hand_out(pointer, pointer_to(made->base));
}

ze_result_t allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* desc,
                            std::size_t size, std::size_t alignment, ze_device_handle_t device,
                            void** pointer) {
  if (device == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
  return allocate({context, ZE_MEMORY_TYPE_DEVICE, device, desc, nullptr, size, alignment}, pointer);
}

ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* desc, std::size_t size,
                          std::size_t alignment, void** pointer) {
  return allocate({context, ZE_MEMORY_TYPE_HOST, nullptr, nullptr, desc, size, alignment}, pointer);
}

ze_result_t allocate_shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* device_desc,
                            const ze_host_mem_alloc_desc_t* host_desc, std::size_t size,
                            std::size_t alignment, ze_device_handle_t device, void** pointer) {
  return allocate({context, ZE_MEMORY_TYPE_SHARED, device, device_desc, host_desc, size, alignment}, pointer);
}

// What Intel's driver lets end before a free with a policy: the last submission on each engine that had the
// allocation resident. One with indirect access has all that existed then, and counts for any that the
// program has made resident.
Backlog last_uses(const Allocation& allocation) {
  return state().scheduler.backlog(Scheduler::UpTo::end_of_submission, [&](const Job& job) {
    const bool could_reach = allocation.resident_on != 0 || allocation.id <= job.newest_allocation;
    return (could_reach && has_indirect_access(job.action, allocation.type)) ||
           names(job.action, allocation.range());
  });
}

// The specification asks for no wait here, and Intel's driver waits for the last use all the same. This waits
// only for work that can run, so that a program which frees too early goes on, and does not hang its test
// run.
void wait_before_plain_free(const Allocation& allocation) {
  const Backlog uses = state().scheduler.backlog(
      Scheduler::UpTo::job, [&](const Job& job) { return names(job.action, allocation.range()); });
  if (!uses.parts.empty()) state().wait(UINT64_MAX, [&] { return uses.has_come_to_rest(); });
}

// Any pointer into an allocation frees it, through any context.
ze_result_t free_with_policy(const void* pointer, ze_driver_memory_free_policy_ext_flags_t policy) {
  State& sim = state();
  if (sim.call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  Allocation* allocation = sim.heap.live(pointer);
  if (allocation == nullptr || allocation->origin == Origin::virtual_map ||
      allocation->origin == Origin::global_variable)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  // Another thread may free it whenever the lock is let go.
  const auto is_gone = [&, id = allocation->id] {
    const Allocation* now = sim.heap.live(pointer);
    return now == nullptr || now->id != id;
  };
  const bool defers = policy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
  if (policy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE) {
    sim.wait(UINT64_MAX, last_uses(*allocation));
  } else if (!defers) {
    wait_before_plain_free(*allocation);
  }
  if (is_gone()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (const newer::FreeCallbackDesc callback = std::exchange(allocation->on_free, {});
      callback.callback != nullptr) {
    {
      const Unlocked may_call_the_driver;
      callback.callback(callback.user_data);
    }
    if (is_gone()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  if (defers) {
    sim.scheduler.defer_free(*allocation, last_uses(*allocation));
  } else {
    sim.heap.release(*allocation);
  }
  return ZE_RESULT_SUCCESS;
}

template <typename Pointer>
ze_result_t free_now(ze_context_handle_t /*context*/, Pointer pointer) {
  return free_with_policy(pointer, 0);
}

ze_result_t free_ext(ze_context_handle_t /*context*/, const ze_memory_free_ext_desc_t* desc, void* pointer) {
  const FreePolicies has = state().config.free_policies;
  const bool lacks = desc->freePolicy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE
                         ? has != FreePolicies::both && has != FreePolicies::defer
                         : desc->freePolicy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE &&
                               (has == FreePolicies::defer || has == FreePolicies::none);
  return lacks ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : free_with_policy(pointer, desc->freePolicy);
}

ze_result_t get_allocation_properties(ze_context_handle_t /*context*/, const void* pointer,
                                      ze_memory_allocation_properties_t* properties,
                                      ze_device_handle_t* device) {
  Allocation* allocation = state().heap.live(pointer);
  properties->type = allocation == nullptr ? ZE_MEMORY_TYPE_UNKNOWN : allocation->type;
  if (allocation == nullptr) return ZE_RESULT_SUCCESS;
  properties->id = allocation->id;
  properties->pageSize = allocation->type == ZE_MEMORY_TYPE_HOST ? page_size : device_page_size;
  if (device != nullptr) hand_out(device, allocation->device);

  auto* wanted = static_cast<ze_external_memory_export_fd_t*>(properties->pNext);
  if (wanted == nullptr) return ZE_RESULT_SUCCESS;
  if (wanted->stype != ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD)
    return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  if (wanted->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF) return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  if (allocation->type != ZE_MEMORY_TYPE_DEVICE) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  wanted->fd = fcntl(export_file(*allocation), F_DUPFD_CLOEXEC, 0);
  return wanted->fd < 0 ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_SUCCESS;
}

ze_result_t get_address_range(ze_context_handle_t /*context*/, const void* pointer, void** base,
                              std::size_t* size) {
  const Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_UNKNOWN;
  // An NPU gives the address as the device sees it, which is of no use to the host.
  constexpr Address npu_address_mask = (Address{1} << 38) - 1;
  if (base != nullptr)
    *base = pointer_to(state().config.npu ? allocation->base & npu_address_mask : allocation->base);
  if (size != nullptr) *size = allocation->size;
  return ZE_RESULT_SUCCESS;
}

// Acts on the whole allocation, and does not count.
template <bool resident>
ze_result_t set_residency(ze_context_handle_t /*context*/, ze_device_handle_t device, void* pointer,
                          std::size_t size) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr || !allocation->range().covers({address_of(pointer), size})) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  const std::uint64_t bit = object<Device>(device).bit();
  allocation->resident_on = resident ? allocation->resident_on | bit : allocation->resident_on & ~bit;
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_atomic_attributes(ze_context_handle_t /*context*/, ze_device_handle_t device,
                                  const void* pointer, std::size_t /*size*/, std::uint32_t attributes) {
  Allocation* allocation = state().heap.live(pointer);
  if (device == nullptr || allocation == nullptr || allocation->type != ZE_MEMORY_TYPE_SHARED) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  allocation->atomic_attributes = attributes;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_atomic_attributes(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/,
                                  const void* pointer, std::size_t /*size*/, std::uint32_t* attributes) {
  const Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *attributes = allocation->atomic_attributes;
  return ZE_RESULT_SUCCESS;
}

// Maps from the allocation's base, wherever the pointer points.
ze_result_t map_to_host(ze_context_handle_t /*context*/, const void* pointer, void** mapped, void* next) {
  if (next != nullptr) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (!std::exchange(allocation->mapped_to_host, true))
    state().heap.protection().open(state().heap.host_view(allocation->range()));
  state().heap.unset_bytes().mark_written(allocation->range());
  return hand_out(mapped, pointer_to(state().heap.host_view(allocation->base)));
}

ze_result_t register_free_callback(ze_context_handle_t /*context*/, newer::FreeCallbackDesc* desc,
                                   void* pointer) {
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  allocation->on_free = *desc;
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_memory(Table table) {
  auto& memory = table.as<ze_mem_dditable_t>();
  memory.pfnAllocDevice = entry<allocate_device>;
  memory.pfnAllocHost = entry<allocate_host>;
  memory.pfnAllocShared = entry<allocate_shared>;
  memory.pfnFree = entry<free_now<void*>>;
  memory.pfnFreeExt = entry<free_ext>;
  memory.pfnCloseIpcHandle = entry<free_now<const void*>>;
  memory.pfnGetAllocProperties = entry<get_allocation_properties>;
  memory.pfnGetAddressRange = entry<get_address_range>;
}

void fill_memory_exp(Table table) {
  table.put(newer_entry::zeMemSetAtomicAccessAttributeExp, entry<set_atomic_attributes>);
  table.put(newer_entry::zeMemGetAtomicAccessAttributeExp, entry<get_atomic_attributes>);
}

void fill_residency(Table table) {
  table.as<ze_context_dditable_t>().pfnMakeMemoryResident = entry<set_residency<true>>;
  table.as<ze_context_dditable_t>().pfnEvictMemory = entry<set_residency<false>>;
}

void* memory_extension(std::string_view name) {
  if (void* found = offer<map_to_host>(newer_extension::zeIntelMemMapDeviceMemToHost, name)) return found;
  return offer<register_free_callback>(newer_extension::zexMemFreeRegisterCallbackExt, name);
}

}  // namespace zemem::sim
