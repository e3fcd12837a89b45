// SYCL refuses a second free of a block by itself, and throws without any call of Level Zero. So the preload
// defines the two sycl::free that libsycl exports, and lets the layers look at each pointer before SYCL does.
#include "sycl_free.hpp"

#include <cstdint>
#include <cstdlib>
#include <span>

#include "loaded_libraries.hpp"

// sycl::free(void*, const OWNER&, const sycl::detail::code_location&), and OWNER::get_backend().
#define ZEMEM_SYCL_FREE(owner) "_ZN4sycl3_V14freeEPvRKNS0_" owner "ERKNS0_6detail13code_locationE"
#define ZEMEM_SYCL_BACKEND(owner) "_ZNK4sycl3_V1" owner "11get_backendEv"

namespace zemem::dispatch {
namespace {

enum class SyclBackend : char { level_zero = 2 };
using Free = void(void* pointer, const void* owner, const void* place);
using GetBackend = SyclBackend(const void* owner);

struct Overload {
  const char* free_name;
  const char* backend_name;
};
constexpr Overload with_context{ZEMEM_SYCL_FREE("7context"), ZEMEM_SYCL_BACKEND("7context")};
constexpr Overload with_queue{ZEMEM_SYCL_FREE("5queue"), ZEMEM_SYCL_BACKEND("5queue")};

// What the calls from one segment of code would have reached without the preload. That depends on the caller:
// Python opens its modules privately, and two of them may bring two versions of libsycl.
struct Binding {
  const Overload* overload;
  std::uintptr_t code;
  std::size_t code_size;
  std::uint64_t unloads;  // it holds until the next dlclose
  Free* free;
  GetBackend* get_backend;
};

// Each thread has its own, so that a free takes no lock.
struct RecentBindings {
  std::array<Binding, 8> bindings;
  std::size_t added;
};
thread_local RecentBindings recent __attribute__((tls_model("initial-exec")));

bool bind_in(void* scope, Binding& binding) {
  binding.free = symbol<Free>(scope, binding.overload->free_name);
  binding.get_backend = symbol<GetBackend>(scope, binding.overload->backend_name);
  if (binding.free == nullptr || binding.get_backend == nullptr) dlerror();
  return binding.free != nullptr;
}

// Searches that library and those that it depends on.
bool bind_in_library(const char* path, Binding& binding) {
  void* library = path == nullptr || *path == '\0' ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const bool is_bound = bind_in(library, binding);
  // The C library's own, since the preload's would count this as an unload.
  symbol<int(void*)>(RTLD_NEXT, "dlclose")(library);
  return is_bound;
}

Binding bind(const Overload& overload, std::uintptr_t caller) {
  Binding binding{
      .overload = &overload, .code = caller, .code_size = 1, .unloads = zememPreloadFacts.unloads_ended};
  const char* callers_path = nullptr;
  const char* sycls_path = nullptr;
  any_loaded([&](const dl_phdr_info& library) {
    if (sycls_path == nullptr && std::strstr(library.dlpi_name, "/libsycl.so") != nullptr)
      sycls_path = library.dlpi_name;
    for (const ElfW(Phdr) & segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      const std::uintptr_t start = library.dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || caller - start >= segment.p_memsz) continue;
      callers_path = library.dlpi_name;
      binding.code = start;
      binding.code_size = segment.p_memsz;
    }
    return false;
  });
  // The first two are the dynamic linker's own order. The last is for a function that ends with a jump to
  // sycl::free, so that the return address is in its caller's library.
  if (bind_in(RTLD_NEXT, binding) || bind_in_library(callers_path, binding) ||
      bind_in_library(sycls_path, binding))
    return binding;
  tell("zemem: the program calls sycl::free, and has no libsycl\n");
  std::abort();
}

Free* check_and_find_original(const Overload& overload, void* pointer, const void* owner,
                              const void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  const Binding* binding = std::ranges::find_if(recent.bindings, [&](const Binding& one) {
    return one.overload == &overload && address - one.code < one.code_size &&
           one.unloads == zememPreloadFacts.unloads_begun;
  });
  if (binding == recent.bindings.end())
    binding = &(recent.bindings[recent.added++ % recent.bindings.size()] = bind(overload, address));
  // Memory of another back end is unknown to the layers, and rightly so.
  if (pointer != nullptr && binding->get_backend != nullptr &&
      binding->get_backend(owner) == SyclBackend::level_zero) {
    tell_of_sycl_free(pointer);
  }
  return binding->free;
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
