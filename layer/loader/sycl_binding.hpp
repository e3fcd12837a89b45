// Finds the functions of libsycl that the preload stands in for.
#pragma once

// OWNER::get_backend()
#define ZEMEM_SYCL_BACKEND(owner) "_ZNK4sycl3_V1" owner "11get_backendEv"

namespace zemem::dispatch {

enum class SyclBackend : char { level_zero = 2 };

// The symbols of a function, and of get_backend for the queue, context or device that it takes.
struct SyclFunction {
  const char* name;
  const char* backend_name;
};

struct SyclOriginal {
  void (*function)();
  SyclBackend (*get_backend)(const void* owner);

  bool is_on_level_zero(const void* owner) const {
    return get_backend != nullptr && get_backend(owner) == SyclBackend::level_zero;
  }
};

// `wanted` must last as long as the process. It ends the process if there is no such function.
SyclOriginal find_sycl_original(const SyclFunction& wanted, const void* caller);

}  // namespace zemem::dispatch
