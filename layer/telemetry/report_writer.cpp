#include "telemetry/report_writer.hpp"

#include <unistd.h>

#include <csignal>
#include <ctime>

#include "format/json_text.hpp"
#include "settings/environment.hpp"
#include "support/background_thread.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr Bytes never = ~Bytes{0};
// Writing takes at most about this share of the time, apart from the first findings and each doubling.
constexpr double share_of_time = 0.02;
constexpr unsigned findings_written_at_once = 4;
constexpr int abort_timeout_milliseconds = 5000;

ReportWriter* aborting_writer = nullptr;

}  // namespace

ReportWriter::ReportWriter(const MemoryView& view, SitePeaks& site_peaks)
    : pattern_(absolute_pattern(view.diagnostics.settings.report)),
      log_(view.diagnostics.log),
      statistics_(view.statistics),
      view_(view),
      site_peaks_(site_peaks),
      look_again_at_(is_on() ? 1 : never),
      file_(pattern_) {}

bool ReportWriter::write_to(OutputFile& file, std::string_view reason) {
  try {
    const bool is_first = !file.is_claimed();
    file.replace(to_json_text(take_snapshot(view_, site_peaks_, reason)));
    if (is_first && file.was_diverted()) {
      log_.write(LogLevel::warn, "another process has the report's path; this one writes {}",
                 printable(file.path()));
    }
    return true;
  } catch (const std::exception& error) {
    if (&file != &file_ || !std::exchange(has_complained_, true)) {
      log_.write(LogLevel::error, "cannot write the report {}: {}", printable(file.path()), error.what());
    }
    return false;
  }
}

bool ReportWriter::write(std::string_view reason) {
  const double start = seconds_since_start();
  held_when_written_ = statistics_.held_by_process();
  look_again_at_.set(held_when_written_ + held_when_written_ / 8 + 1);
  fingerprint_when_written_ = memory_fingerprint(view_);
  has_unwritten_finding_ = false;
  is_untouched_child_ = false;
  const bool is_written = write_to(file_, reason);
  written_at_ = seconds_since_start();
  cost_ = written_at_ - start;
  return is_written;
}

bool ReportWriter::is_affordable() const {
  return (seconds_since_start() - written_at_) * share_of_time >= cost_;
}

void ReportWriter::write_if_due(bool has_new_finding) {
  if (!is_on()) return;
  const LockGuard guard(lock_);
  if (is_finished_) return;
  start_watching();
  const Bytes held = statistics_.held_by_process();
  has_unwritten_finding_ |= has_new_finding;
  if (has_new_finding && (findings_written_++ < findings_written_at_once || is_affordable())) {
    write("finding");
  } else if (held >= look_again_at_.get()) {
    look_again_at_.set(held + held / 8 + 1);
    if (held >= 2 * held_when_written_ || is_affordable()) write("growth");
  }
}

bool ReportWriter::write_on_request(const std::string& path) {
  const LockGuard guard(lock_);
  const std::string pattern = absolute_pattern(path);
  if (path.empty() || pattern == pattern_) return write("request");
  // Each open file holds a descriptor, and a program may name a new one at every step.
  constexpr std::size_t most_open_files = 16;
  if (requested_files_.size() == most_open_files && !requested_files_.contains(pattern))
    requested_files_.clear();
  return write_to(requested_files_.try_emplace(pattern, pattern).first->second, "request");
}

void ReportWriter::finish() {
  const LockGuard guard(lock_);
  if (is_on() && !is_untouched_child_) write("exit");
  is_finished_ = true;
}

void ReportWriter::restart_in_child() {
  file_.forget();
  requested_files_.clear();
  held_when_written_ = 0;
  findings_written_ = 0;
  is_untouched_child_ = true;
  if (is_on()) look_again_at_.set(statistics_.held_by_process() + 1);
}

void ReportWriter::start_watching() {
  if (watched_process_ == getpid()) return;
  sem_init(&aborting_, 0, 0);
  const auto body = [](void* writer) -> void* {
    static_cast<ReportWriter*>(writer)->watch();
    return nullptr;
  };
  if (!start_background_thread("zemem report", body, this)) return;
  watched_process_ = getpid();

  struct sigaction action {};
  if (sigaction(SIGABRT, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  aborting_writer = this;
  action.sa_handler = on_abort;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
  sigaction(SIGABRT, &action, nullptr);
}

// Keeps the file current for a program that hangs or is killed, and writes it for one that aborts.
void ReportWriter::watch() {
  while (!is_last_thread()) {
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    ++deadline.tv_sec;
    const bool is_aborting = sem_timedwait(&aborting_, &deadline) == 0;
    const LockGuard guard(lock_);
    if (is_finished_) break;
    if (is_aborting) {
      write("abort");
      is_finished_ = true;
      break;
    }
    if (is_affordable() && (has_unwritten_finding_ || memory_fingerprint(view_) != fingerprint_when_written_))
      write("periodic");
  }
  is_done_watching_ = true;
}

// Writing is not safe in a handler, and the aborting thread may hold locks; so it only waits, for a while.
void ReportWriter::on_abort(int signal) {
  ReportWriter& writer = *aborting_writer;
  if (writer.watched_process_ == getpid() && sem_post(&writer.aborting_) == 0) {
    const timespec millisecond{0, 1'000'000};
    for (int waited = 0; waited < abort_timeout_milliseconds && !writer.is_done_watching_; ++waited)
      nanosleep(&millisecond, nullptr);
  }
  raise(signal);
}

}  // namespace zemem
