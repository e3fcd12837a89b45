// Makes the host fault on its first access to a block that a command may write, until it has waited.
//
// Such a block's pages are hidden. Copies and fills open their own ranges, and a kernel borrows the blocks
// that its arguments point into and those that it faults on.
//
// Hiding costs time for each page in use. The first few commands from each place in the program always get
// it, so that a short program's verdict is certain. The others share a fixed part of the time.
//
// It has a lock of its own, because the handler of a fault uses it. That lock comes after the simulator's.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "simulator/memory/protection.hpp"

namespace zemem::sim {

class HostWatch {
 public:
  explicit HostWatch(Protection& protection) : protection_(protection) {}

  // These take all the pages of a guarded block. The first two are counted, and may come in any order.
  void watch(Range pages, std::uint32_t site);
  void unwatch(Range pages);
  // Comes after the pages have been taken out of use.
  void forget(Range pages);

  // Whether the host's next access to the block of one of these addresses is to be reported.
  bool is_any_armed(std::span<const Address> addresses);

  // Both get the same words, which stay in place in between.
  void kernel_starts(std::span<const Address> argument_words);
  void kernel_ends(std::span<const Address> argument_words);

  enum class Verdict : std::uint8_t { unrelated, try_again, host_touch };
  // Opens the block, if its watch has caused the fault. While a kernel runs, a fault is the host's only if
  // that is sure.
  Verdict on_fault(Address address, bool is_surely_host);

  // A forked child has no watches.
  void stop_in_child();

 private:
  using Clock = std::chrono::steady_clock;

  struct Block {
    Range pages;
    std::int64_t commands = 0;  // that the host has not waited for
    bool is_armed = false;
    bool is_hidden = false;
    std::uint32_t free_hidings = 0;  // which need no time to be left
    std::map<std::uint32_t, std::uint64_t> commands_by_site;
  };

  // These need the lock.
  Block& block_of(Range pages);
  Block* find(Address address);
  bool is_borrowed(const Block& block) const;
  void update(Block& block);
  void update_blocks_at(std::span<const Address> addresses);

  Protection& protection_;
  std::mutex lock_;
  std::map<Address, Block> blocks_;
  std::vector<std::span<const Address>> running_kernels_;  // their argument words
  std::vector<Address> kernel_faults_;                     // since no kernel was running
  std::uint64_t openings_ = 0;
  Clock::time_point paid_until_;  // when the switches so far will have had no more than their share
  bool is_stopped_ = false;
};

}  // namespace zemem::sim
