// How hooks get into the loader's tables.
#pragma once

#include <algorithm>
#include <cstring>

#include "provider/next.hpp"
#include "runtime/call_boundary.hpp"

#define ZEMEM_EXPORT extern "C" __attribute__((visibility("default")))

// Defines the getter that the dispatcher calls for a table. Its body has `table`, a HookTable.
#define ZEMEM_HOOK_TABLE(Name) ZEMEM_HOOK_TABLE_OF(ze, Name)
#define ZEMEM_HOOK_TABLE_OF(api, Name)                                                                   \
  static void hook_##api##Name##_table(const HookTable& table);                                          \
  ZEMEM_EXPORT ze_result_t zememGet##api##Name(ze_api_version_t version,                                 \
                                               void* entries) __asm__(#api "Get" #Name "ProcAddrTable"); \
  ze_result_t zememGet##api##Name(ze_api_version_t version, void* entries) {                             \
    if (entries != nullptr && start_runtime()) hook_##api##Name##_table({version, entries});             \
    return ZE_RESULT_SUCCESS;                                                                            \
  }                                                                                                      \
  static void hook_##api##Name##_table(const HookTable& table)

namespace zemem {

// The next layer's function for a hook, if the layer calls that function nowhere else.
template <auto Hook>
inline NextFunction<decltype(Hook)> next_of;

// An entry that the build's headers have.
#define ZEMEM_ENTRY(Type, member, ...) \
  Entry<decltype(Type::member)> { offsetof(Type, member) / sizeof(void*), __VA_ARGS__ }

// A function's name as a template argument, for hooks that differ in nothing else.
template <std::size_t Size>
struct FunctionName {
  constexpr FunctionName(const char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(literal, Size, text.begin());
  }
  constexpr std::string_view view() const { return {text.data(), Size - 1}; }

  std::array<char, Size> text{};
};

template <FunctionName Name, typename... Parameters>
inline NextFunction<ze_result_t (*)(Parameters...)> next_named;

// Whether a call that has run out of memory can be made again.
enum class Repeat : std::uint8_t { never, safe };

// For a hook that is too hot for run_hook, or that waits in the driver. It does extra work only if the call
// fails, and calls facts() for the CallFacts then.
template <typename Facts>
ze_result_t explained(ze_result_t result, Facts facts) {
  if (!DriverCalls::is_failure(result)) [[likely]]
    return result;
  run_hook([&] {
    runtime().calls.explain(facts(), result, Attempts::one);
    return result;
  });
  return result;
}

// The loader hands a table over many times, with versions that go up and down.
class HookTable {
 public:
  HookTable(ze_api_version_t version, void* entries)
      : version_(version), entries_(static_cast<std::byte*>(entries)) {}

  // Remembers the next layer's function, and leaves the table as it is.
  template <typename Function>
  void keep(Entry<Function> entry, NextFunction<Function>& next) const {
    if (const Function present = read(entry)) next.set(present);
  }

  // A function that the driver lacks stays absent, unless `always`.
  template <typename Function>
  void hook(Entry<Function> entry, std::type_identity_t<Function> own, NextFunction<Function>& next,
            bool always = false) const {
    const Function present = read(entry);
    if (!entry.is_in(version_) || present == own || (present == nullptr && !always)) return;
    next.set(present);
    std::memcpy(entries_ + entry.position * sizeof own, &own, sizeof own);
  }

  template <auto Hook>
  void hook(Entry<decltype(Hook)> entry) const {
    hook(entry, Hook, next_of<Hook>);
  }

  // For a call that the layer only passes on, and explains if it fails.
  template <FunctionName Name, Repeat How, typename... Parameters>
  void watch(Entry<ze_result_t (*)(Parameters...)> entry) const {
    const auto own = [](Parameters... arguments) {
      const auto in_driver = [&] { return next_named<Name, Parameters...>(arguments...); };
      const CallFacts facts{Name.view(), device_among(arguments...)};
      if constexpr (How == Repeat::never) {
        return explained(in_driver(), [&] { return facts; });
      } else {
        return run_hook([&] { return runtime().calls.make_with_retry(facts, in_driver); });
      }
    };
    hook(entry, own, next_named<Name, Parameters...>);
  }

 private:
  static ze_device_handle_t device_among() { return nullptr; }
  template <typename First, typename... Rest>
  static ze_device_handle_t device_among([[maybe_unused]] First first, [[maybe_unused]] Rest... rest) {
    if constexpr (std::is_same_v<First, ze_device_handle_t>) {
      return first;
    } else {
      return device_among(rest...);
    }
  }

  template <typename Function>
  Function read(Entry<Function> entry) const {
    Function present = nullptr;
    if (entry.is_in(version_))
      std::memcpy(&present, entries_ + entry.position * sizeof present, sizeof present);
    return present;
  }

  ze_api_version_t version_;
  std::byte* entries_;
};

}  // namespace zemem
