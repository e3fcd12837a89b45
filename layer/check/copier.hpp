// The layer's own fills and reads of memory that the host cannot touch, for one context and device.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "driver/devices.hpp"
#include "support/lock.hpp"

namespace zemem {

enum class Transfer : std::uint8_t {
  done,
  skipped,  // nothing was submitted
  stalled,  // submitted, and it may land at any later time
};

// What a stalled transfer would keep from being used or freed.
enum class Stake : std::uint8_t {
  little,
  much,  // worth a trial copy first, which touches nothing of the program's
};

struct Scan {
  Transfer transfer = Transfer::done;
  std::optional<Address> first_change;
};

// It never waits for long: its queue may be behind work of the program's that waits for the host.
// After a stall it skips everything until that submission is through. Reused, never destroyed.
class Copier {
 public:
  void open(ze_context_handle_t context, const Device& device);
  void close();
  // It keeps what it has from the driver, and is never used again.
  void abandon() { context_ = nullptr; }
  bool serves(ze_context_handle_t context, const Device& device) const {
    return context_ == context && device_ == &device;
  }
  ze_context_handle_t context() const { return context_; }
  bool is_unused() const { return device_ == nullptr; }

  Transfer fill(std::span<const Range> ranges, std::byte value, Stake stake);
  Scan scan(Range range, std::byte expected, Stake stake);
  bool is_settled();
  // Known after the first fill or scan.
  bool copies_do_nothing() const { return state_ == State::copies_do_nothing; }

 private:
  enum class State : std::uint8_t { untried, works, copies_do_nothing };

  bool make_ready();
  bool settle(std::uint64_t nanoseconds);
  Transfer submit(Bytes size);
  bool is_proven(Stake stake);
  Transfer fill_locked(std::span<const Range> ranges, std::byte value);
  Scan scan_locked(Range range, std::byte expected);

  Lock lock_{LockRank::copier};
  ze_context_handle_t context_ = nullptr;
  const Device* device_ = nullptr;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
  std::atomic<State> state_{State::untried};
  bool is_stalled_ = false;
  std::byte pattern_{};
  std::vector<std::byte> staging_;
};

// The first byte that is not `expected`, as an offset.
std::optional<Bytes> first_difference(std::span<const std::byte> bytes, std::byte expected);

}  // namespace zemem
