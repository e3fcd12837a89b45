// Some runtimes ask for too much on purpose, and then for less until the request fits. So such a runtime's
// failure is postponed, and becomes a finding only if no retry succeeds.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "diagnostics/findings.hpp"

namespace zemem {

class RetriedFailures {
 public:
  RetriedFailures(Log& log, StackDepot& stacks, Symbolizer& symbols, Findings& findings)
      : log_(log), stacks_(stacks), symbols_(symbols), findings_(findings) {}

  // Passes the finding on at once if the caller is not a runtime that retries. `size` is 0 for a call that
  // allocates no block.
  void on_failure(const Origin& origin, Bytes size, const std::function<Explanation()>& explain);
  void on_success(Bytes size);
  // Reports the postponed failures that were never retried. Called at exit.
  void report_all();
  void restart_in_child();

 private:
  // A thread's tries for one request.
  struct Series {
    std::string_view runtime;
    std::string place;
    Bytes first_size = 0;
    Bytes last_size = 0;
    Origin origin;  // of the last try, which is the nearest to what the program needs
    Explanation explanation;
  };

  std::optional<Series> take_this_threads();
  void report(const Series& series);

  Log& log_;
  StackDepot& stacks_;
  Symbolizer& symbols_;
  Findings& findings_;
  std::atomic<bool> is_holding_{false};
  Lock lock_{LockRank::table};
  std::map<std::thread::id, Series> held_;
};

}  // namespace zemem
