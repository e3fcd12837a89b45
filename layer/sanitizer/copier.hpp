// The layer's own fills and reads of memory that the host cannot touch, on a queue of its own.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "provider/devices.hpp"
#include "work/work_model.hpp"

namespace zemem {

enum class Transfer : std::uint8_t {
  done,
  skipped,  // nothing was submitted
  stalled,  // submitted, and it may land at any later time
};

// A stalled transfer keeps its block from being reused or freed. For a large block that is costly, so a copy
// that touches nothing of the program's first shows whether the engine is free.
enum class Probe : std::uint8_t { first_time_only, every_time };

struct Scan {
  Transfer transfer = Transfer::done;
  std::optional<Address> first_change;
};

// For one context and device, and one thread at a time. It never waits for long, as its queue may be behind
// work of the program's that waits for the host.
class Copier {
 public:
  Copier(WorkModel& work, ze_context_handle_t context, const Device& device);
  // False if a transfer is still in flight, which then needs the copier's memory for ever.
  bool close();

  // `block` is the base of the block that the ranges are in or around.
  Transfer fill(Address block, std::span<const Range> ranges, std::byte value, Probe probe);
  Scan scan(Address block, Range range, std::byte expected, Probe probe);
  // The latest transfer. Until that has ended, all others are skipped.
  WorkMark latest() const { return latest_; }
  // Known after the first fill or scan.
  bool copies_do_nothing() const { return state_ == State::copies_do_nothing; }

 private:
  enum class State : std::uint8_t { untried, works, copies_do_nothing };

  bool make_ready();
  std::span<std::byte> staging(Bytes size);
  Transfer submit(Address block, Bytes size);
  bool has_ended_within(Timeout timeout);
  bool is_usable(Probe probe);

  WorkModel& work_;
  ze_context_handle_t context_;
  const Device& device_;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
  QueueRef tracked_;
  WorkMark latest_;
  State state_ = State::untried;
  std::byte pattern_{};
  std::vector<std::byte> staging_;
};

// The first byte that is not `expected`, as an offset.
std::optional<Bytes> first_difference(std::span<const std::byte> bytes, std::byte expected);

}  // namespace zemem
