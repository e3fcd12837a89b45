// SYCL refuses a second free of a block by itself, and throws without any call of Level Zero. So the preload
// passes on urUSMFree, which is behind sycl::free, and tells the layers of that refusal.
#include "sycl_free.hpp"

#include <cstdint>

namespace zemem::dispatch {
namespace {

using Free = int(void* context, void* pointer);
// Of Unified Runtime's ur_result_t.
constexpr int invalid_memory_object = 11;
constexpr int unknown_error = 0x7ffffffe;

Free* find_in(const char* library) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  Free* function = symbol<Free>(handle, "urUSMFree");
  dlclose(handle);
  return function;
}

// RTLD_NEXT finds nothing where SYCL came with a library that was opened privately, as Python's are.
Free* find_original(const void* caller) {
  if (Free* next = symbol<Free>(RTLD_NEXT, "urUSMFree")) return next;
  dlerror();
  Dl_info info{};
  Free* of_caller = dladdr(caller, &info) != 0 ? find_in(info.dli_fname) : nullptr;
  Dl_info found{};
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(of_caller), &found);
  dladdr(&invalid_memory_object, &own);
  return of_caller != nullptr && found.dli_fbase != own.dli_fbase ? of_caller : find_in("libur_loader.so.0");
}

std::atomic<Free*> original{nullptr};
std::atomic<std::uint64_t> unloads_when_found{0};

}  // namespace

ZEMEM_EXPORT int urUSMFree(void* context, void* pointer) {
  Free* function = unloads_when_found == zememPreloadFacts.unloads_begun ? original.load() : nullptr;
  if (function == nullptr) {
    original = function = find_original(__builtin_return_address(0));
    unloads_when_found = zememPreloadFacts.unloads_ended.load();
  }
  const int result = function == nullptr ? unknown_error : function(context, pointer);
  if (result == invalid_memory_object) tell_of_refused_free(pointer);
  return result;
}

}  // namespace zemem::dispatch
