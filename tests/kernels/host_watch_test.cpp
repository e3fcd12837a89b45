// The simulator's watch on the host's accesses, with this test in the layer's place.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "kernels/module.hpp"
#include "support/simulator_guards.hpp"

namespace zemem::test {
namespace {

class TouchCounter final : public guards::Observer {
 public:
  void on_fault(const guards::Fault& /*fault*/) noexcept override { ++faults; }
  std::optional<guards::FoundBlock> find_block(Address /*pointer*/) noexcept override { return {}; }
  std::optional<Range> find_gone_block(Address /*pointer*/) noexcept override { return {}; }
  void on_running_kernels(guards::Epochs /*epochs*/) noexcept override {}
  bool wants_whole_footprint(guards::LaunchTag /*tag*/) noexcept override { return false; }
  void on_footprint(const guards::Footprint& /*footprint*/) noexcept override {}
  void on_host_touch(Address address, Address /*instruction*/, guards::Access access) noexcept override {
    last_address = address;
    last_access = access;
    ++touches;
  }
  void on_unchecked_kernel(std::string_view /*kernel*/, std::string_view /*reason*/) noexcept override {}
  void end_run() noexcept override {}

  std::atomic<int> faults{0};
  std::atomic<int> touches{0};
  std::atomic<Address> last_address{0};
  std::atomic<guards::Access> last_access{guards::Access::read};
};

struct WatchedGpu : Gpu {
  WatchedGpu() {
    functions.watch(&seen, {});
    functions.close_unused_pages();
  }

  // Zeroes that end at a guard.
  volatile int* guarded(Bytes size = 64, Kind kind = Kind::shared) const {
    guards::Layout layout{.side = guards::Side::after};
    functions.set_layout(&layout);
    void* block = allocate(kind, size);
    functions.set_layout(nullptr);
    return static_cast<volatile int*>(block);
  }
  static void* plain(volatile int* block) { return const_cast<int*>(block); }

  // Each is from a new place, so that none is skipped to save time.
  void watch(volatile int* block) { functions.watch_host(address_of(plain(block)), ++site); }
  void unwatch(volatile int* block) const { functions.unwatch_host(address_of(plain(block))); }
  // How many touches a read of it is reported as.
  static int touches_by_read(const volatile int* place) {
    const int before = seen.touches;
    [[maybe_unused]] const int value = *place;
    return seen.touches - before;
  }

