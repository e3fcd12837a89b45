#include "sycl_binding.hpp"

#include <cstdint>
#include <cstdlib>
#include <span>

#include "loaded_libraries.hpp"
#include "slot.hpp"

namespace zemem::dispatch {
namespace {

// What the calls from one segment of code would have reached without the preload. That depends on the caller:
// Python opens its modules privately, and two of them may bring two versions of libsycl.
struct Binding {
  const SyclFunction* wanted;
  std::uintptr_t code;
  std::size_t code_size;
  std::uint64_t unloads;  // it holds until the next dlclose
  SyclOriginal original;
};

// Each thread has its own, so that a call takes no lock.
struct RecentBindings {
  std::array<Binding, 8> bindings;
  std::size_t added;
};
thread_local RecentBindings recent __attribute__((tls_model("initial-exec")));

bool bind_in(void* scope, Binding& binding) {
  SyclOriginal& found = binding.original;
  found = {symbol<void()>(scope, binding.wanted->name),
           symbol<SyclBackend(const void*)>(scope, binding.wanted->backend_name)};
  if (found.function == nullptr || found.get_backend == nullptr) dlerror();
  return found.function != nullptr;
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

Binding bind(const SyclFunction& wanted, std::uintptr_t caller) {
  Binding binding{
      .wanted = &wanted, .code = caller, .code_size = 1, .unloads = zememPreloadFacts.unloads_ended};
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
  // SYCL, so that the return address is in its caller's library.
  if (bind_in(RTLD_NEXT, binding) || bind_in_library(callers_path, binding) ||
      bind_in_library(sycls_path, binding))
    return binding;
  tell("zemem: the program calls SYCL, and has no libsycl\n");
  std::abort();
}

}  // namespace

SyclOriginal find_sycl_original(const SyclFunction& wanted, const void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  const Binding* binding = std::ranges::find_if(recent.bindings, [&](const Binding& one) {
    return one.wanted == &wanted && address - one.code < one.code_size &&
           one.unloads == zememPreloadFacts.unloads_begun;
  });
  if (binding == recent.bindings.end())
    binding = &(recent.bindings[recent.added++ % recent.bindings.size()] = bind(wanted, address));
  return binding->original;
}

}  // namespace zemem::dispatch
