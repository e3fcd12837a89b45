// The names that a program has given its blocks. Kokkos puts a View's label into a header at the start of the
// block, right after the allocation. The label is read then, since a finding may come when the block is
// freed, or is on a device that the host cannot read.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <thread>

#include "diagnostics/runtime_blocks.hpp"

namespace zemem {

class BlockLabels {
 public:
  explicit BlockLabels(RuntimeBlocks& runtimes) : runtimes_(runtimes) {}

  void on_allocation(Range block, bool is_host_accessible, StackId stack);
  // Call this for each copy, since that is how a header gets into device memory. Does not throw.
  void on_copy(Range to, Address from) {
    if (is_awaiting_.load(std::memory_order_relaxed)) read_awaited_header(Copy{to, from});
  }
  // In host and shared memory the host writes the header directly, before the thread's next call. Does not
  // throw.
  void read_written_headers() {
    if (is_awaiting_.load(std::memory_order_relaxed)) read_awaited_header(std::nullopt);
  }

  // A sentence for a finding, if the blocks of this stack have labels. `block` may be 0 for any of them.
  std::optional<std::string> describe(StackId allocated_at, Address block);

 private:
  static constexpr std::size_t most_other_labels = 4096;

  struct Copy {
    Range to;
    Address from;
  };
  struct Awaited {
    const Framework* writer;
    Address block;
    bool is_host_accessible;
    StackId stack;
  };
  // The labels of one stack. There are several only if the stack allocates in a loop.
  struct Labels {
    const Framework* writer = nullptr;
    std::string first;
    std::map<Address, std::string> others;
    bool is_incomplete = false;
  };

  void read_awaited_header(std::optional<Copy> copy);
  void remember(const Awaited& awaited, std::string label);

  RuntimeBlocks& runtimes_;
  std::atomic<bool> is_awaiting_{false};
  Lock lock_{LockRank::table};
  std::map<std::thread::id, Awaited> awaited_;  // each thread's latest block
  std::map<StackId, Labels> labels_;
  std::size_t other_labels_ = 0;
};

}  // namespace zemem
