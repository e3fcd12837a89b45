// The runs of commands that the host has not waited for, and the conflicts among them. Two runs are paired
// when the later one is submitted, and so by the program's order alone. A pair is judged once the bytes of
// both are known, which for a kernel is when it has run. The caller provides the lock.
#pragma once

#include <deque>

#include "sanitizer/byte_uses.hpp"

namespace zemem {

class OpenRuns {
 public:
  // What the caller is to do once it has let go of the lock.
  struct Consequences {
    std::vector<Conflict> conflicts;
    std::vector<Range> to_watch, to_unwatch;  // for the host's accesses
  };
  struct KernelBytes {
    std::string name;
    std::vector<ByteUse> uses;  // sorted
    std::vector<guards::SignalBlock> signal_blocks;
  };

  // `is_watched` says that the host's accesses to what the command writes are to be caught.
  void add(const std::shared_ptr<const Command>& command, OrderPoint point, const Clock& before,
           bool is_watched);
  // Just before a kernel runs. Gives whether all its bytes are needed, and not only a sample.
  bool start(guards::StartingLaunch launch);
  void complete(guards::LaunchTag tag, KernelBytes bytes);
  // The host has touched these bytes of the block, or freed it.
  void add_host_use(Address block, const Party& host, ByteUse use);
  bool is_used(Address block) const { return users_.contains(block); }
  void forget_block(Range block);
  // If the wait is only assumed, the host's memory may have changed since the real one, and is not compared.
  void close(const Clock& awaited, bool is_assumed);

  Consequences take_consequences() { return std::exchange(consequences_, {}); }

 private:
  struct Run;
  using RunRef = std::shared_ptr<Run>;
  struct Run {
    OrderPoint point;
    Party party;
    bool is_complete = true;
    std::vector<ByteUse> uses;
    std::vector<guards::SignalBlock> signal_blocks;
    std::vector<Address> blocks;
    bool is_watched = false;
    std::vector<Range> watched;
    guards::LaunchTag tag = 0;
    std::vector<RunRef> peers;  // until it is complete: those that are not ordered with it
  };
  // A copy's ordinary host memory.
  struct HostRange {
    RunRef run;
    ByteUse use;
    std::optional<std::uint64_t> checksum;
  };

  void pair(const RunRef& earlier, const RunRef& later);
  void judge(const Run& one, const Run& other);
  void add_host_range(const RunRef& run, ByteUse use);
  void watch_writes(Run& run);
  void end_watch(Run& run);
  void end_watches_before(OrderPoint point);
  void retire(Run& run);

  std::array<std::deque<RunRef>, chain_count> chains_;
  std::unordered_map<Address, std::vector<RunRef>> users_;  // by block; 0 is all other memory
  std::map<guards::LaunchTag, std::deque<RunRef>> incomplete_;
  std::vector<RunRef> watched_;
  std::deque<HostRange> host_ranges_;
  Clock forgotten_writers_;
  bool has_forgotten_writers_ = false;
  Consequences consequences_;
};

}  // namespace zemem
