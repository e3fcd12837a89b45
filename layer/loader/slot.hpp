// What the preload and the dispatcher share. Both use libc alone: they are loaded into every process.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "../support/preload_facts.hpp"
#include "../support/tensor_news.hpp"

#define ZEMEM_EXPORT extern "C" __attribute__((visibility("default")))

namespace zemem::dispatch {

// The loader opens this name when this switch is 1. The dispatcher has it as its SONAME.
inline constexpr const char* slot_name = "libze_validation_layer.so.1";
inline constexpr const char* slot_switch = "ZE_ENABLE_VALIDATION_LAYER";
// Present when the preload, not the user, set the switch. Holds count_checker_switches() of that moment.
inline constexpr const char* claim_variable = "ZEMEM_SLOT_CLAIMED";

using Path = std::array<char, PATH_MAX>;

// The dispatcher's entry points for the preload, exported as zememSlot.
struct SlotControl {
  void (*on_engage)();  // set by the preload; called when a loader first calls the dispatcher
  void (*wind_down)();
  void (*finish)(int status);
  void (*on_sycl_free)(const void* pointer);
  void (*on_tensors)(const TensorNews* news);
};

// Not getenv: bash defines its own, which does not work before its main.
inline const char* variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

inline bool is_on(std::string_view name) {
  const char* value = variable(name);
  return value != nullptr && std::strcmp(value, "1") == 0;
}

// Intel's validation layer does nothing without one of these. A child that inherited our switch cannot
// see the user set it again, but it can see one more of these.
inline int count_checker_switches() {
  int count = 0;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    count += static_cast<int>(text == "ZE_ENABLE_PARAMETER_VALIDATION=1" ||
                              text == "ZE_ENABLE_HANDLE_LIFETIME=1" ||
                              text == "ZE_ENABLE_THREADING_VALIDATION=1" ||
                              (text.starts_with("ZEL_ENABLE_") && text.ends_with("_CHECKER=1")));
  }
  return count;
}

// Like printf, to stderr.
__attribute__((format(printf, 1, 2))) inline void tell(const char* format, ...) {
  std::array<char, 2 * sizeof(Path)> text{};
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(text.data(), text.size(), format, values);
  va_end(values);
  write_to_stderr(text.data());
}

// The path of a file in the folder of the library that holds this address.
inline Path beside(const void* address, const char* file) {
  Dl_info info{};
  const char* library = dladdr(address, &info) != 0 ? info.dli_fname : "";
  const char* slash = std::strrchr(library, '/');
  const int folder = slash == nullptr ? 0 : static_cast<int>(slash - library) + 1;
  Path path{};
  // The "./" keeps this apart from the name under which the dispatcher may be answering.
  std::snprintf(path.data(), path.size(), "%.*s./%s", folder, library, file);
  return path;
}

template <typename Function>
Function* symbol(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// Null removes it. This is the C library's own setenv, for the reason given at variable().
inline void set_variable(const char* name, const char* value) {
  if (value == nullptr) {
    symbol<int(const char*)>(RTLD_NEXT, "unsetenv")(name);
  } else {
    symbol<int(const char*, const char*, int)>(RTLD_NEXT, "setenv")(name, value, 1);
  }
}

}  // namespace zemem::dispatch
