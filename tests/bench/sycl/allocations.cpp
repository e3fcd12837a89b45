// sycl_worker CONTENDER WORKLOAD NUMBER [--benchmark_...]: the benchmark's worker for the SYCL rows. It times
// sycl::malloc_device and sycl::free, and is the same program with the layer and without.
#include <benchmark/benchmark.h>
#include <zemem/zemem.h>

#include <cmath>
#include <random>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

namespace {

struct Workload {
  std::size_t live;
  double least_size;
  double most_size;
};
constexpr Workload temporaries{4, 128 << 10, 32 << 20};
constexpr Workload small{64, 64, 4096};

// Log-uniform, and recurring, as the sizes in a program's main loop are.
std::vector<std::size_t> draw_sizes(const Workload& workload) {
  std::mt19937 random(1);
  std::vector<std::size_t> sizes(61);
  for (std::size_t& size : sizes) {
    const double share = std::uniform_real_distribution()(random);
    size = static_cast<std::size_t>(workload.least_size *
                                    std::pow(workload.most_size / workload.least_size, share));
  }
  return sizes;
}

// Null without the layer.
zemem_pfnGetStats_t find_layer(const sycl::queue& queue) {
  void* function = nullptr;
  auto* driver = sycl::get_native<sycl::backend::ext_oneapi_level_zero>(queue.get_device().get_platform());
  const bool found =
      zeDriverGetExtensionFunctionAddress(driver, "zememGetStats", &function) == ZE_RESULT_SUCCESS;
  return found ? reinterpret_cast<zemem_pfnGetStats_t>(function) : nullptr;
}

}  // namespace

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (count != 4) return 2;
  const Workload& workload = std::string_view(arguments[2]) == "small" ? small : temporaries;
  sycl::queue queue(sycl::gpu_selector_v);
  const zemem_pfnGetStats_t get_stats = find_layer(queue);
  if ((get_stats != nullptr) != (std::string_view(arguments[1]) == "zemem")) return 1;

  const std::vector<std::size_t> sizes = draw_sizes(workload);
  std::vector<void*> blocks(workload.live);
  std::size_t step = 0;
  const auto replace_oldest = [&] {
    void*& block = blocks[step % blocks.size()];
    sycl::free(block, queue);
    block = sycl::malloc_device(sizes[step++ % sizes.size()], queue);
    if (block == nullptr) std::_Exit(1);
  };
  while (step < 1000) replace_oldest();
  zemem_stats_t empty_stats{};
  empty_stats.size = sizeof empty_stats;
  benchmark::RegisterBenchmark("work", [&](benchmark::State& state) {
    while (state.KeepRunning()) replace_oldest();
    if (zemem_stats_t stats = empty_stats;
        get_stats != nullptr && get_stats(nullptr, &stats) == ZE_RESULT_SUCCESS)
      state.counters["pooled"] =
          100.0 * static_cast<double>(stats.pooled_requests) / static_cast<double>(stats.requests);
  });
  benchmark::RunSpecifiedBenchmarks();
  for (void* block : blocks) sycl::free(block, queue);
}