  static inline TouchCounter seen;
  const guards::Functions& functions = *extension<guards::Functions>(guards::extension_name);
  std::uint32_t site = 0;
};

TEST(HostWatch, ReportsTheFirstTouchAfterEachCommandUntilAllAreWaitedFor) {
  in_child({.layer = false}, [] {
    WatchedGpu gpu;
    for (const Kind kind : {Kind::host, Kind::shared}) {
      volatile int* block = gpu.guarded(8 * KiB, kind);
      gpu.watch(block);
      block[3] = 5;
      EXPECT_EQ(gpu.seen.last_address, address_of(gpu.plain(block + 3)));
      EXPECT_EQ(gpu.seen.last_access, guards::Access::write);
      EXPECT_EQ(gpu.touches_by_read(block + 4 * KiB / sizeof(int)), 0);
      gpu.watch(block);
      gpu.unwatch(block);
      EXPECT_EQ(gpu.touches_by_read(block), 1);
      EXPECT_EQ(gpu.seen.last_access, guards::Access::read);
      gpu.watch(block);
      for (int count = 0; count < 3; ++count) gpu.unwatch(block);
      gpu.watch(block);  // the last wait has overtaken this
      EXPECT_EQ(gpu.touches_by_read(block), 0);
      EXPECT_EQ(int{block[3]}, 5);
    }
    EXPECT_EQ(gpu.seen.touches, 4);
    EXPECT_EQ(gpu.seen.faults, 0);
  });
}

TEST(HostWatch, LeavesGuardsAndFreedBlocksTheirFaults) {
  in_child({.layer = false}, [] {
    WatchedGpu gpu;
    volatile int* block = gpu.guarded();
    gpu.watch(block);
    EXPECT_EQ(gpu.touches_by_read(block + 16), 0);
    EXPECT_EQ(gpu.seen.faults, 1);
    EXPECT_EQ(gpu.touches_by_read(block - 1), 1);  // its red zone
    gpu.watch(block);
    gpu.functions.seal(address_of(gpu.plain(block)));
    gpu.watch(block);
    for (int count = 0; count < 3; ++count) gpu.unwatch(block);
    EXPECT_EQ(gpu.touches_by_read(block), 0);
    EXPECT_EQ(gpu.seen.faults, 2);
    gpu.free(gpu.plain(block));

    block = gpu.guarded();
    gpu.watch(block);
    gpu.free(gpu.plain(block));
    EXPECT_EQ(gpu.touches_by_read(gpu.guarded()), 0);
    EXPECT_EQ(gpu.seen.faults, 2);
  });
}

TEST(HostWatch, OutlastsTheSimulatorsOwnAccessesButNotAFork) {
  in_child({.layer = false}, [] {
    WatchedGpu gpu;
    volatile int* block = gpu.guarded(4 * MiB, Kind::host);
    void* bytes = gpu.plain(block);
    gpu.watch(block);
    gpu.fill(bytes, 1, 4 * MiB);
    EXPECT_OK(gpu.store(bytes, 1, 2));
    EXPECT_OK(zeCommandListAppendWriteGlobalTimestamp(gpu.list(), static_cast<std::uint64_t*>(bytes) + 1,
                                                      nullptr, 0, nullptr));
    ze_ipc_mem_handle_t handle{};
    EXPECT_OK(zeMemGetIpcHandle(gpu.context, bytes, &handle));
    EXPECT_EQ(gpu.read(bytes, 3), (Data{1, 2, 1}));
    EXPECT_EQ(gpu.seen.touches + gpu.seen.faults, 0);

    const pid_t child = fork();
    if (child == 0) {
      gpu.watch(block);
      _exit(gpu.touches_by_read(block));
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(gpu.touches_by_read(block), 1);
  });
}

using HostWatchWithKernels = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, HostWatchWithKernels, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(HostWatchWithKernels, SeesTheHostAndNeverAKernel) {
  NEEDS(GetParam());
  in_child(on(GetParam(), {.layer = false}), [] {
    WatchedGpu gpu;
    auto* module = gpu.new_module("", spirv_of("features"));
    auto* list = gpu.new_immediate_list();
    const auto start = [&](ze_kernel_handle_t kernel) {
      auto* ended = gpu.new_event();
      REQUIRE_ZE(zeCommandListAppendLaunchKernel(list, kernel, &one_group, ended, 0, nullptr));
      return ended;
    };

    // The second link is in no argument.
    struct Link {
      volatile int* next;
      int value;
    };
    volatile int* first = gpu.guarded();
    volatile int* second = gpu.guarded();
    volatile int* sum = gpu.guarded();
    new (gpu.plain(first)) Link{second, 3};
    new (gpu.plain(second)) Link{nullptr, 4};
    auto* follow = with_arguments(gpu.new_kernel("follow", module), first, sum);
    for (volatile int* block : {first, second, sum}) gpu.watch(block);
    EXPECT_OK(zeEventHostSynchronize(start(follow), UINT64_MAX));
    EXPECT_EQ(gpu.seen.touches, 0);
    for (volatile int* block : {first, second, sum}) EXPECT_EQ(gpu.touches_by_read(block), 1);
    EXPECT_EQ(int{*sum}, 7);

    // A kernel starts even if the host neither waits nor touches a watched block.
    volatile int* unwatched = gpu.guarded();
    gpu.watch(first);
    auto* ended = start(with_arguments(follow, first, unwatched));
    while (*unwatched != 7) std::this_thread::yield();
    EXPECT_OK(zeEventHostSynchronize(ended, UINT64_MAX));

    // The host and a kernel poll a flag, and meanwhile other blocks stay watched.
    volatile int* flag = gpu.guarded();
    gpu.watch(flag);
    gpu.watch(second);
    ended = start(with_arguments(gpu.new_kernel("await_host", module), flag, unwatched));
    while (*flag != 1) std::this_thread::yield();
    EXPECT_EQ(gpu.touches_by_read(second), 1);
    *flag = 2;
    while (zeEventQueryStatus(ended) != ZE_RESULT_SUCCESS) std::this_thread::yield();
    EXPECT_EQ(gpu.seen.faults, 0);
  });
}

// A hold also ends with time, so a round counts only if it was quick.
TEST_P(HostWatchWithKernels, HoldsAKernelUntilTheHostWaitsForIt) {
  NEEDS(GetParam());
  in_child(on(GetParam(), {.layer = false}), [] {
    using namespace std::chrono_literals;
    WatchedGpu gpu;
    auto* kernel = gpu.new_kernel("geometry", gpu.new_module("", spirv_of("features")));
    auto* list = gpu.new_immediate_list();
    for (int quick_rounds = 0; quick_rounds < 5;) {
      const std::array blocks{gpu.guarded(), gpu.guarded()};
      const std::array ended{gpu.new_event(), gpu.new_event()};
      const auto began = std::chrono::steady_clock::now();
      for (const int index : {0, 1}) {
        gpu.watch(blocks.at(index));
        REQUIRE_ZE(zeCommandListAppendLaunchKernel(list, with_arguments(kernel, blocks.at(index)), &one_group,
                                                   ended.at(index), 0, nullptr));
      }
      EXPECT_OK(zeEventHostSynchronize(ended[0], UINT64_MAX));
      std::ignore = zeEventQueryStatus(ended[1]);
      std::this_thread::sleep_for(5ms);
      const ze_result_t second = zeEventQueryStatus(ended[1]);
      const int touches = gpu.touches_by_read(blocks[1]);
      if (std::chrono::steady_clock::now() - began < 50ms) {
        ++quick_rounds;
        EXPECT_EQ(second, ZE_RESULT_NOT_READY);
        EXPECT_EQ(touches, 1);
      }
      EXPECT_OK(zeEventHostSynchronize(ended[1], UINT64_MAX));
      EXPECT_EQ(int{*blocks[1]}, 1);
    }
  });
}

}  // namespace
}  // namespace zemem::test
