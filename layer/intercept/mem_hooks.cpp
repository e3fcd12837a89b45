// The Mem and MemExp tables.
#include "check/call_errors.hpp"
#include "intercept/allocate.hpp"
#include "intercept/block_calls.hpp"
#include "intercept/free.hpp"
#include "intercept/hooks.hpp"
#include "intercept/whole_path.hpp"
#include "pool/fast_path.hpp"

namespace zemem {
namespace {

using Context = ze_context_handle_t;
using DeviceDesc = ze_device_mem_alloc_desc_t;
using HostDesc = ze_host_mem_alloc_desc_t;

// The general path. It is kept out of line, so that the fast path needs no stack frame.

[[gnu::noinline]] ze_result_t alloc_device(Context context, const DeviceDesc* desc, std::size_t size,
                                           std::size_t alignment, ze_device_handle_t device, void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_device(context, desc, size, alignment, device, pointer);
  return run_hook([&] {
    return allocate({{Kind::device}, context, device, desc, nullptr, size, alignment}, pointer);
  });
}

[[gnu::noinline]] ze_result_t alloc_shared(Context context, const DeviceDesc* desc, const HostDesc* host_desc,
                                           std::size_t size, std::size_t alignment, ze_device_handle_t device,
                                           void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_shared(context, desc, host_desc, size, alignment, device, pointer);
  return run_hook([&] {
    return allocate({{Kind::shared}, context, device, desc, host_desc, size, alignment}, pointer);
  });
}

[[gnu::noinline]] ze_result_t alloc_host(Context context, const HostDesc* desc, std::size_t size,
                                         std::size_t alignment, void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_host(context, desc, size, alignment, pointer);
  return run_hook([&] {
    return allocate({{Kind::host}, context, nullptr, nullptr, desc, size, alignment}, pointer);
  });
}

[[gnu::noinline]] ze_result_t free_plainly(Context context, void* pointer) {
  if (context == nullptr) return next::free(context, pointer);
  return run_hook([&] { return free_memory({"zeMemFree", context, address_of(pointer)}); });
}

// The fast path. Flags that cannot be pooled need no test here: no cache has them in its key.

Bytes fast_threshold = 0;

bool is_small(std::size_t size, std::size_t alignment, void** pointer) {
  return size - 1 < fast_threshold && (alignment & ((alignment - 1) | ~(2 * unit_size - 1))) == 0 &&
         pointer != nullptr;
}

template <typename Desc>
bool is_bare(const Desc* desc) {
  return desc != nullptr && desc->pNext == nullptr;
}

PoolKey key_for(Kind kind, Context context, const DeviceDesc* desc, const HostDesc* host_desc,
                ze_device_handle_t device) {
  return {context,
          device,
          kind == Kind::host ? 0 : desc->flags,
          kind == Kind::host ? 0 : desc->ordinal,
          kind == Kind::device ? 0 : host_desc->flags,
          kind};
}

// Each kind has three steps: the thread's cache, then its arena, then the general path.

[[gnu::noinline]] ze_result_t refill_device(Context context, const DeviceDesc* desc, std::size_t size,
                                            std::size_t alignment, ze_device_handle_t device,
                                            void** pointer) {
  if (try_allocate_with_refill(key_for(Kind::device, context, desc, nullptr, device), size, pointer))
    return ZE_RESULT_SUCCESS;
  return alloc_device(context, desc, size, alignment, device, pointer);
}

ze_result_t alloc_device_quickly(Context context, const DeviceDesc* desc, std::size_t size,
                                 std::size_t alignment, ze_device_handle_t device, void** pointer) {
  if (!is_small(size, alignment, pointer) || !is_bare(desc)) [[unlikely]]
    return alloc_device(context, desc, size, alignment, device, pointer);
  if (try_allocate_quickly(key_for(Kind::device, context, desc, nullptr, device), size, pointer)) [[likely]]
    return ZE_RESULT_SUCCESS;
  return refill_device(context, desc, size, alignment, device, pointer);
}

ze_result_t alloc_shared_quickly(Context context, const DeviceDesc* desc, const HostDesc* host_desc,
                                 std::size_t size, std::size_t alignment, ze_device_handle_t device,
                                 void** pointer) {
  if (is_small(size, alignment, pointer) && is_bare(desc) && is_bare(host_desc)) {
    const PoolKey key = key_for(Kind::shared, context, desc, host_desc, device);
    if (try_allocate_quickly(key, size, pointer) || try_allocate_with_refill(key, size, pointer) ||
        try_reuse_whole(key, size, pointer))
      return ZE_RESULT_SUCCESS;
  }
  return alloc_shared(context, desc, host_desc, size, alignment, device, pointer);
}

[[gnu::noinline]] ze_result_t refill_host(Context context, const HostDesc* desc, std::size_t size,
                                          std::size_t alignment, void** pointer) {
  if (try_allocate_with_refill(key_for(Kind::host, context, nullptr, desc, nullptr), size, pointer))
    return ZE_RESULT_SUCCESS;
  return alloc_host(context, desc, size, alignment, pointer);
}

ze_result_t alloc_host_quickly(Context context, const HostDesc* desc, std::size_t size, std::size_t alignment,
                               void** pointer) {
  if (!is_small(size, alignment, pointer) || !is_bare(desc)) [[unlikely]]
    return alloc_host(context, desc, size, alignment, pointer);
  if (try_allocate_quickly(key_for(Kind::host, context, nullptr, desc, nullptr), size, pointer)) [[likely]]
    return ZE_RESULT_SUCCESS;
  return refill_host(context, desc, size, alignment, pointer);
}

[[gnu::noinline]] ze_result_t free_outside_slabs(Context context, void* pointer) {
  return try_cache_whole(context, address_of(pointer)) ? ZE_RESULT_SUCCESS : free_plainly(context, pointer);
}

ze_result_t free_quickly(Context context, void* pointer) {
  return free_quickly_or(context, address_of(pointer), [=] { return free_outside_slabs(context, pointer); });
}

ze_result_t free_with_policy(Context context, const ze_memory_free_ext_desc_t* desc, void* pointer) {
  if (context == nullptr) return next::free_with_policy(context, desc, pointer);
  if (desc == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  return run_hook([&] {
    return free_memory(
        {"zeMemFreeExt", context, address_of(pointer), static_cast<FreePolicy>(desc->freePolicy)});
  });
}

ze_result_t address_range(Context context, const void* pointer, void** base, std::size_t* size) {
  return run_hook([&] {
    const auto block = layer().drivers.of(context).finder.find(address_of(pointer));
    if (!block || block->source == Source::imported) return next::address_range(context, pointer, base, size);
    if (!block->holds(address_of(pointer)))
      return next::address_range(context, unknown_pointer(), base, size);
    if (base != nullptr) *base = pointer_to(block->range.base);
    if (size != nullptr) *size = block->range.size;
    return ZE_RESULT_SUCCESS;
  });
}

ze_result_t properties(Context context, const void* pointer, ze_memory_allocation_properties_t* answer,
                       ze_device_handle_t* device) {
  return run_hook([&] {
    const auto ask = [&](const void* about) { return next_of<properties>(context, about, answer, device); };
    Driver& driver = layer().drivers.of(context);
    const auto block = driver.finder.find(address_of(pointer));
    if (!block || answer == nullptr) return ask(pointer);
    if (!block->holds(address_of(pointer))) return ask(unknown_pointer());

    const bool exports =
        find_in_chain(answer->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD) != nullptr ||
        find_in_chain(answer->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_WIN32) != nullptr;
    const ze_result_t result = exports ? export_memory(driver, "zeMemGetAllocProperties", address_of(pointer),
                                                       [&] { return ask(pointer); })
                                       : ask(pointer);
    if (result == ZE_RESULT_SUCCESS) answer->id = id_of(driver, *block).value_or(answer->id);
    return result;
  });
}

ze_result_t ipc_handle(Context context, const void* pointer, ze_ipc_mem_handle_t* handle) {
  return run_hook([&] {
    return export_memory(layer().drivers.of(context), "zeMemGetIpcHandle", address_of(pointer),
                         [&] { return next_of<ipc_handle>(context, pointer, handle); });
  });
}

ze_result_t ipc_handle_with_properties(Context context, const void* pointer, void* chain,
                                       ze_ipc_mem_handle_t* handle) {
  return run_hook([&] {
    return export_memory(
        layer().drivers.of(context), "zeMemGetIpcHandleWithProperties", address_of(pointer),
        [&] { return next_of<ipc_handle_with_properties>(context, pointer, chain, handle); });
  });
}

// To Intel's driver this is a free, of whatever allocation the pointer is in.
ze_result_t close_ipc_handle(Context context, const void* pointer) {
  return run_hook([&] {
    Driver& driver = layer().drivers.of(context);
    // A driver may open a handle of this very process at the exported block's own address.
    bool is_exported = false;
    driver.ledger.update(address_of(pointer), [&](const Block& block) { is_exported = block.is_exported; });
    if (is_exported || !driver.finder.find(address_of(pointer)))
      return next_of<close_ipc_handle>(context, pointer);
    return free_memory({"zeMemCloseIpcHandle", context, address_of(pointer)});
  });
}

ze_result_t set_atomic_access(Context context, ze_device_handle_t device, const void* pointer,
                              std::size_t size, std::uint32_t flags) {
  return run_hook([&] {
    Driver& driver = layer().drivers.of(context);
    const auto in_driver = [&] { return next_of<set_atomic_access>(context, device, pointer, size, flags); };
    return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
      const ze_result_t result = advise_memory(driver, address_of(pointer), in_driver);
      if (result != ZE_RESULT_SUCCESS || block.source != Source::slab) return result;
      mark_extras(driver, block);
      driver.extras.set_atomic_access(block, flags);
      return result;
    });
  });
}

ze_result_t get_atomic_access(Context context, ze_device_handle_t device, const void* pointer,
                              std::size_t size, std::uint32_t* flags) {
  return run_hook([&] {
    Driver& driver = layer().drivers.of(context);
    const auto in_driver = [&] { return next_of<get_atomic_access>(context, device, pointer, size, flags); };
    return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
      if (block.source != Source::slab || flags == nullptr) return in_driver();
      // The slab has a neighbour's attribute, if any. Intel's driver refuses where none was set.
      const auto own = driver.extras.atomic_access(block);
      if (!own)
        return driver.slabs.find(block.extent.base)->pool.get()->is_open() ? in_driver()
                                                                           : ZE_RESULT_ERROR_INVALID_ARGUMENT;
      *flags = *own;
      return ZE_RESULT_SUCCESS;
    });
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(Mem) {
  using Table = ze_mem_dditable_t;
  static const bool is_fast = [] {
    fast_threshold = layer().settings.pool_threshold;
    return layer().is_pooling && layer().threads.allows_fast_path() && !layer().watches_every_call();
  }();
  table.hook(ZEMEM_ENTRY(Table, pfnAllocShared), is_fast ? alloc_shared_quickly : alloc_shared,
             next::alloc_shared);
  table.hook(ZEMEM_ENTRY(Table, pfnAllocDevice), is_fast ? alloc_device_quickly : alloc_device,
             next::alloc_device);
  table.hook(ZEMEM_ENTRY(Table, pfnAllocHost), is_fast ? alloc_host_quickly : alloc_host, next::alloc_host);
  table.hook(ZEMEM_ENTRY(Table, pfnFree), is_fast ? free_quickly : free_plainly, next::free);
  table.hook(ZEMEM_ENTRY(Table, pfnFreeExt, 3), free_with_policy, next::free_with_policy);
  table.hook(ZEMEM_ENTRY(Table, pfnGetAddressRange), address_range, next::address_range);
  table.hook<properties>(ZEMEM_ENTRY(Table, pfnGetAllocProperties));
  table.hook<ipc_handle>(ZEMEM_ENTRY(Table, pfnGetIpcHandle));
  table.hook<close_ipc_handle>(ZEMEM_ENTRY(Table, pfnCloseIpcHandle));
  table.hook<ipc_handle_with_properties>(Entry<newer::GetIpcHandleWithProperties>{12, 15});
}

ZEMEM_HOOK_TABLE(MemExp) {
  table.hook<set_atomic_access>(Entry<newer::SetAtomicAccess>{2, 7});
  table.hook<get_atomic_access>(Entry<newer::GetAtomicAccess>{3, 7});
}

}  // namespace zemem
