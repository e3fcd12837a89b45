// How hooks get into the loader's tables.
#pragma once

#include <cstring>

#include "provider/next.hpp"
#include "runtime/call_boundary.hpp"

#define ZEMEM_EXPORT extern "C" __attribute__((visibility("default")))

// Defines the getter that the dispatcher calls for a table. Its body has `table`, a HookTable.
#define ZEMEM_HOOK_TABLE(Name)                                                                   \
  static void hook_##Name##_table(const HookTable& table);                                       \
  ZEMEM_EXPORT ze_result_t zememGet##Name(ze_api_version_t version,                              \
                                          void* entries) __asm__("zeGet" #Name "ProcAddrTable"); \
  ze_result_t zememGet##Name(ze_api_version_t version, void* entries) {                          \
    if (entries != nullptr && start_runtime()) hook_##Name##_table({version, entries});          \
    return ZE_RESULT_SUCCESS;                                                                    \
  }                                                                                              \
  static void hook_##Name##_table(const HookTable& table)

namespace zemem {

// At exit, so that every allocation comes to the exit gate, which the first step has no time to look at.
void stop_first_step_of_allocations();

// What a hook passes its call on to, where the layer has no other use for that function.
template <auto Hook>
inline NextFunction<decltype(Hook)> next_of;

// A place in a table. A table is only as long as its version says.
template <typename Function>
struct Entry {
  std::size_t position;
  unsigned since_minor = 0;
};

// An entry that the build's headers have.
#define ZEMEM_ENTRY(Type, member, ...) \
  Entry<decltype(Type::member)> { offsetof(Type, member) / sizeof(void*), __VA_ARGS__ }

// The loader hands a table over many times, with versions that go up and down.
class HookTable {
 public:
  HookTable(ze_api_version_t version, void* entries)
      : version_(version), entries_(static_cast<std::byte*>(entries)) {}

  // Notes the next function, and leaves the table as it is.
  template <typename Function>
  void keep(Entry<Function> entry, NextFunction<Function>& next) const {
    if (const Function present = read(entry)) next.set(present);
  }

  // A function that the driver lacks stays absent, unless `always`.
  template <typename Function>
  void hook(Entry<Function> entry, std::type_identity_t<Function> own, NextFunction<Function>& next,
            bool always = false) const {
    const Function present = read(entry);
    if (!has(entry) || present == own || (present == nullptr && !always)) return;
    next.set(present);
    std::memcpy(entries_ + entry.position * sizeof own, &own, sizeof own);
  }

  template <auto Hook>
  void hook(Entry<decltype(Hook)> entry) const {
    hook(entry, Hook, next_of<Hook>);
  }

 private:
  template <typename Function>
  bool has(Entry<Function> entry) const {
    return ZE_MAJOR_VERSION(version_) == 1 &&
           static_cast<unsigned>(ZE_MINOR_VERSION(version_)) >= entry.since_minor;
  }

  template <typename Function>
  Function read(Entry<Function> entry) const {
    Function present = nullptr;
    if (has(entry)) std::memcpy(&present, entries_ + entry.position * sizeof present, sizeof present);
    return present;
  }

  ze_api_version_t version_;
  std::byte* entries_;
};

}  // namespace zemem
