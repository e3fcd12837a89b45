// Which of SYCL's back ends a queue, context or device belongs to.
#pragma once

#include "original_function.hpp"

// OWNER::get_backend()
#define ZEMEM_SYCL_BACKEND(owner) "_ZNK4sycl3_V1" owner "11get_backendEv"

namespace zemem::dispatch {

enum class SyclBackend : char { level_zero = 2 };

// The original's first helper must be the owner's get_backend.
inline bool is_on_level_zero(const OriginalFunction& original, const void* owner) {
  auto* get_backend = original.helper<SyclBackend(const void*)>(0);
  return get_backend != nullptr && get_backend(owner) == SyclBackend::level_zero;
}

}  // namespace zemem::dispatch
