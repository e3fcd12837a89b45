// The objects behind queue and list handles.
#pragma once

#include <optional>

#include "simulator/state.hpp"

namespace zemem::sim {

inline constexpr std::uint32_t copy_only_ordinal = 1;

class Queue {
 public:
  Queue(ze_device_handle_t device, const ze_command_queue_desc_t& desc);

  ze_result_t submit(std::span<const Command> commands);
  // DEVICE_LOST, once, after a fault.
  ze_result_t synchronize(std::uint64_t nanoseconds);
  bool is_waited_for() const { return progress_->waiting_threads != 0; }

  std::uint32_t ordinal;
  std::uint32_t index;

 private:
  std::shared_ptr<Stream> stream_;
  std::shared_ptr<Progress> progress_;
  bool synchronous_;
};

// The last three parameters of most zeCommandListAppend functions.
struct Events {
  ze_event_handle_t signal = nullptr;
  std::uint32_t wait_count = 0;
  ze_event_handle_t* waits = nullptr;
};

struct List {
  std::vector<Command> commands;
  std::optional<Queue> immediate;
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  std::uint32_t ordinal = 0;
  bool is_in_order = false;  // as the program asked; all lists run in order here
  bool is_capturing = false;

  ze_result_t append(Command command, Events events) { return append_all({&command, 1}, events); }
  // The first command waits for the events, and the last one signals.
  ze_result_t append_all(std::span<Command> batch, Events events);
  bool can_signal(const Event& event) const;
};

// The first byte of a box of rows.
inline Rows rows_at(const void* base, Bytes x, Bytes y, Bytes z, Bytes pitch, Bytes slice_pitch) {
  return {address_of(base) + x + y * pitch + z * slice_pitch, pitch, slice_pitch};
}

}  // namespace zemem::sim
