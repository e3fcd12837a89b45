#include "original_function.hpp"

#include <cstdint>
#include <cstdlib>
#include <span>

#include "loaded_libraries.hpp"

namespace zemem::dispatch {
namespace {

// The function that calls from one segment of code resolve to.
struct Binding {
  const Interposed* interposed;
  std::uintptr_t code;
  std::size_t code_size;
  std::uint64_t unloads;  // the binding is valid until the next dlclose
  OriginalFunction original;
};

struct RecentBindings {
  std::array<Binding, 8> bindings;
  std::size_t added;
};
thread_local RecentBindings recent __attribute__((tls_model("initial-exec")));

void* look_up(void* scope, const char* name) {
  void* found = name == nullptr ? nullptr : dlsym(scope, name);
  if (name != nullptr && found == nullptr) dlerror();
  return found;
}

bool bind_in(void* scope, Binding& binding) {
  void* function = look_up(scope, binding.interposed->name);
  Dl_info own{};
  Dl_info found{};
  if (function == nullptr || (dladdr(&zememPreloadFacts, &own) != 0 && dladdr(function, &found) != 0 &&
                              own.dli_fbase == found.dli_fbase))
    return false;
  binding.original.function = function;
  for (std::size_t index = 0; index < most_helpers; ++index)
    binding.original.helpers[index] = look_up(scope, binding.interposed->helpers[index]);
  return true;
}

// Searches that library and those that it depends on.
bool bind_in_library(const char* path, Binding& binding) {
  void* library = path == nullptr || *path == '\0' ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const bool is_bound = bind_in(library, binding);
  // This uses the C library's dlclose, since the preload's would count the call as an unload.
  symbol<int(void*)>(RTLD_NEXT, "dlclose")(library);
  return is_bound;
}

// dlopen must not be called while the list of libraries is locked, so this looks for one library at a time.
bool bind_in_any_library(Binding& binding) {
  for (std::size_t wanted = 0;; ++wanted) {
    const char* path = nullptr;
    std::size_t position = 0;
    const bool exists = any_loaded([&](const dl_phdr_info& library) {
      path = library.dlpi_name;
      return position++ == wanted;
    });
    if (!exists || bind_in_library(path, binding)) return exists;
  }
}

Binding bind(const Interposed& interposed, std::uintptr_t caller) {
  Binding binding{
      .interposed = &interposed, .code = caller, .code_size = 1, .unloads = zememPreloadFacts.unloads_ended};
  const char* callers_path = nullptr;
  any_loaded([&](const dl_phdr_info& library) {
    for (const ElfW(Phdr) & segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      const std::uintptr_t start = library.dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || caller - start >= segment.p_memsz) continue;
      callers_path = library.dlpi_name;
      binding.code = start;
      binding.code_size = segment.p_memsz;
    }
    return callers_path != nullptr;
  });
  // The first two searches follow the dynamic linker's own order. The third handles a tail call to the
  // interposed function, where the return address is in the library of the caller's caller.
  if (bind_in(RTLD_NEXT, binding) || bind_in_library(callers_path, binding) || bind_in_any_library(binding))
    return binding;
  tell("zemem: the program calls %s, which none of its libraries has\n", interposed.name);
  std::abort();
}

}  // namespace

OriginalFunction find_original(const Interposed& interposed, const void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  const Binding* binding = std::ranges::find_if(recent.bindings, [&](const Binding& one) {
    return one.interposed == &interposed && address - one.code < one.code_size &&
           one.unloads == zememPreloadFacts.unloads_begun;
  });
  if (binding == recent.bindings.end())
    binding = &(recent.bindings[recent.added++ % recent.bindings.size()] = bind(interposed, address));
  return binding->original;
}

}  // namespace zemem::dispatch
