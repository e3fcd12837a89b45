// Records each call in the trace log and the timeline. Nothing here throws.
#pragma once

#include "support/clock.hpp"
#include "telemetry/memory_view.hpp"
#include "telemetry/timeline.hpp"

namespace zemem {

class CallTrace {
 public:
  // Lasts as long as a call, and shows its duration if that is a millisecond or more.
  class Timer {
   public:
    Timer(CallTrace& trace, std::string_view function)
        : trace_(trace.is_on() ? &trace : nullptr),
          function_(function),
          start_(trace_ != nullptr ? seconds_since_start() : 0) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() {
      if (trace_ != nullptr) trace_->write_duration(function_, start_);
    }

   private:
    CallTrace* trace_;
    std::string_view function_;
    double start_;
  };

  explicit CallTrace(const MemoryView& view);

  // Whether it needs to see every allocation and free, which the fast paths would hide.
  bool is_on() const { return log_.shows(LogLevel::trace) || timeline_.is_on(); }

  void add_call(std::string_view function, Owner owner, Range block, ze_result_t result) {
    if (is_on()) write_call(function, owner, block, result);
  }
  void add_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result) {
    if (log_.shows(LogLevel::trace)) write_append(function, list, result);
  }
  // Writes the last values of every memory's counters to the timeline.
  void finish();
  void restart_in_child() { timeline_.restart_in_child(); }

 private:
  void write_call(std::string_view function, Owner owner, Range block, ze_result_t result);
  void write_duration(std::string_view function, double start);
  void write_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result);

  const MemoryView& view_;
  Log& log_;
  Timeline timeline_;
};

}  // namespace zemem
