// What becomes of a program's other threads while it exits. Each test holds one of them at the worst moment.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <csignal>
#include <semaphore>

#include "e2e/intercept.hpp"

namespace zemem::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int own_status = 7;

Options ending_with(int status, Options options = {}) {
  options.status = status;
  return options;
}

// The two ways in which a free that the layer serves by a fast path can still reach the driver.
class FastFree : public testing::TestWithParam<std::string> {
 protected:
  static Options options() {
    return ending_with(own_status, intercepted({"--check=off", "--cache=4MiB", "--sample-interval=1TiB"}));
  }

  // More than a pool, or the cache, keeps when they are freed.
  static std::vector<void*> allocate_many(const Gpu& gpu) {
    const bool are_small = GetParam() == "slab";
    const Bytes size = are_small ? 60 * KiB : 1 * MiB;
    // A sampled block takes no fast path. Samples get rare as a thread allocates.
    for (int round = 0; are_small && round < 100'000; ++round) gpu.free(gpu.allocate(Kind::host, size));
    std::vector<void*> blocks(are_small ? 300 : 8);
    for (void*& block : blocks) block = gpu.allocate(Kind::host, size);
    return blocks;
  }

  [[noreturn]] static void exit_now() {
    exit_began_at = Clock::now();
    std::exit(own_status);
  }

  // The layer keeps threads out of the driver for only so long, as exit may be waiting for one of them.
  static void fail_unless_time_is_over() {
    if (Clock::now() - exit_began_at < 250ms) _exit(1);
  }

  static inline Clock::time_point exit_began_at;
};
INSTANTIATE_TEST_SUITE_P(AtExit, FastFree, testing::Values("slab", "cache"), word_as_name);

// In these two, a handler that is older than the first allocation stands for the driver's destructors.

TEST_P(FastFree, IsWaitedForOnceItHasReachedTheDriver) {
  in_child(options(), [] {
    static std::atomic<bool> is_in_driver{false};
    const Gpu gpu;
    std::atexit([] {
      if (is_in_driver) fail_unless_time_is_over();
    });
    set_intercept([](const char* function) {
      if (std::string_view(function) != "zeMemFree") return ZE_RESULT_SUCCESS;
      is_in_driver = true;
      is_in_driver.notify_one();
      std::this_thread::sleep_for(100ms);
      is_in_driver = false;
      return ZE_RESULT_ERROR_UNKNOWN;
    });
    std::thread([&] {
      for (void* block : allocate_many(gpu)) gpu.free(block);
      pause();
    }).detach();
    is_in_driver.wait(false);
    exit_now();
  });
}

TEST_P(FastFree, StaysOutOfTheDriverOnceExitHasBegun) {
  in_child(options(), [] {
    static std::binary_semaphore allocated(0);
    static std::binary_semaphore exit_began(0);
    static std::binary_semaphore freed(0);
    const Gpu gpu;
    std::atexit([] {
      set_intercept([](const char* /*function*/) {
        fail_unless_time_is_over();
        return ZE_RESULT_SUCCESS;
      });
      exit_began.release();
      freed.acquire();
    });
    std::thread([&] {
      const std::vector<void*> blocks = allocate_many(gpu);
      allocated.release();
      exit_began.acquire();
      for (void* block : blocks) gpu.free(block);
      freed.release();
      pause();
    }).detach();
    allocated.acquire();
    exit_now();
  });
}

void set_finaliser(void (*finaliser)()) {
  void* library = dlopen(test_file("libfinalising_library.so").c_str(), RTLD_NOW);
  *static_cast<void (**)()>(dlsym(library, "zememTestFinaliser")) = finaliser;
}

// As a thread does that meets something which exit has destroyed.
class Crash : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer has its own handlers for these signals";
  }

  static int status_of_crash() { return 128 + (GetParam() == "fault" ? SIGSEGV : SIGABRT); }

  static void crash() {
    if (GetParam() == "abort") std::abort();
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 0;
  }

  // Has another thread crash, and gives it the time for that.
  static void crash_elsewhere() {
    std::thread(crash).detach();
    std::this_thread::sleep_for(50ms);
  }

  static void exit_with_threads(const Gpu& gpu) {
    gpu.free(gpu.allocate(Kind::host, 256));
    std::thread(pause).detach();
    std::exit(own_status);
  }
};
INSTANTIATE_TEST_SUITE_P(AtExit, Crash, testing::Values("fault", "abort"), word_as_name);

TEST_P(Crash, WhileTheLayerWindsDownDoesNotChangeTheStatus) {
  in_child(ending_with(own_status, intercepted({})), [] {
    static std::binary_semaphore in_driver(0);
    static std::binary_semaphore exit_began(0);
    const Gpu gpu;
    // The layer delays the exit for a call that is in the driver.
    set_intercept([](const char* /*function*/) {
      in_driver.release();
      exit_began.acquire();
      std::this_thread::sleep_for(100ms);
      crash();
      return ZE_RESULT_SUCCESS;
    });
    std::thread([&] { gpu.allocate(Kind::host, 1 * MiB); }).detach();
    in_driver.acquire();
    std::atexit([] { exit_began.release(); });
    std::exit(own_status);
  });
}

TEST_P(Crash, AfterTheLoadersFinaliserDoesNotChangeTheStatus) {
  in_child(ending_with(own_status), [] {
    const Gpu gpu;
    set_finaliser(crash_elsewhere);
    exit_with_threads(gpu);
  });
}

TEST_P(Crash, DuringTheLeakCheckChangesNeitherTheStatusNorTheReport) {
  in_child(ending_with(own_status, {.flags = {"--report=" + scratch("report.json")}}), [] {
    const Gpu gpu;
    // Intel's driver puts back the handler that it once found.
    set_finaliser([] { std::signal(status_of_crash() - 128, SIG_DFL); });
    // This pipe holds one write, so the leak check cannot end until its first finding has been read.
    static std::array<int, 2> ends{};
    ASSERT_EQ(pipe2(ends.data(), O_DIRECT), 0);
    ASSERT_GT(fcntl(ends[1], F_SETPIPE_SZ, 1), 0);
    dup2(ends[1], STDERR_FILENO);
    for (const Kind kind : all_kinds) gpu.allocate(kind, 1 * MiB);
    std::thread([] {
      pollfd first_finding{ends[0], POLLIN, 0};
      poll(&first_finding, 1, -1);
      crash_elsewhere();
      for (char byte = 0; read(ends[0], &byte, 1) == 1;) {
      }
    }).detach();
    std::exit(own_status);
  });
  EXPECT_HAS(read_file(scratch("report.json")), R"("leak")");
}

TEST_P(Crash, DuringTheProgramsOwnExitHandlerIsACrash) {
  in_child(ending_with(status_of_crash()), [] {
    const Gpu gpu;
    std::atexit([] {
      crash_elsewhere();
      _exit(own_status);
    });
    exit_with_threads(gpu);
  });
}

TEST_P(Crash, OfAThreadThatAFinaliserJoinsIsACrash) {
  in_child(ending_with(status_of_crash()), [] {
    const Gpu gpu;
    set_finaliser([] { std::thread(crash).join(); });
    exit_with_threads(gpu);
  });
}

TEST_P(Crash, OfTheExitingThreadReachesTheProgramsHandler) {
  static constexpr int handled = 9;
  in_child(ending_with(handled), [] {
    const Gpu gpu;
    std::signal(status_of_crash() - 128, [](int) { _exit(handled); });
    set_finaliser(crash);
    exit_with_threads(gpu);
  });
}

}  // namespace
}  // namespace zemem::test
