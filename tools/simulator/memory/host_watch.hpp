// Makes the host fault on its first access to bytes that a command has written, until it has waited.
//
// A page is hidden only if the command has written all of the block's bytes on it. Any access to such a page
// is a mistake, so no correct program can notice, not even in a system call. Copies and fills open their own
// ranges, and a kernel borrows the blocks that its arguments point into and those that it faults on.
//
// It has a lock of its own, because the handler of a fault uses it. That lock comes after the simulator's.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "simulator/memory/protection.hpp"

namespace zemem::sim {

class HostWatch {
 public:
  explicit HostWatch(Protection& protection) : protection_(protection) {}

  // `block` is all the pages of a guarded block, and `written` some of them. The calls are counted, and may
  // come in any order.
  void watch(Range block, Range written) { count(block, written, +1); }
  void unwatch(Range block, Range written) { count(block, written, -1); }
  // Comes after the pages have been taken out of use.
  void forget(Range pages);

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
  struct Block {
    Range pages;
    std::map<std::pair<Address, Bytes>, std::int64_t>
        written;  // by commands that the host has not waited for
    bool is_armed = false;
    bool is_hidden = false;
  };

  void count(Range pages, Range written, std::int64_t change);
  // These need the lock.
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
  bool is_stopped_ = false;
};

}  // namespace zemem::sim
