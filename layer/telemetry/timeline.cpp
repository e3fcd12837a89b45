#include "telemetry/timeline.hpp"

#include <unistd.h>

#include <cerrno>

#include "format/json_text.hpp"
#include "settings/environment.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr std::string_view closing = "\n]\n";
constexpr double counter_period = 0.01;

std::string event(std::string_view name, std::string_view phase, std::string_view arguments,
                  double seconds = seconds_since_start()) {
  return fmt::format(",\n{{\"name\":\"{}\",{},\"ts\":{:.3f},\"pid\":{},\"tid\":{},\"args\":{{{}}}}}", name,
                     phase, seconds * 1e6, getpid(), gettid(), arguments);
}

std::string counters(snapshot::DeviceIndex device, const snapshot::Totals& totals) {
  const std::string memory = device ? fmt::format("device {}", *device) : "host";
  return event(memory + " bytes", R"("ph":"C")",
               fmt::format(R"("requested":{},"held":{})", totals.usage.requested, totals.usage.held)) +
         event(memory + " allocations", R"("ph":"C")",
               fmt::format(R"("driver":{})", totals.live_driver_allocations));
}

}  // namespace

Timeline::Timeline(const Settings& settings, Log& log)
    : is_on_(!settings.timeline.empty()), log_(log), file_(absolute_pattern(settings.timeline)) {
  if (!is_on_) return;
  append("");
  file_.open_shortcut();
}

void Timeline::append(std::string_view events) {
  if (has_failed_) return;
  try {
    if (!file_.is_claimed()) {
      const std::string opening =
          fmt::format("[\n{{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":{},\"args\":{{\"name\":{}}}}}",
                      getpid(), to_json_string(program_invocation_short_name));
      file_.replace(opening + std::string(closing));
      end_of_events_ = opening.size();
      if (file_.was_diverted())
        log_.write(LogLevel::warn, "another process has the timeline's path; this one writes {}",
                   printable(file_.path()));
    }
    try {
      file_.write_at(end_of_events_, fmt::format("{}{}", events, closing));
    } catch (const std::runtime_error&) {
      file_.truncate(end_of_events_ + closing.size());
      file_.write_at(end_of_events_, closing);
      throw;
    }
    end_of_events_ += events.size();
  } catch (const std::runtime_error& error) {
    has_failed_ = true;
    log_.write(LogLevel::error, "cannot write the timeline {}: {}", printable(file_.path()), error.what());
  }
}

void Timeline::add_call(std::string_view function, Range block, snapshot::DeviceIndex device,
                        const snapshot::Totals& totals) {
  const LockGuard guard(lock_);
  if (++calls_ <= most_calls) {
    const auto arguments = fmt::format(R"("address":"{:#x}","bytes":{})", block.base, block.size);
    append(event(function, R"("cat":"allocation","ph":"i","s":"t")", arguments) + counters(device, totals));
  } else if (seconds_since_start() - last_counter_seconds_ >= counter_period) {
    last_counter_seconds_ = seconds_since_start();
    append(counters(device, totals));
  }
}

void Timeline::add_duration(std::string_view function, double start, double seconds) {
  if (!is_on_) return;
  const LockGuard guard(lock_);
  if (++durations_ <= most_calls)
    append(
        event(function, fmt::format(R"("cat":"slow call","ph":"X","dur":{:.3f})", seconds * 1e6), "", start));
}

void Timeline::add_counters(snapshot::DeviceIndex device, const snapshot::Totals& totals) {
  const LockGuard guard(lock_);
  if (calls_ != 0) append(counters(device, totals));
}

void Timeline::add_finding(std::string_view title, std::string_view message) {
  if (!is_on_) return;
  const LockGuard guard(lock_);
  append(event(title, R"("cat":"finding","ph":"i","s":"p")", "\"message\":" + to_json_string(message)));
}

void Timeline::restart_in_child() {
  file_.forget();
  calls_ = durations_ = 0;
}

}  // namespace zemem
