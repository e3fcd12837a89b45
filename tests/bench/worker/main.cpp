// zemem_bench_worker CONTENDER WORKLOAD [NUMBER] [--benchmark_...]: one contender at one workload.
// zemem_bench starts it with the right environment, as the layer is on or off for a whole process.
#include <sys/prctl.h>
#include <valgrind/callgrind.h>

#include <chrono>
#include <iterator>

#include "worker/footprint.hpp"
#include "worker/timing.hpp"

namespace zemem::bench {
namespace {

struct Job {
  std::string_view contender;
  std::string_view workload;
  std::uint32_t number = 0;  // of live blocks, bytes or replacements, as the workload has it
};

void publish(const Figures& figures) {
  const auto report = [&](benchmark::State& state) {
    while (state.KeepRunning()) state.counters.insert(figures.begin(), figures.end());
  };
  benchmark::RegisterBenchmark("work", report)->Iterations(1)->Repetitions(1);
  benchmark::RunSpecifiedBenchmarks();
}

bool layer_is_loaded() {
  std::ifstream maps("/proc/self/maps");
  const std::string text(std::istreambuf_iterator<char>(maps), {});
  return text.find("/libzemem_layer.so") != std::string::npos;
}

void insist_on_contender(const Job& job) {
  if (layer_is_loaded() == job.contender.starts_with("zemem")) return;
  give_up("the layer must be loaded for zemem, and for no other contender");
}

// Callgrind is started with instrumentation off, so it sees these pairs and nothing else.
template <Allocator Pool>
Figures count_instructions(const Pool& pool) {
  constexpr std::uint64_t pairs = 20'000;
  run_pairs(pool, small_size, 1000);
  CALLGRIND_START_INSTRUMENTATION;
  run_pairs(pool, small_size, pairs);
  CALLGRIND_STOP_INSTRUMENTATION;
  return {{"pairs", pairs}};
}

// Puts at least so many frames on the stack, for the layer to unwind.
template <int frames, typename Work>
[[gnu::noinline]] void beneath(const Work& work) {
  if constexpr (frames == 0) {
    work();
  } else {
    beneath<frames - 1>(work);
  }
  benchmark::ClobberMemory();  // or the call would become a jump
}

[[gnu::noinline]] void run_unpooled_pair(const LevelZero<Memory::host>& pool) {
  pool.free(pool.allocate(128 * KiB));
}

// A stack is new only once, so this cannot be repeated in one process.
Figures time_new_stacks(const LevelZero<Memory::host>& pool) {
  run_unpooled_pair(pool);
  const std::clock_t start = std::clock();
#define TEN_TIMES(...)                                                                            \
  __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ \
      __VA_ARGS__ __VA_ARGS__
  TEN_TIMES(TEN_TIMES(TEN_TIMES(run_unpooled_pair(pool);)))
#undef TEN_TIMES
  constexpr double call_sites = 1000;
  return {{"time", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC * 1e9 / call_sites}};
}

Figures count_host_growth(const LevelZero<Memory::host>& pool, std::uint64_t pairs) {
  // The first million fill the quarantine and the rings.
  run_pairs(pool, small_size, 1'000'000);
  const double before = resident_bytes();
  run_pairs(pool, small_size, pairs);
  return {{"growth", resident_bytes() - before}};
}

// Times append(list), which gives its result.
template <typename Append>
void time_appends(const Gpu& gpu, Append append) {
  constexpr std::int64_t appends_per_list = 200;
  const ze_command_list_desc_t description{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
  ze_command_list_handle_t list = nullptr;
  samples::require(zeCommandListCreate(gpu.context, gpu.device, &description, &list), "zeCommandListCreate");
  const auto run = [&](std::uint64_t count) {
    while (count-- != 0) {
      if (append(list) != ZE_RESULT_SUCCESS) give_up("an append failed");
      if (count % appends_per_list == 0) zeCommandListReset(list);
    }
  };
  run(appends_per_list);  // the driver builds its copy kernel
  time_work(run, Threads::one, appends_per_list);
  zeCommandListDestroy(list);
}

void time_copies(const Gpu& gpu, const LevelZero<Memory::device>& pool) {
  void* source = pool.allocate(small_size);
  void* destination = pool.allocate(small_size);
  time_appends(gpu, [&](ze_command_list_handle_t list) {
    return zeCommandListAppendMemoryCopy(list, destination, source, small_size, nullptr, 0, nullptr);
  });
  pool.free(source);
  pool.free(destination);
}

void time_launches(const Gpu& gpu, const LevelZero<Memory::device>& pool) {
  std::ifstream file(STORE_SPIRV, std::ios::binary);
  const std::vector<std::uint8_t> spirv(std::istreambuf_iterator<char>(file), {});
  const ze_module_desc_t source{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV,
                                spirv.size(), spirv.data()};
  const ze_kernel_desc_t name{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "store"};
  ze_module_handle_t module = nullptr;
  ze_kernel_handle_t kernel = nullptr;
  samples::require(zeModuleCreate(gpu.context, gpu.device, &source, &module, nullptr), "zeModuleCreate");
  samples::require(zeKernelCreate(module, &name, &kernel), "zeKernelCreate");
  const std::array blocks{pool.allocate(small_size), pool.allocate(small_size)};
  std::size_t turn = 0;
  time_appends(gpu, [&](ze_command_list_handle_t list) {
    constexpr ze_group_count_t one_group{1, 1, 1};
    const ze_result_t result = zeKernelSetArgumentValue(kernel, 0, sizeof(void*), &blocks.at(++turn % 2));
    return result != ZE_RESULT_SUCCESS
               ? result
               : zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr);
  });
  zeKernelDestroy(kernel);
  zeModuleDestroy(module);
  for (void* block : blocks) pool.free(block);
}

void time_start(const Job& job) {
  if (layer_is_loaded()) give_up("the layer was loaded before zeInit, so its start cannot be timed");
  const auto start = std::chrono::steady_clock::now();
  const Gpu gpu;
  const LevelZero<Memory::device> pool(gpu);
  void* block = pool.allocate(small_size);
  const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
  pool.free(block);
  insist_on_contender(job);
  publish({{"start", spent.count()}});
}

template <Allocator Pool>
void run_workload(const Job& job, const Gpu& gpu, const Pool& pool) {
  if (job.workload == "pair") return time_pairs(pool, job.number);
  if (job.workload == "burst") return time_bursts(pool, std::vector(job.number, small_size));
  if (job.workload == "churn") return time_churn(pool, job.number);
  if (job.workload == "large-churn") return time_churn(pool, job.number, large_sizes);
  if (job.workload == "churn-in-flight") return time_churn_in_flight(gpu, pool, job.number, small_busy_work);
  if (job.workload == "large-churn-in-flight")
    return time_churn_in_flight(gpu, pool, job.number, large_busy_work);
  if (job.workload == "held-in-flight")
    return publish(count_held_back(gpu, pool, job.number, small_busy_work));
  if (job.workload == "large-held-in-flight")
    return publish(count_held_back(gpu, pool, job.number, large_busy_work));
  if (job.workload == "pair-beside") return time_pairs_beside(pool, job.number);
  if (job.workload == "two-churns") return time_two_churns(pool, job.number);
  if (job.workload == "hand-over") return time_hand_over(pool);
  if (job.workload == "instructions") return publish(count_instructions(pool));
  if (job.workload == "held") return publish(count_churn(pool, job.number));
  if (job.workload == "shift") return publish(count_shift(pool, job.number));
  if (job.workload == "first-block") return publish(count_first_block(pool, small_size));
  if (job.workload == "host-bytes") return publish(count_host_bytes(gpu, pool, job.number));
  give_up("this contender has no such workload");
}

void run_level_zero(const Job& job, const Gpu& gpu) {
  const LevelZero<Memory::host> host(gpu);
  const LevelZero<Memory::device> device(gpu);
  if (job.workload == "one-device") return time_alternating(device, device);
  if (job.workload == "two-devices")
    return time_alternating(device, LevelZero<Memory::device>(gpu, Gpu(1).device));
  if (job.workload == "two-kinds") return time_alternating(device, host);
  if (job.workload == "copy") return time_copies(gpu, device);
  if (job.workload == "launch") return time_launches(gpu, device);
  if (job.workload == "shared")
    return time_bursts(LevelZero<Memory::shared>(gpu), {256, 4000, 16 * KiB, 64 * KiB});
  if (job.workload == "deep-host-pair") return beneath<16>([&] { time_pairs(host, small_size); });
  if (job.workload == "new-stacks") return beneath<16>([&] { publish(time_new_stacks(host)); });
  if (job.workload == "host-growth")
    return beneath<16>([&] { publish(count_host_growth(host, job.number)); });
  run_workload(job, gpu, device);
}

void run_job(const Job& job) {
  if (job.workload == "start") return time_start(job);
  // A huge page would count 2 MiB for one touched byte.
  if (job.workload.starts_with("host-")) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  const Gpu gpu;
  insist_on_contender(job);
  if (job.contender == "umf") return run_workload(job, gpu, Umf(gpu, 64 * KiB));
  if (job.contender == "umf-2m") return run_workload(job, gpu, Umf(gpu, 2 * MiB));
  if (job.contender == "mimalloc") return run_workload(job, gpu, Mimalloc());
  if (job.contender == "driver" || job.contender.starts_with("zemem")) return run_level_zero(job, gpu);
  give_up("there is no such contender");
}

}  // namespace
}  // namespace zemem::bench

int main(int count, char** arguments) {
  using namespace zemem::bench;
  benchmark::Initialize(&count, arguments);
  if (count != 3 && count != 4) give_up("expected CONTENDER WORKLOAD [NUMBER] [--benchmark_...]");
  try {
    run_job({arguments[1], arguments[2],
             count == 4 ? static_cast<std::uint32_t>(zemem::parse_count(arguments[3])) : 0});
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  return 0;
}
