// What many contexts, threads and call stacks cost. It is counted in instructions and bytes, never in time.
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <latch>

#include "other_memory.hpp"

namespace zemem::test {
namespace {

class Growth : public testing::TestWithParam<std::string> {
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "the sanitizer's own instructions and memory would be counted";
  }
};
INSTANTIATE_TEST_SUITE_P(Check, Growth, testing::Values("basic", "full"), word_as_name);

// Runs `program` in a process of its own, and steps from its first SIGSTOP to its second, or up to the limit.
std::uint64_t instructions_between_stops(const std::function<void()>& program, std::uint64_t limit) {
  const pid_t traced = fork();
  if (traced == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) program();
    _exit(1);
  }
  int status = 0;
  waitpid(traced, &status, 0);
  std::uint64_t steps = 0;
  while (WIFSTOPPED(status) && (steps == 0 || WSTOPSIG(status) == SIGTRAP) && steps++ < limit) {
    ptrace(PTRACE_SINGLESTEP, traced, nullptr, nullptr);
    waitpid(traced, &status, 0);
  }
  EXPECT_TRUE(WIFSTOPPED(status)) << status;
  kill(traced, SIGKILL);
  waitpid(traced, &status, 0);
  return steps;
}

// Gives the context one thing of each sort that the layer keeps by context.
void fill_context(const Gpu& gpu) {
  gpu.allocate(Kind::device, 256);
  gpu.allocate(Kind::host, 256);
  gpu.allocate(Kind::host, 128 * KiB);
  ze_image_handle_t image = nullptr;
  REQUIRE_ZE(create_image(gpu, 2, &image));
  void* reserved = nullptr;
  REQUIRE_ZE(zeVirtualMemReserve(gpu.context, nullptr, 64 * KiB, &reserved));
}

void stop_around_one_context(int others, bool are_destroyed) {
  Gpu gpu;
  for (int made = 0; made < others; ++made) {
    gpu.context = gpu.new_context();
    fill_context(gpu);
    if (are_destroyed) REQUIRE_ZE(zeContextDestroy(gpu.context));
  }
  // The first rounds find the call stacks, and make the records that the last one reuses.
  for (int round = 40; round >= 0; --round) {
    if (round == 0) raise(SIGSTOP);
    gpu.context = gpu.new_context();
    gpu.free(gpu.allocate(Kind::device, 256));
    gpu.free(gpu.allocate(Kind::host, 128 * KiB));
    REQUIRE_ZE(zeContextDestroy(gpu.context));
  }
  raise(SIGSTOP);
}

TEST_P(Growth, AContextCostsTheSameAmongTenTimesAsMany) {
  // The device has room for all the slabs, so that each context takes the same path.
  const Options options{.flags = {"--check=" + GetParam(), "--guard=off", "--cache=off", "--log-level=off"},
                        .env = {{"ZEMEM_SIM_TOTAL", "1000GiB"}}};
  in_child(options, [] {
    for (const bool are_destroyed : {false, true}) {
      const std::uint64_t few =
          instructions_between_stops([&] { stop_around_one_context(300, are_destroyed); }, 10'000'000);
      const std::uint64_t many =
          instructions_between_stops([&] { stop_around_one_context(3000, are_destroyed); }, 2 * few);
      std::fprintf(stderr, "COUNT %lu %lu\n", few, many);
      EXPECT_LT(many, few + few / 10) << (are_destroyed ? "destroyed with leaks" : "alive");
    }
  });
}

Bytes resident_bytes() {
  const std::string status = read_file("/proc/self/status");
  return std::stoull(status.substr(status.find("VmRSS:") + std::strlen("VmRSS:"))) * KiB;
}

constexpr int idle_threads = 2000;

// Calls `measure` while all the threads have done their work and wait.
void with_idle_threads(int count, const std::function<void()>& work, const std::function<void()>& measure) {
  std::latch started(count);
  std::latch idle(count);
  std::latch measured(1);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int made = 0; made < count; ++made) {
    threads.emplace_back([&] {
      started.arrive_and_wait();
      work();
      idle.count_down();
      measured.wait();
    });
  }
  idle.wait();
  measure();
  measured.count_down();
}

TEST_P(Growth, AnIdleThreadTakesUnder32KiBOfHostMemory) {
  const auto bytes_for_each = [](const Options& options) {
    return std::stoll(in_child(options, [&] {
                        const Gpu gpu;
                        const auto work = [&] {
                          for (int round = 0; round < 4; ++round) {
                            for (const Kind kind : all_kinds) {
                              for (const Bytes size : {Bytes{256}, 3 * KiB, 128 * KiB})
                                gpu.free(gpu.allocate(kind, size));
                            }
                          }
                        };
                        work();
                        const Bytes before = resident_bytes();
                        with_idle_threads(idle_threads, work, [&] {
                          // The quarantine has a limit of its own.
                          if (options.layer) gpu.trim();
                          std::printf("%zu\n", (resident_bytes() - before) / idle_threads);
                        });
                      }).out);
  };
  const auto with_layer = bytes_for_each({.flags = {"--check=" + GetParam(), "--guard=off"}});
  const auto bare = bytes_for_each({.layer = false});
  std::fprintf(stderr, "COUNT %lld %lld\n", with_layer, bare);
  EXPECT_LT(with_layer - bare, 32 * 1024);
}

TEST(GrowthOfThreads, OneThatUsedOneBlockKeepsNoMoreOfTheDevice) {
  in_child({}, [] {
    const Gpu gpu;
    constexpr int count = 500;
    with_idle_threads(
        count, [&] { gpu.free(gpu.allocate(Kind::device, 4 * KiB)); },
        [&] { EXPECT_LE(gpu.counters().bytes_live, count * 32 * KiB); });
  });
}

TEST(GrowthOfThreads, ABurstOfThemLeavesFewQueuesOfTheLayers) {
  const Options options{.flags = {"--check=full", "--guard=off"}, .env = {{"ZEMEM_SIM_DELAY", "50000"}}};
  in_child(options, [] {
    const Gpu gpu;
    with_idle_threads(
        100, [&] { gpu.allocate(Kind::device, 256); },
        [&] {
          // The simulator takes 64 KiB for each list and queue beyond the first 64.
          newer::UsableMemory usable;
          ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &usable};
          EXPECT_OK(zeDeviceGetProperties(gpu.device, &properties));
          EXPECT_EQ(gpu.total_memory() - usable.size, gpu.counters().bytes_live);
        });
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
