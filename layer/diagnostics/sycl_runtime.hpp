// Tells what kind of SYCL call is behind a Level Zero free.
#pragma once

#include <unordered_map>

#include "diagnostics/runtime_blocks.hpp"

namespace zemem {

// Whether SYCL's libraries are loaded. They certainly are by the time that SYCL starts Level Zero.
bool is_sycl_loaded();

// The answers about each stack are cached.
class SyclRuntime {
 public:
  SyclRuntime(RuntimeBlocks& runtimes, Symbolizer& symbols);

  // Whether the process has SYCL with Level Zero as its only back end. If such a process allocates nothing,
  // it cannot have run on another back end, and may only have listed the devices.
  bool has_only_level_zero() const { return has_only_level_zero_; }

  // Whether SYCL would have kept a freed device or host block of this size in its own pool, had zemem not
  // emptied that pool. Not for shared memory, which SYCL does not pool.
  bool own_pool_would_keep(Bytes size, bool is_host_memory) const {
    return runtimes_.is_sycls_pool_replaced() && size <= (is_host_memory ? 2 * MiB : 4 * MiB);
  }
  // Whether the caller of Level Zero is libsycl, Unified Runtime or UMF.
  bool is_sycls_call(StackId at) { return facts_of(at).is_sycls; }
  // Whether SYCL freed the block on its own, as it frees a buffer's memory once no kernel needs it.
  bool has_freed_by_itself(StackId freed_at) { return facts_of(freed_at).frees_buffer; }
  // Whether a free came through sycl::free.
  bool is_programs_free(StackId at) { return facts_of(at).is_users_free; }

 private:
  struct CallFacts {
    bool is_sycls = false;
    bool frees_buffer = false;
    bool is_users_free = false;
  };
  CallFacts facts_of(StackId stack);

  RuntimeBlocks& runtimes_;
  Symbolizer& symbols_;
  const bool has_only_level_zero_;
  Lock lock_{LockRank::table};
  std::unordered_map<StackId, CallFacts> facts_;
};

}  // namespace zemem
