// Not every block that reaches Level Zero is one that the program asked for. A runtime also allocates slabs
// for a pool of its own, probes to learn the page size, and blocks that it keeps for itself.
#pragma once

#include <atomic>
#include <set>
#include <unordered_map>

#include "diagnostics/log.hpp"
#include "diagnostics/run_log.hpp"
#include "diagnostics/symbolizer.hpp"

namespace zemem {

struct Framework;

// Whether the process has loaded a runtime whose pool the preload can bypass. A runtime is certainly loaded
// by the time that it starts Level Zero.
bool is_pooling_runtime_loaded();

class RuntimeBlocks {
 public:
  RuntimeBlocks(const Settings& settings, Log& log, RunLog& run_log, StackDepot& stacks, Symbolizer& symbols)
      : settings_(settings), log_(log), run_log_(run_log), stacks_(stacks), symbols_(symbols) {}

  // A runtime may be loaded at any time, but makes a context before it allocates.
  void on_new_context();
  // Says once for each runtime what its pool hides.
  void on_allocation(Bytes size, StackId stack);
  // `remark` is for the verdict of `zemem check`, which merges equal ones. Other runs print `line`, if any.
  void tell_of_blind_spot(std::string_view remark, std::string_view line);

  bool is_present() const { return is_present_.load(std::memory_order_relaxed); }
  // Whether a loaded runtime keeps large blocks of its own, which only their stacks tell from the program's.
  bool needs_large_stacks() const { return needs_large_stacks_.load(std::memory_order_relaxed); }
  // Whether a pool is on that --sycl-pool=replace would have emptied.
  bool has_replaceable_pool();
  // Whether it is the preload that has switched SYCL's pool, and not the user.
  bool is_sycls_pool_replaced() const { return is_sycls_pool_replaced_.load(std::memory_order_relaxed); }

  // Whether the allocation that this thread is making is a runtime's probe.
  bool count_if_probe(Bytes size);
  std::uint64_t probe_count() const { return probes_; }
  // Whether the program itself asked for the block. False for a block that a runtime keeps, and for a slab,
  // as zemem cannot know whether any of the program's memory is in it.
  bool is_programs(Bytes size, StackId allocated_at);
  // The framework that puts a header before the blocks of this stack, or null.
  const Framework* header_writer(StackId allocated_at);

 private:
  struct StackFacts {
    const Framework* slab_owner = nullptr;
    // Its library is stripped, so only the size can identify a slab.
    const Framework* nameless_runtime = nullptr;
    const Framework* header_writer = nullptr;
    bool is_kept_at_any_size = false;
  };

  bool sees_every_stack() const { return settings_.checks.gives_every_block_a_stack; }
  StackFacts facts_of(StackId stack);
  const Framework* pool_of(Bytes size, StackId stack);
  const Framework* pool_behind_this_call();
  void note_pool(const Framework& framework);

  const Settings& settings_;
  Log& log_;
  RunLog& run_log_;
  StackDepot& stacks_;
  Symbolizer& symbols_;
  std::atomic<bool> is_present_{false};
  std::atomic<bool> is_sycls_pool_replaced_{false};
  std::atomic<bool> needs_large_stacks_{false};
  std::atomic<std::uint64_t> probes_{0};

  Lock lock_{LockRank::table};
  std::set<const Framework*> switched_on_;  // the loaded runtimes whose variables leave their pools on
  std::set<const Framework*> noted_;
  std::unordered_map<StackId, StackFacts> facts_;
};

}  // namespace zemem
