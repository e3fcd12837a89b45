// SYCL refuses a second free of a block by itself, and throws without any call of Level Zero. So the preload
// defines the two sycl::free that libsycl exports, and lets the layers look at each pointer before SYCL does.
#include "sycl_free.hpp"

#include "original_function.hpp"

// sycl::free(void*, const OWNER&, const sycl::detail::code_location&), and OWNER::get_backend().
#define ZEMEM_SYCL_FREE(owner) "_ZN4sycl3_V14freeEPvRKNS0_" owner "ERKNS0_6detail13code_locationE"
#define ZEMEM_SYCL_BACKEND(owner) "_ZNK4sycl3_V1" owner "11get_backendEv"

namespace zemem::dispatch {
namespace {

enum class SyclBackend : char { level_zero = 2 };
using Free = void(void* pointer, const void* owner, const void* place);
using GetBackend = SyclBackend(const void* owner);

constexpr Interposed with_context{ZEMEM_SYCL_FREE("7context"), {ZEMEM_SYCL_BACKEND("7context")}};
constexpr Interposed with_queue{ZEMEM_SYCL_FREE("5queue"), {ZEMEM_SYCL_BACKEND("5queue")}};

Free* check_and_find_original(const Interposed& overload, void* pointer, const void* owner,
                              const void* caller) {
  const OriginalFunction original = find_original(overload, caller);
  auto* get_backend = original.helper<GetBackend>(0);
  // Memory of another back end is unknown to the layers, and rightly so.
  if (pointer != nullptr && get_backend != nullptr && get_backend(owner) == SyclBackend::level_zero)
    tell_of_sycl_free(pointer);
  return original.as<Free>();
}

}  // namespace

ZEMEM_EXPORT void zememFreeInContext(void* pointer, const void* context,
                                     const void* place) __asm__(ZEMEM_SYCL_FREE("7context"));
ZEMEM_EXPORT void zememFreeInQueue(void* pointer, const void* queue,
                                   const void* place) __asm__(ZEMEM_SYCL_FREE("5queue"));

void zememFreeInContext(void* pointer, const void* context, const void* place) {
  check_and_find_original(with_context, pointer, context, __builtin_return_address(0))(pointer, context,
                                                                                       place);
}

void zememFreeInQueue(void* pointer, const void* queue, const void* place) {
  check_and_find_original(with_queue, pointer, queue, __builtin_return_address(0))(pointer, queue, place);
}

}  // namespace zemem::dispatch
