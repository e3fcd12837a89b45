#include "diagnostics/sycl_runtime.hpp"

#include <algorithm>
#include <cstdlib>

#include "format/user_frame.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// Unified Runtime's defaults.
constexpr Bytes smallest_slab = 64 * KiB;
constexpr Bytes largest_slab = 4 * MiB;

const char* first_set(std::initializer_list<const char*> variables) {
  const auto* set =
      std::ranges::find_if(variables, [](const char* name) { return std::getenv(name) != nullptr; });
  return set == variables.end() ? nullptr : *set;
}

bool is_below_sycl(const snapshot::Frame& frame) {
  const auto runtime = runtime_of(frame);
  return runtime == RuntimeLibrary::umf || runtime == RuntimeLibrary::unified_runtime;
}

// Unified Runtime has each function twice, the second time in a namespace, and either may end in a jump.
bool has_call_of(const snapshot::Stack& stack, std::initializer_list<std::string_view> functions) {
  return std::ranges::any_of(stack, [&](const snapshot::Frame& frame) {
    return std::ranges::any_of(functions, [&](auto function) { return frame.function.ends_with(function); });
  });
}

}  // namespace

bool is_sycl_loaded() {
  return is_any_library_loaded({"libsycl.so", "libsycl-", "libur_adapter_level_zero", "libpi_level_zero"});
}

void SyclRuntime::on_new_context() {
  if (is_present_ || !is_sycl_loaded()) return;
  // The preload sets the first of these for --sycl-pool=replace. Any value counts, 0 too.
  has_pool_ =
      first_set({"UR_L0_DISABLE_USM_ALLOCATOR", "SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR"}) == nullptr;
  const char* pool_switch = std::getenv("UR_L0_DISABLE_USM_ALLOCATOR");
  is_pool_replaced_ = pool_switch != nullptr && std::string_view(pool_switch) == "zemem";
  if (is_present_.exchange(true) || !has_pool_) return;
  if (settings_.sycl_pool == SyclPoolMode::keep || settings_.check == CheckMode::off) return;
  const char* configuration = first_set({"UR_L0_USM_ALLOCATOR", "SYCL_PI_LEVEL_ZERO_USM_ALLOCATOR"});
  log_.write(LogLevel::warn, "SYCL's own pool hides leaks, overruns and bad frees of blocks up to 4 MiB; {}",
             configuration == nullptr
                 ? "--sycl-pool=replace shows them"
                 : fmt::format("--sycl-pool=replace without {} shows them", configuration));
}

// Each of UMF's providers allocates one byte when it is made, or when it is first asked for its page size.
bool SyclRuntime::count_if_probe(Bytes size) {
  if (size != 1 || !is_present_) return false;
  const bool is_probe =
      has_call_of(symbols_.resolve(stacks_.capture()),
                  {"umfMemoryProviderCreate", "umfMemoryProviderGetMinPageSize", "urContextCreate"});
  probes_ += is_probe ? 1 : 0;
  return is_probe;
}

bool SyclRuntime::has_freed_by_itself(StackId freed_at) {
  return is_present_ && has_call_of(symbols_.resolve(freed_at), {"urMemRelease"});
}

bool SyclRuntime::is_programs_free(StackId at) {
  return is_present_ && has_call_of(symbols_.resolve(at), {"urUSMFree"});
}

bool SyclRuntime::is_pool_slab(Bytes size, StackId allocated_at) {
  if (!has_pool_ || size < smallest_slab) return false;
  if (allocated_at == StackId::none) return size <= largest_slab;
  snapshot::Stack frames = symbols_.resolve(allocated_at);
  std::erase_if(frames, std::not_fn(is_below_sycl));
  // The pool gets a slab for one of its buckets, and passes a block that is too large straight on.
  const auto is_buckets = [](const snapshot::Frame& frame) {
    return lowercase(frame.function).find("bucket") != std::string::npos;
  };
  const auto is_nameless = [](const snapshot::Frame& frame) { return frame.function.empty(); };
  return std::ranges::any_of(frames, is_buckets) ||
         (size <= largest_slab && std::ranges::any_of(frames, is_nameless));
}

}  // namespace zemem
