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
  bool wants_whole_footprint(guards::StartingLaunch /*launch*/) noexcept override { return false; }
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

  // As if a command wrote all of it.
  void watch(volatile int* block) const {
    functions.watch_host(range_of(block));
    functions.let_work_end(std::array{range_of(block).base});
  }
  void unwatch(volatile int* block) const { functions.unwatch_host(range_of(block)); }
  static Range range_of(volatile int* block) { return {address_of(plain(block)), 1 * GiB}; }
  // How many touches a read of it is reported as.
  static int touches_by_read(const volatile int* place) {
    const int before = seen.touches;
    [[maybe_unused]] const int value = *place;
    return seen.touches - before;
  }

  static inline TouchCounter seen;
  const guards::Functions& functions = *extension<guards::Functions>(guards::extension_name);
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

TEST(HostWatch, HidesOnlyPagesThatAreWhollyWrittenSoThatSystemCallsReachTheRest) {
  in_child({.layer = false}, [] {
    WatchedGpu gpu;
    constexpr Bytes ints_of_page = 4 * KiB / sizeof(int);
    volatile int* block = gpu.guarded(16 * KiB);
    gpu.functions.watch_host({address_of(gpu.plain(block + 1)), 12 * KiB - 2 * sizeof(int)});
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    for (const Bytes index : {Bytes{0}, 3 * ints_of_page - 1, 3 * ints_of_page})
      EXPECT_EQ(write(ends[1], gpu.plain(block + index), sizeof(int)), 4);
    EXPECT_EQ(gpu.touches_by_read(block), 0);
    EXPECT_EQ(gpu.touches_by_read(block + ints_of_page), 1);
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

    // The host and a kernel poll a flag, and meanwhile other blocks stay watched.
    volatile int* flag = gpu.guarded();
    volatile int* unwatched = gpu.guarded();
    gpu.watch(flag);
    gpu.watch(second);
    auto* ended = start(with_arguments(gpu.new_kernel("await_host", module), flag, unwatched));
    while (*flag != 1) std::this_thread::yield();
    EXPECT_EQ(gpu.touches_by_read(second), 1);
    *flag = 2;
    while (zeEventQueryStatus(ended) != ZE_RESULT_SUCCESS) std::this_thread::yield();
    EXPECT_EQ(gpu.seen.faults, 0);
  });
}

}  // namespace
}  // namespace zemem::test
