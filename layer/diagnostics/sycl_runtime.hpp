// What SYCL does between the program and Level Zero: it keeps a pool of its own, and makes allocations of its
// own to learn the page size.
#pragma once

#include <atomic>

#include "diagnostics/log.hpp"
#include "diagnostics/symbolizer.hpp"

namespace zemem {

// Whether the process has SYCL's libraries, as it has at the latest when SYCL starts Level Zero.
bool is_sycl_loaded();

class SyclRuntime {
 public:
  SyclRuntime(const Settings& settings, Log& log, StackDepot& stacks, Symbolizer& symbols)
      : settings_(settings), log_(log), stacks_(stacks), symbols_(symbols) {}

  // SYCL may be loaded at any time, but makes a context before it allocates. If its pool is on, this says
  // once what cannot be seen.
  void on_new_context();
  bool has_pool() const { return has_pool_; }
  // Whether SYCL would have kept a freed device or host block of this size in its own pool, had zemem not
  // switched that pool off. Not for shared memory, which SYCL does not pool.
  bool own_pool_would_keep(Bytes size, bool is_host_memory) const {
    return is_pool_replaced_.load(std::memory_order_relaxed) && size <= (is_host_memory ? 2 * MiB : 4 * MiB);
  }
  // Whether the allocation that this thread is making is one of SYCL's own.
  bool count_if_probe(Bytes size);
  std::uint64_t probe_count() const { return probes_; }
  // Whether it was SYCL that freed a block, as it does with a buffer's once no kernel needs it.
  bool has_freed_by_itself(StackId freed_at);
  // Whether a free came through sycl::free.
  bool is_programs_free(StackId at);
  bool is_sycls_call(StackId at) { return is_programs_free(at); }
  // Whether a live block is a slab of SYCL's pool. zemem cannot know if any of the program's memory is in it.
  bool is_pool_slab(Bytes size, StackId allocated_at);

 private:
  const Settings& settings_;
  Log& log_;
  StackDepot& stacks_;
  Symbolizer& symbols_;
  std::atomic<bool> is_present_{false};
  std::atomic<bool> has_pool_{false};
  std::atomic<bool> is_pool_replaced_{false};
  std::atomic<std::uint64_t> probes_{0};
};

}  // namespace zemem
