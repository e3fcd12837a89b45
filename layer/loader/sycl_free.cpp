// SYCL refuses a second free of a block by itself, and throws without any call of Level Zero. So the preload
// defines the two sycl::free that libsycl exports, and lets the layers look at each pointer before SYCL does.
#include "sycl_free.hpp"

#include "sycl_backend.hpp"

// sycl::free(void*, const OWNER&, const sycl::detail::code_location&)
#define ZEMEM_SYCL_FREE(owner) "_ZN4sycl3_V14freeEPvRKNS0_" owner "ERKNS0_6detail13code_locationE"

namespace zemem::dispatch {
namespace {

using Free = void(void* pointer, const void* owner, const void* place);

constexpr Interposed with_context{ZEMEM_SYCL_FREE("7context"), {ZEMEM_SYCL_BACKEND("7context")}};
constexpr Interposed with_queue{ZEMEM_SYCL_FREE("5queue"), {ZEMEM_SYCL_BACKEND("5queue")}};

Free* check_and_find_original(const Interposed& overload, void* pointer, const void* owner,
                              const void* caller) {
  const OriginalFunction original = find_original(overload, caller);
  // The layers know nothing of another back end's memory, and would wrongly report its free.
  if (pointer != nullptr && is_on_level_zero(original, owner)) tell_of_sycl_free(pointer);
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
