// Each call, in the trace log and the timeline. Nothing here throws.
#pragma once

#include "telemetry/memory_view.hpp"
#include "telemetry/timeline.hpp"

namespace zemem {

class CallTrace {
 public:
  explicit CallTrace(const MemoryView& view);

  // Whether it needs to see every allocation and free, which the fast paths would hide.
  bool is_on() const { return log_.shows(LogLevel::trace) || timeline_.is_on(); }

  void add_call(std::string_view function, Owner owner, Range block, ze_result_t result) {
    if (is_on()) write_call(function, owner, block, result);
  }
  void add_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result) {
    if (log_.shows(LogLevel::trace)) write_append(function, list, result);
  }
  // The last values of every memory's counters.
  void finish();
  void restart_in_child() { timeline_.restart_in_child(); }

 private:
  void write_call(std::string_view function, Owner owner, Range block, ze_result_t result);
  void write_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result);

  const MemoryView& view_;
  Log& log_;
  Timeline timeline_;
};

}  // namespace zemem
