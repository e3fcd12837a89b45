#include "diagnostics/run_log.hpp"

#include <sys/file.h>
#include <sys/mman.h>

#include <cstring>

#include "format/finding_id.hpp"
#include "format/json_text.hpp"
#include "settings/environment.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// Null on failure, with the cause in errno.
RunTally* map_tally(int log) {
  RunTally seen;
  if (log < 0) return nullptr;
  if (pread(log, &seen, sizeof seen, 0) != sizeof seen || seen.format != RunTally::this_format) {
    errno = EPROTO;
    return nullptr;
  }
  // The mapping keeps the lock for as long as this process lives, which shows the command who outlives it.
  flock(log, LOCK_SH | LOCK_NB);
  void* mapping = mmap(nullptr, sizeof seen, PROT_READ | PROT_WRITE, MAP_SHARED, log, 0);
  return mapping == MAP_FAILED ? nullptr : static_cast<RunTally*>(mapping);
}

}  // namespace

// This takes a descriptor for a moment, which is safe while the layer starts: see GuardedFile::open_shortcut.
RunLog::RunLog(Log& log) {
  for_each_run_log(std::getenv(run_logs_variable), O_RDWR, [&](const char* path, int file) {
    if (RunTally* tally = map_tally(file)) {
      tallies_.push_back(tally);
      paths_.append(path).push_back(':');
      return;
    }
    const char* cause = std::strerror(errno);
    log.write(
        LogLevel::warn,
        "this process is left out of the run's verdict, as the zemem command has ended or is on another "
        "host: cannot open {}: {}",
        printable(path), cause);
  });
  count_process();
}

bool RunLog::needs_every_block() const { return std::ranges::any_of(tallies_, &RunTally::needs_every_block); }

void RunLog::count_process() {
  if (is_counted_.load(std::memory_order_relaxed) || is_counted_.exchange(true)) return;
  for (RunTally* tally : tallies_) ++tally->processes;
}

void RunLog::count(RunTally::Count RunTally::*counter) {
  count_process();
  for (RunTally* tally : tallies_) (tally->*counter).fetch_add(1, std::memory_order_relaxed);
}

void RunLog::count_block() {
  count(&RunTally::blocks);
  for (RunTally* tally : tallies_)
    tally->last_block_at.store(monotonic_nanoseconds(), std::memory_order_relaxed);
}

void RunLog::note_error() {
  if (Errors none = Errors::none; errors_.compare_exchange_strong(none, Errors::undescribed))
    count(&RunTally::undescribed_processes);
}

void RunLog::note_leak_check() {
  if (is_counted_) count(&RunTally::closed_processes);
}

bool RunLog::append(std::string_view line) {
  const std::string text = fmt::format("\n{}\n", line);
  bool is_written = false;
  run_with_own_descriptors([&] { is_written = append_to_run_logs(paths_.c_str(), text); });
  return is_written;
}

void RunLog::add_finding(snapshot::LoggedFinding finding) {
  if (!is_on()) return;
  finding.pid = getpid();
  if (launcher_variable()) finding.rank = launcher_rank();
  finding.arguments = program_arguments();
  if (const char* test = std::getenv("PYTEST_CURRENT_TEST"); test != nullptr && finding.test.empty())
    finding.test = test;
  if (!append(to_json_text(finding)) || finding.finding.severity != name_of(Severity::error)) return;
  if (Errors undescribed = Errors::undescribed;
      errors_.compare_exchange_strong(undescribed, Errors::described)) {
    for (RunTally* tally : tallies_) --tally->undescribed_processes;
  }
}

void RunLog::add_remark(std::string_view sentence) {
  if (is_on()) best_effort([&] { append(fmt::format("{}{}", remark_prefix, printable(sentence))); });
}

void RunLog::restart_in_child() {
  is_counted_ = false;
  errors_ = Errors::none;
}

}  // namespace zemem
