// The Mem and MemExp tables. An allocation or free tries up to four steps: the thread's cache of slots, its
// cache of large blocks, its arena or the shared cache of large blocks, and the general path. Each is a
// function of its own, so that an earlier step does not pay for saving the registers of a later one.
#include "hooks/hook_table.hpp"
#include "runtime/process_life.hpp"
#include "runtime/steady_calls.hpp"

namespace zemem {
namespace {

using newer::Context;
using DeviceDesc = ze_device_mem_alloc_desc_t;
using HostDesc = ze_host_mem_alloc_desc_t;

// The general path.

ze_result_t allocate(const Request& request, void** pointer) {
  watch_exit();
  return run_hook(
      [&] { return runtime().drivers.of(request.context).allocations.allocate(request, pointer); });
}

[[gnu::noinline]] ze_result_t alloc_device(Context context, const DeviceDesc* desc, std::size_t size,
                                           std::size_t alignment, ze_device_handle_t device, void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_device(context, desc, size, alignment, device, pointer);
  return allocate({{Kind::device}, context, device, desc, nullptr, size, alignment}, pointer);
}

[[gnu::noinline]] ze_result_t alloc_shared(Context context, const DeviceDesc* desc, const HostDesc* host_desc,
                                           std::size_t size, std::size_t alignment, ze_device_handle_t device,
                                           void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_shared(context, desc, host_desc, size, alignment, device, pointer);
  return allocate({{Kind::shared}, context, device, desc, host_desc, size, alignment}, pointer);
}

[[gnu::noinline]] ze_result_t alloc_host(Context context, const HostDesc* desc, std::size_t size,
                                         std::size_t alignment, void** pointer) {
  if (context == nullptr || pointer == nullptr)
    return next::alloc_host(context, desc, size, alignment, pointer);
  return allocate({{Kind::host}, context, nullptr, nullptr, desc, size, alignment}, pointer);
}

ze_result_t free_memory(const FreeCall& call) {
  return run_hook([&] { return runtime().drivers.of(call.context).allocations.free(call); });
}

[[gnu::noinline]] ze_result_t free_plainly(Context context, void* pointer) {
  return context == nullptr ? next::free(context, pointer)
                            : free_memory({"zeMemFree", context, address_of(pointer)});
}

ze_result_t free_with_policy(Context context, const ze_memory_free_ext_desc_t* desc, void* pointer) {
  if (context == nullptr) return next::free_with_policy(context, desc, pointer);
  if (desc == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  return free_memory(
      {"zeMemFreeExt", context, address_of(pointer), static_cast<FreePolicy>(desc->freePolicy)});
}

// The fast paths. Flags that cannot be pooled need no test here: no cache has them in its key.

bool is_small(std::size_t size, std::size_t alignment) {
  return size - 1 < fast_threshold.get() && (alignment & ((alignment - 1) | ~(2 * unit_size - 1))) == 0;
}

template <typename Desc>
bool is_bare(const Desc* desc) {
  return desc != nullptr && desc->pNext == nullptr;
}

[[gnu::always_inline]] inline bool try_thread_large_cache(const PoolKey& key, std::size_t size,
                                                          std::size_t alignment, void** pointer) {
  return try_reuse_quickly(key, size, alignment, size <= fast_threshold.get(), pointer);
}

bool try_third_step(const PoolKey& key, std::size_t size, std::size_t alignment, void** pointer) {
  return (is_small(size, alignment) && try_refill(runtime().drivers, key, size, pointer)) ||
         try_reuse(runtime().drivers, key, size, alignment, pointer);
}

[[gnu::noinline]] ze_result_t alloc_device_third(Context context, const DeviceDesc* desc, std::size_t size,
                                                 std::size_t alignment, ze_device_handle_t device,
                                                 void** pointer) {
  if (try_third_step(PoolKey::of(Kind::device, context, device, desc, nullptr), size, alignment, pointer))
    return ZE_RESULT_SUCCESS;
  return alloc_device(context, desc, size, alignment, device, pointer);
}

[[gnu::noinline]] ze_result_t alloc_device_second(Context context, const DeviceDesc* desc, std::size_t size,
                                                  std::size_t alignment, ze_device_handle_t device,
                                                  void** pointer) {
  if (pointer == nullptr || !is_bare(desc))
    return alloc_device(context, desc, size, alignment, device, pointer);
  if (try_thread_large_cache(PoolKey::of(Kind::device, context, device, desc, nullptr), size, alignment,
                             pointer))
    return ZE_RESULT_SUCCESS;
  return alloc_device_third(context, desc, size, alignment, device, pointer);
}

ze_result_t alloc_device_quickly(Context context, const DeviceDesc* desc, std::size_t size,
                                 std::size_t alignment, ze_device_handle_t device, void** pointer) {
  if (is_small(size, alignment) && pointer != nullptr && is_bare(desc) &&
      try_allocate_quickly(PoolKey::of(Kind::device, context, device, desc, nullptr), size, pointer))
      [[likely]]
    return ZE_RESULT_SUCCESS;
  return alloc_device_second(context, desc, size, alignment, device, pointer);
}

ze_result_t alloc_shared_quickly(Context context, const DeviceDesc* desc, const HostDesc* host_desc,
                                 std::size_t size, std::size_t alignment, ze_device_handle_t device,
                                 void** pointer) {
  if (pointer != nullptr && is_bare(desc) && is_bare(host_desc)) {
    const PoolKey key = PoolKey::of(Kind::shared, context, device, desc, host_desc);
    if ((is_small(size, alignment) && try_allocate_quickly(key, size, pointer)) ||
        try_thread_large_cache(key, size, alignment, pointer) ||
        try_third_step(key, size, alignment, pointer))
      return ZE_RESULT_SUCCESS;
  }
  return alloc_shared(context, desc, host_desc, size, alignment, device, pointer);
}

[[gnu::noinline]] ze_result_t alloc_host_second(Context context, const HostDesc* desc, std::size_t size,
                                                std::size_t alignment, void** pointer) {
  if (pointer != nullptr && is_bare(desc)) {
    const PoolKey key = PoolKey::of(Kind::host, context, nullptr, nullptr, desc);
    if (try_thread_large_cache(key, size, alignment, pointer) ||
        try_third_step(key, size, alignment, pointer))
      return ZE_RESULT_SUCCESS;
  }
  return alloc_host(context, desc, size, alignment, pointer);
}

ze_result_t alloc_host_quickly(Context context, const HostDesc* desc, std::size_t size, std::size_t alignment,
                               void** pointer) {
  if (is_small(size, alignment) && pointer != nullptr && is_bare(desc) &&
      try_allocate_quickly(PoolKey::of(Kind::host, context, nullptr, nullptr, desc), size, pointer))
      [[likely]]
    return ZE_RESULT_SUCCESS;
  return alloc_host_second(context, desc, size, alignment, pointer);
}

[[gnu::noinline]] ze_result_t free_third(Context context, void* pointer) {
  return try_cache(runtime().drivers, context, address_of(pointer), FreePolicy::plain)
             ? ZE_RESULT_SUCCESS
             : free_plainly(context, pointer);
}

[[gnu::noinline]] ze_result_t free_second(Context context, void* pointer) {
  return try_cache_quickly(context, address_of(pointer), FreePolicy::plain) ? ZE_RESULT_SUCCESS
                                                                            : free_third(context, pointer);
}

ze_result_t free_quickly(Context context, void* pointer) {
  return free_quickly_or(context, address_of(pointer), FreePolicy::plain,
                         [=] { return free_second(context, pointer); });
}

[[gnu::noinline]] ze_result_t free_with_policy_second(Context context, const ze_memory_free_ext_desc_t* desc,
                                                      void* pointer) {
  const auto policy = static_cast<FreePolicy>(desc->freePolicy);
  return try_cache_quickly(context, address_of(pointer), policy) ||
                 try_cache(runtime().drivers, context, address_of(pointer), policy)
             ? ZE_RESULT_SUCCESS
             : free_with_policy(context, desc, pointer);
}

// SYCL's second adapter frees everything this way.
ze_result_t free_with_policy_quickly(Context context, const ze_memory_free_ext_desc_t* desc, void* pointer) {
  const auto policy = desc != nullptr ? static_cast<FreePolicy>(desc->freePolicy) : FreePolicy::plain;
  if (desc == nullptr || !runtime().has_policy(policy)) return free_with_policy(context, desc, pointer);
  return free_quickly_or(context, address_of(pointer), policy,
                         [=] { return free_with_policy_second(context, desc, pointer); });
}

// The calls about a block. call(BlockCalls&) makes one.

template <typename Call>
ze_result_t about_block(Context context, Call call) {
  return run_hook([&] { return call(runtime().drivers.of(context).block_calls); });
}

ze_result_t address_range(Context context, const void* pointer, void** base, std::size_t* size) {
  const auto in_driver = [&](const void* about) { return next::address_range(context, about, base, size); };
  return about_block(context, [&](BlockCalls& calls) {
    return calls.address_range(address_of(pointer), base, size, in_driver);
  });
}

ze_result_t properties(Context context, const void* pointer, ze_memory_allocation_properties_t* answer,
                       ze_device_handle_t* device) {
  const auto in_driver = [&](const void* about) {
    return next_of<properties>(context, about, answer, device);
  };
  return about_block(
      context, [&](BlockCalls& calls) { return calls.properties(address_of(pointer), answer, in_driver); });
}

ze_result_t ipc_handle(Context context, const void* pointer, ze_ipc_mem_handle_t* handle) {
  const auto in_driver = [&](const void* about) { return next::ipc_handle(context, about, handle); };
  return about_block(context, [&](BlockCalls& calls) {
    return runtime().calls.make_with_retry({"zeMemGetIpcHandle"}, [&] {
      return calls.ipc_handle("zeMemGetIpcHandle", address_of(pointer), handle, in_driver);
    });
  });
}

ze_result_t ipc_handle_with_properties(Context context, const void* pointer, void* chain,
                                       ze_ipc_mem_handle_t* handle) {
  const auto in_driver = [&](const void* about) {
    return next_of<ipc_handle_with_properties>(context, about, chain, handle);
  };
  return about_block(context, [&](BlockCalls& calls) {
    return runtime().calls.make_with_retry({"zeMemGetIpcHandleWithProperties"}, [&] {
      return calls.ipc_handle("zeMemGetIpcHandleWithProperties", address_of(pointer), handle, in_driver);
    });
  });
}

ze_result_t file_of_ipc_handle(Context context, ze_ipc_mem_handle_t handle, std::uint64_t* file) {
  const auto in_driver = [&] { return next_of<file_of_ipc_handle>(context, handle, file); };
  return about_block(context, [&](BlockCalls& calls) { return calls.file_of_ipc_handle(handle, in_driver); });
}

ze_result_t image_pitch(Context context, ze_device_handle_t device, std::size_t width, std::size_t height,
                        unsigned pixel_size, std::size_t* pitch) {
  return about_block(context, [&](BlockCalls& calls) {
    calls.expect_images_over_memory();
    return next_of<image_pitch>(context, device, width, height, pixel_size, pitch);
  });
}

ze_result_t close_ipc_handle(Context context, const void* pointer) {
  const auto in_driver = [&] { return next::close_ipc_handle(context, pointer); };
  return run_hook([&] {
    Driver& driver = runtime().drivers.of(context);
    return driver.block_calls.close_ipc_handle(context, address_of(pointer), [&] {
      return driver.handle_memory.free("zeMemCloseIpcHandle", {Kind::ipc, pointer}, in_driver);
    });
  });
}

ze_result_t open_ipc_handle(Context context, ze_device_handle_t device, ze_ipc_mem_handle_t handle,
                            ze_ipc_memory_flags_t flags, void** pointer) {
  const auto in_driver = [&] { return next::open_ipc_handle(context, device, handle, flags, pointer); };
  if (context == nullptr || pointer == nullptr) return in_driver();
  watch_exit();
  note_peer_memory();
  return run_hook([&] {
    return runtime().drivers.of(context).handle_memory.open_ipc("zeMemOpenIpcHandle", context, device,
                                                                pointer, in_driver);
  });
}

ze_result_t set_atomic_access(Context context, ze_device_handle_t device, const void* pointer,
                              std::size_t size, std::uint32_t flags) {
  const auto in_driver = [&] { return next_of<set_atomic_access>(context, device, pointer, size, flags); };
  return about_block(context, [&](BlockCalls& calls) {
    return calls.set_atomic_access(address_of(pointer), flags, in_driver);
  });
}

ze_result_t get_atomic_access(Context context, ze_device_handle_t device, const void* pointer,
                              std::size_t size, std::uint32_t* flags) {
  const auto in_driver = [&] { return next_of<get_atomic_access>(context, device, pointer, size, flags); };
  return about_block(context, [&](BlockCalls& calls) {
    return calls.get_atomic_access(address_of(pointer), flags, in_driver);
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(Mem) {
  using Table = ze_mem_dditable_t;
  // Once: the loader asks for the table again while other threads allocate.
  static const bool is_fast = [] {
    fast_threshold.set(runtime().settings.pool_threshold);
    return runtime().allows_fast_paths();
  }();
  table.hook(ZEMEM_ENTRY(Table, pfnAllocShared), is_fast ? alloc_shared_quickly : alloc_shared,
             next::alloc_shared);
  table.hook(ZEMEM_ENTRY(Table, pfnAllocDevice), is_fast ? alloc_device_quickly : alloc_device,
             next::alloc_device);
  table.hook(ZEMEM_ENTRY(Table, pfnAllocHost), is_fast ? alloc_host_quickly : alloc_host, next::alloc_host);
  table.hook(ZEMEM_ENTRY(Table, pfnFree), is_fast ? free_quickly : free_plainly, next::free);
  table.hook(ZEMEM_ENTRY(Table, pfnFreeExt, 3), is_fast ? free_with_policy_quickly : free_with_policy,
             next::free_with_policy);
  table.hook(ZEMEM_ENTRY(Table, pfnGetAddressRange), address_range, next::address_range);
  table.hook<properties>(ZEMEM_ENTRY(Table, pfnGetAllocProperties));
  table.hook(ZEMEM_ENTRY(Table, pfnGetIpcHandle), ipc_handle, next::ipc_handle);
  table.hook(ZEMEM_ENTRY(Table, pfnOpenIpcHandle), open_ipc_handle, next::open_ipc_handle);
  table.hook(ZEMEM_ENTRY(Table, pfnCloseIpcHandle), close_ipc_handle, next::close_ipc_handle);
  table.keep(newer_entry::zeMemPutIpcHandle, next::put_ipc_handle);
  table.hook<image_pitch>(newer_entry::zeMemGetPitchFor2dImage);
  table.hook<ipc_handle_with_properties>(newer_entry::zeMemGetIpcHandleWithProperties);
}

ZEMEM_HOOK_TABLE(MemExp) {
  table.hook<file_of_ipc_handle>(newer_entry::zeMemGetFileDescriptorFromIpcHandleExp);
  table.hook<set_atomic_access>(newer_entry::zeMemSetAtomicAccessAttributeExp);
  table.hook<get_atomic_access>(newer_entry::zeMemGetAtomicAccessAttributeExp);
}

}  // namespace zemem
