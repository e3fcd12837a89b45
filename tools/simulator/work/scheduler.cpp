#include "simulator/work/scheduler.hpp"

#include <pthread.h>

#include <algorithm>
#include <thread>

#include "simulator/signals.hpp"
#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

// How many bytes one call may move before it leaves the rest to a worker, and the minimum that each job is
// charged.
constexpr Bytes allowance_per_call = 1 * MiB;
constexpr Bytes least_cost = 256;
// A worker ends when it is not needed, so that it does not keep a process alive whose own threads are gone.
constexpr std::chrono::milliseconds worker_idle_time{100};

Job job_for(const Command& command, std::uint64_t end_of_submission,
            const std::shared_ptr<Progress>& progress) {
  Job job{command, progress, end_of_submission, state().heap.last_id()};
  if (const std::uint64_t delay = state().config.delay_microseconds; delay != 0) {
    job.not_before = std::chrono::steady_clock::now() + std::chrono::microseconds(delay);
  }
  return job;
}

}  // namespace

bool Backlog::has_ended() const {
  return std::ranges::all_of(parts,
                             [](const Part& part) { return part.stream->ended_jobs >= part.last_job; });
}

bool Backlog::has_come_to_rest() const {
  return std::ranges::all_of(parts, [](const Part& part) {
    return part.stream->ended_jobs >= part.last_job || !(part.stream->running || part.stream->is_ready());
  });
}

void Scheduler::submit(const std::shared_ptr<Stream>& stream, const std::shared_ptr<Progress>& progress,
                       std::span<const Command> commands) {
  if (std::ranges::find(busy_, stream) == busy_.end()) busy_.push_back(stream);
  const std::uint64_t end = stream->ended_jobs + stream->jobs.size() + commands.size();
  for (const Command& command : commands) {
    if (command.clears_signal) command.signal->set = false;
    stream->jobs.push_back(job_for(command, end, progress));
    progress->last_job = stream->ended_jobs + stream->jobs.size();
    if (!command.is_fence) ++state().counters.commands_in_flight;
  }
  advance();
}

void Scheduler::advance() {
  notice_signals();
  run_short_jobs();
  hand_out_long_jobs();
  std::erase_if(busy_, [](const auto& stream) { return stream->jobs.empty(); });
  std::erase_if(deferred_, [](const DeferredFree& deferred) {
    if (!deferred.until.has_ended()) return false;
    state().heap.release(*deferred.allocation);
    return true;
  });
  state().changed.notify_all();
}

// A waiting job remembers that it saw a signal, so a reset that follows at once cannot hide it.
void Scheduler::notice_signals() {
  for (const auto& stream : busy_) {
    if (stream->jobs.empty()) continue;
    std::erase_if(stream->jobs.front().waits, [](const auto& signal) { return signal->set; });
  }
}

void Scheduler::run_first(Stream& stream, bool on_worker) {
  Job& job = stream.jobs.front();
  const Execution execution{*job.progress->device, on_worker};
  stream.running = true;
  if (job.not_before) {
    const Unlocked unlocked(on_worker);
    std::this_thread::sleep_until(*job.not_before);
  }
  const std::uint64_t start = device_time();
  if (!execute(job.action, execution)) {
    job.progress->faulted = true;
    ++state().counters.faults;
  }
  if (job.signal) *job.signal = {true, {start, device_time()}};
  ++stream.ended_jobs;
  if (!job.is_fence) --state().counters.commands_in_flight;
  stream.jobs.pop_front();
  stream.running = false;
  notice_signals();
}

// One job from each stream in turn, so that none gets far ahead of the others.
void Scheduler::run_short_jobs() {
  Bytes allowance = allowance_per_call;
  for (bool ran = true; ran;) {
    ran = false;
    for (const auto& stream : busy_) {
      if (!stream->is_ready() || stream->jobs.front().not_before) continue;
      const Bytes cost = std::max(cost_of(stream->jobs.front().action).value_or(UINT64_MAX), least_cost);
      if (cost > allowance) continue;
      allowance -= cost;
      run_first(*stream, false);
      ran = true;
    }
  }
}

void Scheduler::hand_out_long_jobs() {
  const auto ready = static_cast<std::size_t>(std::ranges::count_if(busy_, &Stream::is_ready));
  for (; free_workers_ < ready; ++free_workers_) {
    const ProgramSignalsBlocked inherited_by_the_worker;
    std::thread([this] { work(); }).detach();
  }
  if (ready > free_workers_ - sleeping_workers_) work_is_ready_.notify_all();
}

void Scheduler::work() {
  pthread_setname_np(pthread_self(), "zemem simulator");
  std::unique_lock held(state().lock);
  for (bool is_needed = true; is_needed;) {
    if (const auto ready = std::ranges::find_if(busy_, &Stream::is_ready); ready != busy_.end()) {
      const std::shared_ptr<Stream> stream = *ready;  // other threads change busy_ while the job runs
      --free_workers_;
      run_first(*stream, true);
      ++free_workers_;
      advance();
    } else {
      ++sleeping_workers_;
      is_needed = work_is_ready_.wait_for(held, worker_idle_time,
                                          [&] { return std::ranges::any_of(busy_, &Stream::is_ready); });
      --sleeping_workers_;
    }
  }
  --free_workers_;
  state().heap.protection().close_after_kernels();
}

Backlog Scheduler::backlog(UpTo extent, FunctionRef<bool(const Job&)> counts) const {
  Backlog found;
  for (const auto& stream : busy_) {
    const auto last = std::find_if(stream->jobs.rbegin(), stream->jobs.rend(), counts);
    if (last == stream->jobs.rend()) continue;
    const std::uint64_t number = stream->ended_jobs + (stream->jobs.rend() - last);
    found.parts.push_back({stream, extent == UpTo::job ? number : last->end_of_submission});
  }
  return found;
}

bool Scheduler::has_running_work() const {
  return std::ranges::any_of(busy_, [](const auto& stream) { return stream->running || stream->is_ready(); });
}

void Scheduler::defer_free(Allocation& allocation, Backlog until) {
  deferred_.push_back({&allocation, std::move(until)});
  allocation.free_deferred = true;
  advance();
}

void Scheduler::forget_workers() {
  new (&work_is_ready_) std::condition_variable;
  free_workers_ = 0;
  sleeping_workers_ = 0;
  for (const auto& stream : busy_) stream->running = false;
}

}  // namespace zemem::sim
