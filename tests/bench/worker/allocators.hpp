// The contenders, each behind the same two inline calls. Every result is checked.
#pragma once

#include <dlfcn.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_level_zero.h>

#include <concepts>
#include <cstdio>
#include <cstdlib>

#include "common/gpu.hpp"

namespace zemem::bench {

using samples::Gpu;

template <typename Type>
concept Allocator = requires(const Type& allocator, void* block) {
  { allocator.allocate(Bytes{}) } -> std::same_as<void*>;
  allocator.free(block);
};

[[noreturn, gnu::cold, gnu::noinline]] inline void give_up(const char* what) {
  std::fprintf(stderr, "zemem_bench_worker: %s\n", what);
  std::_Exit(1);
}

enum class Memory : std::uint8_t { device, host, shared };

// The bare driver, or zemem in front of it: the calls are the same.
template <Memory memory>
class LevelZero {
 public:
  explicit LevelZero(const Gpu& gpu) : LevelZero(gpu, gpu.device) {}
  LevelZero(const Gpu& gpu, ze_device_handle_t device) : context_(gpu.context), device_(device) {}

  void* allocate(Bytes size) const {
    void* block;
    if (call_allocate(size, &block) != ZE_RESULT_SUCCESS) give_up("zeMemAlloc failed");
    return block;
  }
  void free(void* block) const {
    if (zeMemFree(context_, block) != ZE_RESULT_SUCCESS) give_up("zeMemFree failed");
  }

 private:
  ze_result_t call_allocate(Bytes size, void** block) const {
    static constexpr ze_device_mem_alloc_desc_t device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    static constexpr ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    if constexpr (memory == Memory::device)
      return zeMemAllocDevice(context_, &device, size, 0, device_, block);
    if constexpr (memory == Memory::host) return zeMemAllocHost(context_, &host, size, 0, block);
    return zeMemAllocShared(context_, &device, &host, size, 0, device_, block);
  }

  ze_context_handle_t context_;
  ze_device_handle_t device_;
};

// UMF's disjoint pool of device memory, with Unified Runtime's settings but for the slab size.
class Umf {
 public:
  Umf(const Gpu& gpu, Bytes slab) {
    umf_level_zero_memory_provider_params_handle_t source = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    must(umfLevelZeroMemoryProviderParamsCreate(&source));
    must(umfLevelZeroMemoryProviderParamsSetContext(source, gpu.context));
    must(umfLevelZeroMemoryProviderParamsSetDevice(source, gpu.device));
    must(umfLevelZeroMemoryProviderParamsSetMemoryType(source, UMF_MEMORY_TYPE_DEVICE));
    must(umfMemoryProviderCreate(umfLevelZeroMemoryProviderOps(), source, &provider));
    must(umfLevelZeroMemoryProviderParamsDestroy(source));

    umf_disjoint_pool_params_handle_t settings = nullptr;
    must(umfDisjointPoolParamsCreate(&settings));
    must(umfDisjointPoolParamsSetMinBucketSize(settings, 512));
    must(umfDisjointPoolParamsSetMaxPoolableSize(settings, 4 * MiB));
    must(umfDisjointPoolParamsSetCapacity(settings, 4));
    must(umfDisjointPoolParamsSetSlabMinSize(settings, slab));
    must(umfPoolCreate(umfDisjointPoolOps(), provider, settings, UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool_));
    must(umfDisjointPoolParamsDestroy(settings));
  }
  ~Umf() { umfPoolDestroy(pool_); }
  Umf(const Umf&) = delete;
  Umf& operator=(const Umf&) = delete;

  void* allocate(Bytes size) const {
    void* block = umfPoolMalloc(pool_, size);
    if (block == nullptr) give_up("umfPoolMalloc failed");
    return block;
  }
  // umfFree looks the pointer up, as a layer must.
  void free(void* block) const { must(umfFree(block)); }

 private:
  static void must(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) give_up("a call of UMF failed");
  }

  umf_memory_pool_handle_t pool_ = nullptr;
};

// Opened, not linked: linking would make it every other contender's malloc.
class Mimalloc {
 public:
  Mimalloc() {
    void* library = dlopen(MIMALLOC_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) give_up(dlerror());
    malloc_ = reinterpret_cast<decltype(malloc_)>(dlsym(library, "mi_malloc"));
    free_ = reinterpret_cast<decltype(free_)>(dlsym(library, "mi_free"));
  }

  void* allocate(Bytes size) const {
    void* block = malloc_(size);
    if (block == nullptr) give_up("mi_malloc failed");
    return block;
  }
  void free(void* block) const { free_(block); }

 private:
  void* (*malloc_)(std::size_t) = nullptr;
  void (*free_)(void*) = nullptr;
};

}  // namespace zemem::bench
