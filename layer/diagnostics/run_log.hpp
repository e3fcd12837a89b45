// This process's side of the run log (support/run_tally.hpp). Without a zemem command that collects findings,
// there is no log and every function does nothing.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "diagnostics/log.hpp"
#include "format/logged_finding.hpp"
#include "support/run_tally.hpp"

namespace zemem {

class RunLog {
 public:
  explicit RunLog(Log& log);

  bool is_on() const { return !tallies_.empty(); }
  bool needs_every_block() const;

  // These take no lock and no memory, and open no file.
  void count_block();
  void count_launch() { count(&RunTally::launches); }
  void count_unlisted_error() { count(&RunTally::unlisted_errors); }
  // Before an error is put into words, which takes long enough for the process to be killed meanwhile.
  void note_error();
  void note_leak_check();

  // Fills in what `finding` says of the process. Throws bad_alloc.
  void add_finding(snapshot::LoggedFinding finding);
  // Puts one sentence into the last line of `zemem check`, to say what the verdict does not cover. Equal
  // sentences are merged over all processes. It prints nothing, and each call writes to a file. Does not
  // throw.
  void add_remark(std::string_view sentence);

  void restart_in_child();

 private:
  enum class Errors : std::uint8_t { none, undescribed, described };

  void count_process();
  void count(RunTally::Count RunTally::*counter);
  bool append(std::string_view line);

  std::string paths_;  // of the logs that could be opened, as the variable lists them
  std::vector<RunTally*> tallies_;
  std::atomic<bool> is_counted_{false};
  std::atomic<Errors> errors_{Errors::none};
};

}  // namespace zemem
