#include "diagnostics/sycl_runtime.hpp"

#include "format/block_purpose.hpp"
#include "frameworks/table.hpp"

namespace zemem {

bool is_sycl_loaded() { return is_any_library_loaded({*frameworks::sycl.libraries.begin()}); }

// SYCL loads all its back ends before it starts one, and may unload them at exit.
SyclRuntime::SyclRuntime(RuntimeBlocks& runtimes, Symbolizer& symbols)
    : runtimes_(runtimes),
      symbols_(symbols),
      has_only_level_zero_(is_sycl_loaded() &&
                           std::ranges::none_of(frameworks::sycl.other_back_ends,
                                                [](auto name) { return is_any_library_loaded({name}); })) {}

SyclRuntime::CallFacts SyclRuntime::facts_of(StackId stack) {
  if (!runtimes_.is_present() || stack == StackId::none) return {};
  {
    const LockGuard guard(lock_);
    if (const auto known = facts_.find(stack); known != facts_.end()) return known->second;
  }
  const Framework& sycl = frameworks::sycl;
  const snapshot::Stack frames = symbols_.resolve(stack);
  const std::vector<FrameOwner> owners = owners_of(frames);
  const CallFacts facts{.is_sycls = !owners.empty() && owners.front().belongs_to(sycl),
                        .frees_buffer = has_call(frames, owners, sycl, sycl.buffer_free_calls),
                        .is_users_free = has_call(frames, owners, sycl, sycl.users_free_calls)};
  const LockGuard guard(lock_);
  return facts_[stack] = facts;
}

}  // namespace zemem
