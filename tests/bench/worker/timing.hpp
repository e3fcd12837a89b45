// The timed workloads. One iteration of Google Benchmark is one allocation with its free.
#pragma once

#include <benchmark/benchmark.h>

#include <array>
#include <atomic>
#include <barrier>
#include <thread>

#include "worker/busy_device.hpp"
#include "worker/churn.hpp"

namespace zemem::bench {

inline constexpr Bytes small_size = 256;

enum class Threads : std::uint8_t { one, two };

// Times run(count), with count a multiple of grain. One thread is timed by its CPU clock, which other
// processes disturb less; two are timed by the wall clock, as they may wait for each other.
template <std::invocable<std::uint64_t> Run>
void time_work(Run run, Threads threads = Threads::one, std::int64_t grain = 1) {
  auto* timed = benchmark::RegisterBenchmark("work", [&](benchmark::State& state) {
    const std::int64_t count = (state.max_iterations + grain - 1) / grain * grain;
    while (state.KeepRunningBatch(count)) run(count);
  });
  if (threads == Threads::two) timed->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
}

template <Allocator Pool>
void run_pairs(const Pool& pool, Bytes size, std::uint64_t count) {
  for (; count != 0; --count) pool.free(pool.allocate(size));
}

template <Allocator Pool>
void time_pairs(const Pool& pool, Bytes size) {
  run_pairs(pool, size, 1000);
  time_work([&](std::uint64_t count) { run_pairs(pool, size, count); });
}

template <Allocator First, Allocator Second>
void time_alternating(const First& first, const Second& second) {
  const auto run = [&](std::uint64_t count) {
    for (; count != 0; count -= 2) {
      first.free(first.allocate(small_size));
      second.free(second.allocate(small_size));
    }
  };
  run(1000);
  time_work(run, Threads::one, 2);
}

// Allocates a block of each size, then frees them all.
template <Allocator Pool>
void time_bursts(const Pool& pool, const std::vector<Bytes>& sizes) {
  std::vector<void*> blocks(sizes.size());
  const auto run = [&](std::uint64_t count) {
    for (; count != 0; count -= sizes.size()) {
      std::ranges::transform(sizes, blocks.begin(), [&](Bytes size) { return pool.allocate(size); });
      for (void* block : blocks) pool.free(block);
    }
  };
  run(sizes.size());
  time_work(run, Threads::one, std::ssize(sizes));
}

template <Allocator Pool>
void time_churn(const Pool& pool, std::uint32_t live, Sizes sizes = churn_sizes) {
  Churn churn(pool, live, 1, sizes);
  time_work([&](std::uint64_t count) { churn.run(count); });
}

// The time includes the launches, which are few and the same for every contender.
template <Allocator Pool>
void time_churn_in_flight(const Gpu& gpu, const Pool& pool, std::uint32_t live, BusyWork work) {
  Churn churn(pool, live, 1, work.sizes);
  BusyDevice device(gpu);
  const auto run = [&](std::uint64_t count) { work.run(churn, device, count); };
  run(40 * work.replacements_per_kernel);
  time_work(run, Threads::one, work.replacements_per_kernel);
}

// The pair is timed while this many other blocks are live.
template <Allocator Pool>
void time_pairs_beside(const Pool& pool, std::uint32_t live) {
  const Churn others(pool, live, 1);
  time_pairs(pool, small_size);
}

// Lets a second thread do as many operations as the timed one. It outlives the runs, and so do its caches.
class Duet {
 public:
  template <typename Run>
  void follow(Run run) {
    for (meeting_.arrive_and_wait(); count_ != 0; meeting_.arrive_and_wait()) {
      run(count_);
      meeting_.arrive_and_wait();
    }
  }

  template <typename Run>
  void lead(Run run, std::int64_t grain) {
    const auto together = [&](std::uint64_t count) {
      count_ = count;
      meeting_.arrive_and_wait();
      run(count);
      meeting_.arrive_and_wait();
    };
    together(grain);
    time_work(together, Threads::two, grain);
    count_ = 0;
    meeting_.arrive_and_wait();
  }

 private:
  std::barrier<> meeting_{2};
  std::uint64_t count_ = 0;
};

template <Allocator Pool>
void time_two_churns(const Pool& pool, std::uint32_t live) {
  Duet duet;
  const std::jthread second([&] {
    Churn churn(pool, live, 2);
    duet.follow([&](std::uint64_t count) { churn.run(count); });
  });
  Churn churn(pool, live, 1);
  duet.lead([&](std::uint64_t count) { churn.run(count); }, 1);
}

// A ring of batches from one thread to another: two shared counters move once in 256 blocks.
class HandOver {
 public:
  static constexpr std::int64_t batch_size = 256;

  template <Allocator Pool>
  void produce(const Pool& pool, std::uint64_t count) {
    for (std::uint64_t batch = filled_; count != 0; count -= batch_size) {
      while (batch - emptied_.load(std::memory_order_acquire) == ring_.size()) std::this_thread::yield();
      for (void*& block : ring_[batch % ring_.size()]) block = pool.allocate(small_size);
      filled_.store(++batch, std::memory_order_release);
    }
  }

  template <Allocator Pool>
  void consume(const Pool& pool, std::uint64_t count) {
    for (std::uint64_t batch = emptied_; count != 0; count -= batch_size) {
      while (batch == filled_.load(std::memory_order_acquire)) std::this_thread::yield();
      for (void* block : ring_[batch % ring_.size()]) pool.free(block);
      emptied_.store(++batch, std::memory_order_release);
    }
  }

 private:
  alignas(128) std::atomic<std::uint64_t> filled_{0};
  alignas(128) std::atomic<std::uint64_t> emptied_{0};
  alignas(128) std::array<std::array<void*, batch_size>, 16> ring_{};
};

template <Allocator Pool>
void time_hand_over(const Pool& pool) {
  Duet duet;
  HandOver ring;
  const std::jthread consumer([&] { duet.follow([&](std::uint64_t count) { ring.consume(pool, count); }); });
  duet.lead([&](std::uint64_t count) { ring.produce(pool, count); }, HandOver::batch_size);
}

}  // namespace zemem::bench
