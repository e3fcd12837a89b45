// Decides when the report is written. Programs abort and hang, so not only at exit.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <ctime>
#include <functional>
#include <map>

#include "diagnostics/log.hpp"
#include "diagnostics/output_file.hpp"
#include "telemetry/take_snapshot.hpp"

namespace zemem {

class ReportWriter {
 public:
  explicit ReportWriter(const MemoryView& view);

  bool is_on() const { return !pattern_.empty(); }
  // At the end of a call, with no lock held.
  void after_call(bool has_new_finding) {
    if (has_new_finding || statistics_.held_by_process() >= look_again_at_.get())
      write_if_due(has_new_finding);
  }
  // To `path`, or to the path of the settings if that is empty. False if it could not be written.
  bool write_on_request(const std::string& path);
  // At the start of exit, for the report that finish() writes at its end.
  void name_stacks_ahead();
  void finish();
  void restart_in_child();

 private:
  void write_if_due(bool has_new_finding);
  bool write(std::string_view reason);
  bool write_to(OutputFile& file, std::string_view reason);
  bool is_affordable() const;
  void start_watching();
  void watch();
  static void on_fatal_signal(int signal);

  const std::string pattern_;
  Log& log_;
  Statistics& statistics_;
  const MemoryView& view_;
  RelaxedAtomic<Bytes> look_again_at_;

  Lock lock_{LockRank::report_writer};
  OutputFile file_;
  std::map<std::string, OutputFile> requested_files_;
  Bytes held_when_written_ = 0;
  std::uint64_t fingerprint_when_written_ = 0;
  double written_at_ = 0;
  double cost_ = 0;
  unsigned findings_written_ = 0;
  bool has_unwritten_finding_ = false;
  bool has_complained_ = false;
  bool is_finished_ = false;
  bool is_untouched_child_ = false;

  std::atomic<pid_t> watched_process_{0};
  sem_t signalled_{};
  static constexpr double no_deadline = 1e300;
  std::atomic<int> fatal_signal_{0};
  std::atomic<double> deadline_{no_deadline};  // when a signalled process dies, with or without its report
  timer_t timer_{};
  bool has_timer_ = false;
  std::atomic<bool> is_done_watching_{false};
};

}  // namespace zemem
