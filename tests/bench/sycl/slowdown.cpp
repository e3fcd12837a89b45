// Sound kernels, to be timed with and without each tool's checks. It prints each one's median time in
// milliseconds, after a first run that builds its module. With a number as its argument, it launches that
// many kernels instead, and prints its peak memory.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <sycl/sycl.hpp>

namespace {

template <typename Submit>
void show(const char* name, sycl::queue& queue, Submit submit) {
  std::array<double, 6> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    submit();
    queue.wait();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  std::printf("%s %.2f\n", name, times[times.size() / 2]);
}

// It waits only now and then, so that many commands are open.
void launch_many(sycl::queue& queue, long count, bool shows_memory) {
  int* counter = sycl::malloc_device<int>(1, queue);
  queue.memset(counter, 0, sizeof(int));
  for (long done = 1; done <= count; ++done) {
    queue.single_task([=] { ++*counter; });
    if (done % 2000 == 0) queue.wait();
    if (rusage usage{};
        shows_memory && (done == count / 10 || done == count) && getrusage(RUSAGE_SELF, &usage) == 0)
      std::printf("%ld KiB after %ld launches\n", usage.ru_maxrss, done);
  }
  queue.wait();
  sycl::free(counter, queue);
}

}  // namespace

int main(int argument_count, char** arguments) {
  sycl::queue queue{sycl::property::queue::in_order()};
  if (argument_count > 1) {
    launch_many(queue, std::stol(arguments[1]), true);
    return 0;
  }
  constexpr std::size_t count = 1 << 22;
  constexpr std::size_t side = 256;
  float* from = sycl::malloc_device<float>(count + 2, queue);
  float* to = sycl::malloc_device<float>(count + 2, queue);
  queue.memset(from, 0, (count + 2) * sizeof(float));

  show("arithmetic", queue, [&] {
    queue.parallel_for(count / 8, [=](sycl::id<1> i) {
      float number = 0.3F + from[i];
      for (int step = 0; step < 200; ++step) number = 3.7F * number * (1 - number);
      to[i] = number;
    });
  });
  show("stencil", queue, [&] {
    for (int step = 0; step < 5; ++step)
      queue.parallel_for(count,
                         [=](sycl::id<1> i) { to[i + 1] = (from[i] + from[i + 1] + from[i + 2]) / 3; });
  });
  const auto multiply = [&](const float* matrix) {
    queue.parallel_for(sycl::range<2>(4 * side, side), [=](sycl::id<2> at) {
      float sum = 0;
      for (std::size_t k = 0; k < side; ++k) sum += matrix[at[0] * side + k] * matrix[k * side + at[1]];
      to[at[0] * side + at[1]] = sum;
    });
  };
  show("matrix", queue, [&] { multiply(from); });
  // A part of this block stays unset, so each read has to look at the shadow.
  float* half_set = sycl::malloc_device<float>(count, queue);
  queue.memset(half_set, 0, count / 2 * sizeof(float));
  show("half_set", queue, [&] { multiply(half_set); });
  sycl::free(half_set, queue);
  show("tiled", queue, [&] {
    constexpr std::size_t edge = 16;
    queue.submit([&](sycl::handler& group) {
      const sycl::local_accessor<float, 2> left({edge, edge}, group);
      const sycl::local_accessor<float, 2> right({edge, edge}, group);
      group.parallel_for(sycl::nd_range<2>({4 * side, side}, {edge, edge}), [=](sycl::nd_item<2> item) {
        const std::size_t row = item.get_global_id(0);
        const std::size_t column = item.get_global_id(1);
        const std::size_t y = item.get_local_id(0);
        const std::size_t x = item.get_local_id(1);
        float sum = 0;
        for (std::size_t start = 0; start < side; start += edge) {
          left[y][x] = from[row * side + start + x];
          right[y][x] = from[(start + y) * side + column];
          sycl::group_barrier(item.get_group());
          for (std::size_t k = 0; k < edge; ++k) sum += left[y][k] * right[k][x];
          sycl::group_barrier(item.get_group());
        }
        to[row * side + column] = sum;
      });
    });
  });
  // Its index comes from memory, so nothing can prove that it is in bounds.
  auto* order = sycl::malloc_device<unsigned>(count, queue);
  queue.parallel_for(count, [=](sycl::id<1> i) { order[i] = static_cast<unsigned>(i) ^ 5U; });
  show("gather", queue, [&] {
    for (int step = 0; step < 5; ++step)
      queue.parallel_for(count, [=](sycl::id<1> i) { to[i] = from[order[i]]; });
  });
  sycl::free(order, queue);
  show("launches", queue, [&] { launch_many(queue, 1000, false); });
  // Not bound by its kernels: this is the price of a guarded block.
  show("allocations", queue, [&] {
    for (int block = 0; block < 1000; ++block) sycl::free(sycl::malloc_device(1000, queue), queue);
  });
  sycl::free(from, queue);
  sycl::free(to, queue);
}
