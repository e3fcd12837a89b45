// Sound kernels, for scripts/compare-sanitizers to time with and without each tool's checks. It prints each
// one's median time in milliseconds, after a first run that builds its module.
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

}  // namespace

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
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
  show("matrix", queue, [&] {
    queue.parallel_for(sycl::range<2>(4 * side, side), [=](sycl::id<2> at) {
      float sum = 0;
      for (std::size_t k = 0; k < side; ++k) sum += from[at[0] * side + k] * from[k * side + at[1]];
      to[at[0] * side + at[1]] = sum;
    });
  });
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
  // Not bound by its kernels: this is the price of a guarded block.
  show("allocations", queue, [&] {
    for (int block = 0; block < 1000; ++block) sycl::free(sycl::malloc_device(1000, queue), queue);
  });
  sycl::free(from, queue);
  sycl::free(to, queue);
}
