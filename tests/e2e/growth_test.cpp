// What many contexts, threads and call stacks cost. It is counted in instructions and bytes, never in time.
#include <x86intrin.h>

#include <csignal>
#include <mutex>
#include <semaphore>

#include "other_memory.hpp"

namespace zemem::test {
namespace {

class Growth : public testing::TestWithParam<std::string> {
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "the sanitizer's own instructions and memory would be counted";
  }
};
INSTANTIATE_TEST_SUITE_P(Check, Growth, testing::Values("basic", "full"), word_as_name);

// With the processor's trap flag set, each instruction raises a signal. That is slow, so the work must be
// short.
std::uint64_t instructions_of(const std::function<void()>& work) {
  constexpr std::uint64_t trap_flag = 0x100;
  static std::atomic<std::uint64_t> steps;
  steps = 0;
  std::signal(SIGTRAP, [](int /*number*/) { ++steps; });
  // The uncounted rounds create the records that the last one reuses. They also let libunwind cache these
  // frames. It blocks all signals while it does that, and a blocked trap would end the process.
  for (int rounds_left = 20; rounds_left >= 0; --rounds_left) {
    __writeeflags(__readeflags() | (rounds_left == 0 ? trap_flag : 0));
    work();
    __writeeflags(__readeflags() & ~trap_flag);
  }
  return steps;
}

// Gives the context one thing of each sort that the layer keeps by context.
void fill_context(const Gpu& gpu) {
  gpu.allocate(Kind::device, 256);
  gpu.allocate(Kind::host, 256);
  gpu.allocate(Kind::shared, 256);
  ze_image_handle_t image = nullptr;
  REQUIRE_ZE(create_image(gpu, 2, &image));
  void* reserved = nullptr;
  REQUIRE_ZE(zeVirtualMemReserve(gpu.context, nullptr, 64 * KiB, &reserved));
}

// Every second context is destroyed with its leaks, and the driver reuses its handle.
void add_contexts(Gpu& gpu, int count) {
  for (int made = 0; made < count; ++made) {
    gpu.context = gpu.new_context();
    fill_context(gpu);
    if (made % 2 == 1) REQUIRE_ZE(zeContextDestroy(gpu.context));
  }
}

std::uint64_t instructions_of_one_context(Gpu& gpu) {
  return instructions_of([&] {
    gpu.context = gpu.new_context();
    gpu.free(gpu.allocate(Kind::host, 256));
    gpu.free(gpu.allocate(Kind::shared, 256));
    REQUIRE_ZE(zeContextDestroy(gpu.context));
  });
}

TEST_P(Growth, AContextCostsTheSameAmongTenTimesAsMany) {
  // The device has room for all the slabs, so that each context takes the same path.
  const Options options{.flags = {"--check=" + GetParam(), "--guard=off", "--cache=off", "--log-level=off",
                                  "--sample-interval=1000GiB"},
                        .env = {{"ZEMEM_SIM_TOTAL", "1000GiB"}}};
  in_child(options, [] {
    Gpu gpu;
    auto* first = gpu.context;
    add_contexts(gpu, 300);
    const std::uint64_t among_few = instructions_of_one_context(gpu);
    add_contexts(gpu, 2700);
    const std::uint64_t among_many = instructions_of_one_context(gpu);
    // The margin is for the chart of memory over time, which is thinned out now and then.
    EXPECT_LT(among_many, among_few + among_few / 2);
    gpu.context = first;
  });
}

Bytes resident_bytes() {
  const std::string status = read_file("/proc/self/status");
  return std::stoull(status.substr(status.find("VmRSS:") + std::strlen("VmRSS:"))) * KiB;
}

constexpr int idle_threads = 2000;

// Calls `measure` while all the threads have done their work, one after the other, and wait.
void with_idle_threads(int count, const std::function<void()>& work, const std::function<void()>& measure) {
  std::binary_semaphore has_worked(0);
  std::mutex gate;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  const std::lock_guard closed(gate);
  for (int made = 0; made < count; ++made) {
    threads.emplace_back([&] {
      work();
      has_worked.release();
      const std::lock_guard passed(gate);
    });
    has_worked.acquire();
  }
  measure();
}

TEST_P(Growth, AnIdleThreadTakesUnder32KiBOfHostMemory) {
  const auto bytes_for_each = [](const Options& options) {
    const Outcome run = in_child(options, [&] {
      const Gpu gpu;
      const auto work = [&] {
        for (const Kind kind : all_kinds) {
          for (const Bytes size : {Bytes{256}, 3 * KiB, 128 * KiB}) gpu.free(gpu.allocate(kind, size));
        }
        // Enough stacks for the thread to ask for libunwind's cache.
        for (int round = 0; round < 16; ++round) gpu.free(gpu.allocate(Kind::host, 65 * KiB));
      };
      work();
      const Bytes before = resident_bytes();
      with_idle_threads(idle_threads, work, [&] {
        // The quarantine has a limit of its own.
        if (options.layer) gpu.trim();
        std::printf("%zu\n", (resident_bytes() - before) / idle_threads);
      });
    });
    return std::stoll(run.out);
  };
  const auto with_layer = bytes_for_each({.flags = {"--check=" + GetParam(), "--guard=off"}});
  const auto bare = bytes_for_each({.layer = false});
  EXPECT_LT(with_layer - bare, 32 * 1024);
}

TEST(GrowthOfThreads, ABurstOfThemLeavesFewQueuesOfTheLayers) {
  // While its red zones are being written, each thread needs a queue and a list of its own.
  const Options options{.flags = {"--check=full", "--guard=off"}, .env = {{"ZEMEM_SIM_DELAY", "50000"}}};
  in_child(options, [] {
    const Gpu gpu;
    std::array<void*, 100> blocks{};
    std::vector<std::jthread> threads;
    threads.reserve(blocks.size());
    for (void*& block : blocks) threads.emplace_back([&] { block = gpu.allocate(Kind::device, 256); });
    threads.clear();
    gpu.set("ZEMEM_SIM_DELAY", "0");
    while (gpu.counters().commands_in_flight != 0) std::this_thread::yield();
    for (void* block : blocks) gpu.free(block);
    // The simulator takes 64 KiB for each list and queue beyond the first 64.
    newer::UsableMemory usable;
    ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &usable};
    EXPECT_OK(zeDeviceGetProperties(gpu.device, &properties));
    EXPECT_LE((gpu.total_memory() - usable.size - gpu.counters().bytes_live) / (64 * KiB), 2U * 16);
  });
}

