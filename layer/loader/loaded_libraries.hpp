// Searches the files that the process has loaded, without allocating or reading symbol tables.
#pragma once

#include <link.h>

#include <cstring>

#include "../frameworks/framework.hpp"

namespace zemem::dispatch {

// Whether test(const dl_phdr_info&) holds for one of them.
template <typename Test>
bool any_loaded(Test test) {
  const auto call = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    return static_cast<int>((*static_cast<Test*>(data))(*library));
  };
  return dl_iterate_phdr(call, &test) != 0;
}

// An address in the framework's main library, or null if that is not loaded.
inline const void* address_in(const Framework& framework) {
  const void* address = nullptr;
  any_loaded([&](const dl_phdr_info& library) {
    const char* slash = std::strrchr(library.dlpi_name, '/');
    const std::string_view name = slash == nullptr ? library.dlpi_name : slash + 1;
    if (name.starts_with(*framework.libraries.begin())) address = library.dlpi_phdr;
    return address != nullptr;
  });
  return address;
}

inline bool is_loaded(const Framework& framework) { return address_in(framework) != nullptr; }

}  // namespace zemem::dispatch
