#include "telemetry/report_writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <utility>

#include "format/json_text.hpp"
#include "heap/inside_layer.hpp"
#include "settings/environment.hpp"
#include "support/address_reserve.hpp"
#include "support/background_thread.hpp"
#include "support/best_effort.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"
#include "telemetry/pool_copy.hpp"

namespace zemem {
namespace {

// Writing takes at most about this share of the time, apart from new findings, the first failures and each
// doubling of the held bytes.
constexpr double share_of_time = 0.02;
constexpr std::uint64_t failures_written_whole = 32;
constexpr std::string_view end_of_report = "}\n";
constexpr int signal_timeout_seconds = 5;

ReportWriter* signalled_writer = nullptr;

// Ends the process as the signal would have with no handler.
void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

}  // namespace

ReportWriter::ReportWriter(const MemoryView& view)
    : pattern_(absolute_pattern(view.diagnostics.settings.report)),
      log_(view.diagnostics.log),
      statistics_(view.statistics),
      view_(view),
      look_again_at_(1),
      file_(pattern_) {}

bool ReportWriter::write_to(OutputFile& file, std::string_view reason) {
  const ReserveLoan loan;
  try {
    const bool is_first = !file.is_claimed();
    const std::string text = to_json_text(take_snapshot(view_, reason));
    file.replace(text);
    if (&file == &file_) report_size_ = text.size();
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
  is_untouched_child_ = false;
  report_size_ = appended_size_ = 0;
  const std::uint64_t failures = view_.failures.count();
  const bool is_written = write_to(file_, reason);
  // Only now, so that a thread whose call has failed waits for this write before it returns to the program.
  failures_written_.set(failures);
  written_at_ = seconds_since_start();
  cost_ = written_at_ - start;
  return is_written;
}

bool ReportWriter::is_affordable() const {
  return (seconds_since_start() - written_at_) * share_of_time >= cost_;
}

void ReportWriter::copy_pools_near_peaks() {
  view_.profile.copy_pools_near_peaks(
      [this](snapshot::DeviceIndex device) { return copy_pools(view_, device); });
}

// Any failure may be the one that the program dies of, so each is in the file before its call returns. Where
// a whole report for each would take too long, this writes the failure alone, as the file's last key.
void ReportWriter::append_latest_failure() {
  const std::uint64_t failures = view_.failures.count();
  const std::optional<snapshot::Profile> latest = view_.failures.latest();
  if (latest && latest->failure && report_size_ != 0) {
    const snapshot::Failure& failure = *latest->failure;
    const snapshot::LaterFailure later{
        latest->device, failure.number,  latest->seconds,
        failure.id,     failure.message, view_.diagnostics.symbols.resolve(as_stack_id(failure.stack))};
    // Spaces cover the rest of a longer failure that was appended before.
    std::string text = fmt::format(R"(,"later_failure":{})", to_json_text(later));
    appended_size_ = std::max<Bytes>(appended_size_, text.size());
    text.resize(appended_size_, ' ');
    const Bytes offset = report_size_ - end_of_report.size();
    try {
      file_.write_at(offset, text.append(end_of_report));
    } catch (const std::runtime_error&) {
      // The disk may be full. The file gets its old end back, and the next whole report complains.
      best_effort([&] {
        file_.write_at(offset, end_of_report);
        file_.truncate(report_size_);
      });
      report_size_ = 0;
    }
  }
  failures_written_.set(failures);
}

void ReportWriter::write_if_due(bool has_new_finding) {
  if (is_loader_gone()) return;  // finish() is about to write
  const LockGuard guard(lock_);
  if (is_finished_) return;
  start_watching();
  const Bytes held = statistics_.held_by_process();
  const bool has_failed = has_unwritten_failure();
  // The number of new findings is bounded, because each id has a limit of places.
  if (has_new_finding ||
      (has_failed && (view_.failures.count() <= failures_written_whole || is_affordable()))) {
    write("finding");
  } else if (has_failed) {
    append_latest_failure();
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

void ReportWriter::name_stacks_ahead() {
  const LockGuard guard(lock_);
  if (is_on() && !is_untouched_child_) take_snapshot(view_, "exit");
}

void ReportWriter::finish() {
  const LockGuard guard(lock_);
  // Without the handler, a SIGTERM would have ended the process before this thread could exit.
  if (fatal_signal_ == SIGTERM) {
    if (!is_finished_) write("terminate");
    die_of(SIGTERM);
  }
  if (is_on() && !is_untouched_child_) write("exit");
  is_finished_ = true;
}

void ReportWriter::restart_in_child() {
  file_.forget();
  requested_files_.clear();
  held_when_written_ = 0;
  failures_written_.set(0);
  report_size_ = appended_size_ = 0;
  fatal_signal_ = 0;
  deadline_ = no_deadline;
  is_untouched_child_ = true;
  look_again_at_.set(statistics_.held_by_process() + 1);
}

void ReportWriter::start_watching() {
  if (watched_process_ == getpid()) return;
  sem_init(&signalled_, 0, 0);
  const auto body = [](void* writer) -> void* {
    static_cast<ReportWriter*>(writer)->watch();
    return nullptr;
  };
  if (!start_background_thread("zemem report", body, this)) return;
  sigevent expiry{.sigev_signo = SIGTERM, .sigev_notify = SIGEV_SIGNAL};
  has_timer_ = timer_create(CLOCK_MONOTONIC, &expiry, &timer_) == 0;
  watched_process_ = getpid();

  signalled_writer = this;
  for (const int signal : {SIGABRT, SIGTERM}) {
    struct sigaction action {};
    // A container's first process does not die of a SIGTERM that it has no handler for.
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL ||
        (signal == SIGTERM && getpid() == 1))
      continue;
    action.sa_handler = on_fatal_signal;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

// Keeps the file current for a program that hangs or is killed, and writes it for one that is dying of a
// signal.
void ReportWriter::watch() {
  while (!is_last_thread()) {
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    ++deadline.tv_sec;
    const bool is_dying = sem_timedwait(&signalled_, &deadline) == 0;
    const LockGuard guard(lock_);
    if (is_finished_) break;
    if (is_dying) {
      write(fatal_signal_ == SIGTERM ? "terminate" : "abort");
      is_finished_ = true;
      if (fatal_signal_ == SIGTERM) die_of(SIGTERM);
      break;
    }
    if (!is_loader_gone() && is_affordable() &&
        (appended_size_ != 0 || memory_fingerprint(view_) != fingerprint_when_written_))
      write("periodic");
  }
  is_done_watching_ = true;
}

// Writing is not safe in a signal handler, so the handler wakes the watching thread and waits for it, up to
// the deadline. The handler stays installed meanwhile, since launchers often send a signal twice.
void ReportWriter::on_fatal_signal(int signal) {
  // The program may have installed a handler since, and that may pass the signal on to the one that it found.
  // Whether a SIGTERM ends the program is then for its own handler to say.
  struct sigaction installed {};
  if (signal == SIGTERM && sigaction(signal, nullptr, &installed) == 0 &&
      installed.sa_handler != on_fatal_signal && installed.sa_handler != SIG_DFL) {
    return;
  }
  ReportWriter& writer = *signalled_writer;
  if (writer.watched_process_ != getpid() || writer.is_done_watching_) return die_of(signal);
  if (writer.fatal_signal_.exchange(signal) == 0) {
    writer.deadline_ = seconds_since_start() + signal_timeout_seconds;
    const itimerspec once{.it_value = {signal_timeout_seconds, 0}};
    if (writer.has_timer_ && signal == SIGTERM) timer_settime(writer.timer_, 0, &once, nullptr);
    sem_post(&writer.signalled_);
  }
  // The watching thread cannot write while this one is stopped inside the layer, so this one goes on. The
  // watching thread then ends the process; should it be stuck, the timer brings the signal again after the
  // deadline.
  if (signal == SIGTERM && writer.has_timer_ && is_inside_layer() && seconds_since_start() < writer.deadline_)
    return;
  const timespec millisecond{0, 1'000'000};
  while (!writer.is_done_watching_ && seconds_since_start() < writer.deadline_)
    nanosleep(&millisecond, nullptr);
  die_of(signal);
}

}  // namespace zemem
