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
#include "support/function_ref.hpp"

namespace zemem::sim {

struct Allocation;

// What a queue or an immediate list has submitted.
struct Progress {
  Device* device = nullptr;
  std::uint64_t last_job = 0;  // its number in the stream
  bool faulted = false;
  std::size_t waiting_threads = 0;
};

// A submitted command. Its `waits` are those that it has not yet seen set.
struct Job : Command {
  std::shared_ptr<Progress> progress;
  std::uint64_t end_of_submission = 0;  // the number of the last job that was submitted together with it
  std::uint64_t newest_allocation = 0;  // the id of the last allocation that was made before it
  std::optional<std::chrono::steady_clock::time_point> not_before;
};

// Jobs that run one after the other, as on one of a GPU's engines. They are numbered from 1.
struct Stream {
  std::deque<Job> jobs;
  std::uint64_t ended_jobs = 0;
  bool running = false;  // a worker has the first job

  bool is_ready() const { return !running && !jobs.empty() && jobs.front().waits.empty(); }
};

// A fixed set of submitted work: for each of some streams, the jobs up to a given one. Like Intel's driver,
// the simulator always waits for such a set, so work that is submitted during a wait does not prolong it.
struct Backlog {
  struct Part {
    std::shared_ptr<Stream> stream;
    std::uint64_t last_job = 0;
  };
  std::vector<Part> parts;

  bool has_ended() const;
  // Whether all the remaining jobs are blocked on events.
  bool has_come_to_rest() const;
};

class Scheduler {
 public:
  void submit(const std::shared_ptr<Stream>& stream, const std::shared_ptr<Progress>& progress,
              std::span<const Command> commands);
  // Runs every job that is ready, or gives it to a worker. Then completes deferred frees and wakes waiting
  // threads.
  void advance();

  enum class UpTo : std::uint8_t { job, end_of_submission };
  // For each stream, the jobs up to the last one for which `counts` is true, whether that job has started or
  // not.
  Backlog backlog(UpTo extent, FunctionRef<bool(const Job&)> counts) const;
  bool has_running_work() const;
  void defer_free(Allocation& allocation, Backlog until);
  // A forked child has none of the workers, so the jobs that they were running are restarted.
  void forget_workers();

 private:
  struct DeferredFree {
    Allocation* allocation;
    Backlog until;
  };

  void run_first(Stream& stream, bool on_worker);
  void notice_signals();
  void run_short_jobs();
  void hand_out_long_jobs();
  void work();

  std::vector<std::shared_ptr<Stream>> busy_;
  std::vector<DeferredFree> deferred_;
  std::condition_variable work_is_ready_;
  std::size_t free_workers_ = 0;      // the workers that have no job
  std::size_t sleeping_workers_ = 0;  // the free workers that are asleep
};

}  // namespace zemem::sim
