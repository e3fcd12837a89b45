// The timeline, in the Chrome trace format. Nothing is buffered, and the file is whole after every event.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diagnostics/log.hpp"
#include "diagnostics/output_file.hpp"
#include "format/snapshot.hpp"

namespace zemem {

class Timeline {
 public:
  // After this many calls have their own event, only counters and findings are added.
  static constexpr std::uint64_t most_calls = 200'000;

  Timeline(const Settings& settings, Log& log);

  bool is_on() const { return is_on_; }
  void add_call(std::string_view function, Range block, snapshot::DeviceIndex device,
                const snapshot::Totals& totals);
  // A call that began at `start`, in seconds since the layer did, and has just returned.
  void add_duration(std::string_view function, double start, double seconds);
  void add_counters(snapshot::DeviceIndex device, const snapshot::Totals& totals);
  void add_finding(std::string_view title, std::string_view message);
  void restart_in_child();

 private:
  void append(std::string_view events);

  const bool is_on_;
  Log& log_;
  Lock lock_{LockRank::timeline};
  OutputFile file_;
  Bytes end_of_events_ = 0;
  std::uint64_t calls_ = 0;
  std::uint64_t durations_ = 0;
  double last_counter_seconds_ = 0;
  bool has_failed_ = false;
};

}  // namespace zemem
