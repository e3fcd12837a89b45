// What the simulator adds to kernels. Under `zemem run --simulate` one process has the same engine twice: as
// the simulated GPU, and through SYCL's OpenCL back end. Each row runs on both in turn, and shows the
// medians.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

template <typename Work>
double microseconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double arithmetic(sycl::queue& queue) {
  constexpr std::size_t count = 1 << 18;
  float* numbers = sycl::malloc_device<float>(count, queue);
  const double time = microseconds_for([&] {
    for (int launch = 0; launch < 10; ++launch) {
      queue.parallel_for(count, [=](sycl::id<1> index) {
        float number = 0.1F + static_cast<float>(index[0]) / (2 * count);
        for (int step = 0; step < 200; ++step) number = 3.7F * number * (1 - number);
        numbers[index] = number;
      });
    }
    queue.wait();
  });
  sycl::free(numbers, queue);
  return time;
}

// The host waits after each step, and each wait is a moment at which the simulator may protect device memory.
double stencil(sycl::queue& queue, std::size_t bytes, int steps) {
  const std::size_t count = bytes / 2 / sizeof(float);
  float* from = sycl::malloc_device<float>(count + 2, queue);
  float* to = sycl::malloc_device<float>(count + 2, queue);
  queue.fill(from, 1.0F, count + 2);
  queue.fill(to, 1.0F, count + 2).wait();
  const double time = microseconds_for([&] {
    for (int step = 0; step < steps; ++step, std::swap(from, to)) {
      queue.parallel_for(count,
                         [=](sycl::id<1> id) { to[id + 1] = (from[id] + from[id + 1] + from[id + 2]) / 3; });
      queue.wait();
    }
  });
  sycl::free(from, queue);
  sycl::free(to, queue);
  return time;
}

double empty_launch(sycl::queue& queue, bool waits_for_each) {
  constexpr int launches = 1000;
  const double time = microseconds_for([&] {
    for (int launch = 0; launch < launches; ++launch) {
      queue.single_task([] {});
      if (waits_for_each) queue.wait();
    }
    queue.wait();
  });
  return time / launches;
}

// A new context has to build the module again.
double first_launch(sycl::queue& queue) {
  sycl::queue fresh(sycl::context(queue.get_device()), queue.get_device());
  return microseconds_for([&] { fresh.single_task([] {}).wait(); });
}

struct Row {
  const char* name;
  std::function<double(sycl::queue&)> measure;
  double most_ratio = 0;  // the targets; 0 if there is none
  double most_added = 0;
};

void show(const Row& row, std::array<sycl::queue, 2>& queues) {
  constexpr std::size_t rounds = 7;
  std::array<std::vector<double>, 2> times;
  for (std::size_t turn = 0; turn < 2 * rounds; ++turn)
    times[turn % 2].push_back(row.measure(queues[turn % 2]));
  for (auto& list : times) std::sort(list.begin(), list.end());
  const double simulator = times[0][rounds / 2];
  const double opencl = times[1][rounds / 2];
  std::printf("%-38s %10.1f %10.1f %6.2f %+10.1f", row.name, simulator, opencl, simulator / opencl,
              simulator - opencl);
  const auto verdict = [](bool met) { return met ? "met" : "MISSED"; };
  if (row.most_ratio != 0)
    std::printf("  ratio %.1f: %s", row.most_ratio, verdict(simulator <= opencl * row.most_ratio));
  if (row.most_added != 0)
    std::printf("  adds %.0f: %s", row.most_added, verdict(simulator <= opencl + row.most_added));
  std::printf("\n");
}

}  // namespace

int main() {
  try {
    const sycl::property::queue::in_order in_order;
    std::array queues{sycl::queue(sycl::gpu_selector_v, in_order),
                      sycl::queue(sycl::cpu_selector_v, in_order)};
    const std::array<Row, 6> rows{{
        {"arithmetic, 10 launches", arithmetic, 1.3},
        {"stencil on 256 MiB, 10 waits", [](auto& queue) { return stencil(queue, 256 << 20, 10); }, 1.3},
        {"stencil on 16 MiB, 200 waits", [](auto& queue) { return stencil(queue, 16 << 20, 200); }, 1.3},
        {"empty launch and wait", [](auto& queue) { return empty_launch(queue, true); }, 0, 50},
        {"empty launch, 1000 before a wait", [](auto& queue) { return empty_launch(queue, false); }, 0, 50},
        {"first launch, with the module's build", first_launch},
    }};
    std::printf("%-38s %10s %10s %6s %10s  target\n", "microseconds", "simulator", "OpenCL", "ratio",
                "added");
    for (const Row& row : rows) show(row, queues);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
