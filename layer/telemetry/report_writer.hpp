// Decides when the report is written. Programs crash and hang, so writing only at exit would not be enough.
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
    if (!is_on()) return;
    if (view_.profile.wants_pools()) copy_pools_near_peaks();
    if (has_new_finding || has_unwritten_failure() || statistics_.held_by_process() >= look_again_at_.get())
      write_if_due(has_new_finding);
  }
  // To `path`, or to the path of the settings if that is empty. False if it could not be written.
  bool write_on_request(const std::string& path);
  // Symbolizes, when exit begins, the stacks of the report that finish() writes when exit ends.
  void name_stacks_ahead();
  void finish();
  void restart_in_child();

 private:
  bool has_unwritten_failure() const { return view_.failures.count() != failures_written_.get(); }
  void copy_pools_near_peaks();
  void write_if_due(bool has_new_finding);
  void append_latest_failure();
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
  RelaxedAtomic<Bytes> look_again_at_;  // the held bytes at which growth may call for a new report
  RelaxedAtomic<std::uint64_t> failures_written_;

  Lock lock_{LockRank::report_writer};
  OutputFile file_;
  std::map<std::string, OutputFile> requested_files_;
  Bytes held_when_written_ = 0;
  std::uint64_t fingerprint_when_written_ = 0;
  double written_at_ = 0;
  double cost_ = 0;
  Bytes report_size_ = 0;  // without what append_latest_failure() has added; 0 if the last write failed
  Bytes appended_size_ = 0;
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