// Each value of `path` gives another stack.
void allocate_along(const Gpu& gpu, unsigned path, int levels) {
  if (levels == 0) return gpu.free(gpu.allocate(Kind::host, 8));
  if (path % 2 == 0) return allocate_along(gpu, path / 2, levels - 1);
  allocate_along(gpu, path / 2, levels - 1);
}

void leak_on_purpose(const Gpu& gpu) { gpu.allocate(Kind::host, 100); }

TEST(GrowthOfStacks, SuppressionsAndStacksGoOnAfter262144) {
  if (sanitized) GTEST_SKIP() << "this takes too long under a sanitizer";
  write_file(scratch("rules"), "leak:leak_on_purpose");
  const Outcome run =
      in_child({.flags = {"--check=full", "--guard=off", "--suppressions=" + scratch("rules")}}, [] {
        const Gpu gpu;
        constexpr int levels = 18;
        for (unsigned path = 0; path < 1U << levels; ++path) allocate_along(gpu, path, levels);
        leak_on_purpose(gpu);
        MARKED("leak", gpu.allocate(Kind::host, 200));
      });
  ASSERT_EQ(run.ids(), Words{"leak"}) << run;
  EXPECT_HAS(run.finding("leak").text, "200 bytes");
  EXPECT_STACK(run, "leak", "allocated at", "leak");
}

}  // namespace
}  // namespace zemem::test
