// Runs submitted commands, in order within each stream, while the program goes on.
//
// Compiled kernels and large transfers run on worker threads, one for each stream that has such work, so a
// long kernel holds up nothing but its own stream. A short transfer costs less than waking a thread would,
// and runs in the call that makes it ready, unless ZEMEM_SIM_DELAY is set.
//
// Everything here is called under the simulator's lock.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <span>

#include "simulator/work/execute.hpp"

namespace zemem::sim {

struct Allocation;

// What a queue or an immediate list has submitted.
struct Progress {
  Device* device = nullptr;
  std::uint64_t pending = 0;
  bool faulted = false;
  std::size_t waiting_threads = 0;
};

// A submitted command. Its events have become the signals that they stood for at that moment.
struct Job {
  Action action;
  std::vector<std::shared_ptr<Signal>> waits;  // those not yet seen set
  std::shared_ptr<Signal> signal;
  std::shared_ptr<Progress> progress;
  std::optional<std::chrono::steady_clock::time_point> not_before;
};

// Jobs that run one after the other, as on one of a GPU's engines.
struct Stream {
  std::deque<Job> jobs;
  bool running = false;  // a worker has the first job

  bool is_ready() const { return !running && !jobs.empty() && jobs.front().waits.empty(); }
};

class Scheduler {
 public:
  void submit(const std::shared_ptr<Stream>& stream, const std::shared_ptr<Progress>& progress,
              std::span<const Command> commands);
  // Runs or hands out all that can run, then completes deferred frees and wakes waiting threads.
  void advance();

  // Whether unfinished work may touch the allocation.
  bool in_use(const Allocation& allocation) const;
  // The same, leaving out the streams that wait for an event.
  bool in_running_use(const Allocation& allocation, Use use) const;
  bool busy(const Device& device) const;
  bool has_running_work() const;
  void defer_free(Allocation& allocation);
  // A forked child has none of the workers. What they were running starts again.
  void forget_workers();

 private:
  void run_first(Stream& stream, bool on_worker);
  void notice_signals();
  void run_short_jobs();
  void hand_out_long_jobs();
  void work();

  std::vector<std::shared_ptr<Stream>> busy_;
  std::vector<Allocation*> deferred_;
  std::condition_variable work_is_ready_;
  std::size_t free_workers_ = 0;      // those with no job
  std::size_t sleeping_workers_ = 0;  // of the free ones
};

}  // namespace zemem::sim
