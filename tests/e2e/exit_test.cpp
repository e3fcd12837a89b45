// What becomes of a program's other threads while it exits. Each test holds one of them at the worst moment.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <semaphore>

#include "e2e/intercept.hpp"

namespace zemem::test {
namespace {

using namespace std::chrono_literals;

constexpr int own_status = 7;

Options ending_with(int status, Options options = {}) {
  options.status = status;
  return options;
}

void set_finaliser(void (*finaliser)()) {
  void* library = dlopen(test_file("libfinalising_library.so").c_str(), RTLD_NOW);
  *static_cast<void (**)()>(dlsym(library, "zememTestFinaliser")) = finaliser;
}

// As a thread does that meets something which exit has destroyed.
void crash() {
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 0;
}

// Has another thread do it, and waits until that is over or the thread is held, which it is in a sleep.
void elsewhere(void (*deed)()) {
  static std::atomic<pid_t> doer;
  doer = 0;
  std::thread([deed] {
    doer = gettid();
    doer.notify_one();
    deed();
  }).detach();
  doer.wait(0);
  const std::string path = "/proc/self/task/" + std::to_string(doer) + "/syscall";
  for (std::string call; std::ifstream(path) >> call && call != std::to_string(SYS_clock_nanosleep);)
    std::this_thread::sleep_for(1ms);
}

// With a block that shows whether the leak check has run.
[[noreturn]] void exit_with_threads(const Gpu& gpu) {
  gpu.allocate(Kind::host, 1 * MiB);
  std::thread(pause).detach();
  std::exit(own_status);
}

// In full mode the simulator has handlers of its own.
class LateCrash : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer ends the process at any fault";
  }

  static Words flags() { return {"--check=" + GetParam()}; }
  static Options options(int status) { return ending_with(status, {.flags = flags()}); }
};
INSTANTIATE_TEST_SUITE_P(AtExit, LateCrash, testing::Values("basic", "full"), word_as_name);

TEST_P(LateCrash, WhileTheLayerWindsDownDoesNotChangeTheStatus) {
  in_child(ending_with(own_status, intercepted(flags())), [] {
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

TEST_P(LateCrash, AfterTheLoadersFinaliserIsToldAndDoesNotChangeTheStatus) {
  const Outcome run = in_child(options(own_status), [] {
    const Gpu gpu;
    set_finaliser([] {
      for (int thread = 0; thread < 2; ++thread) elsewhere(crash);
    });
    exit_with_threads(gpu);
  });
  EXPECT_HAS(run.err, "zemem: a thread crashed while the process was exiting");
  EXPECT_EQ(run.ids(), Words{"leak"});
}

TEST_P(LateCrash, ByAnotherKindOfFaultDoesNotChangeTheStatus) {
  in_child(options(own_status), [] {
    const Gpu gpu;
    set_finaliser([] {
      elsewhere([] { __builtin_trap(); });
      elsewhere([] {
        const int empty_file = memfd_create("empty", 0);
        *static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, empty_file, 0)) = 0;
      });
      elsewhere([] {
        static volatile int zero = 0;
        zero = getpid() / zero;
      });
    });
    exit_with_threads(gpu);
  });
}

TEST_P(LateCrash, DuringTheLeakCheckChangesNeitherTheStatusNorTheReport) {
  Options with_report = options(own_status);
  with_report.flags.push_back("--report=" + scratch("report.json"));
  in_child(with_report, [] {
    const Gpu gpu;
    // Intel's driver puts back the handler that it once found.
    set_finaliser([] { std::signal(SIGSEGV, SIG_DFL); });
    // This pipe holds one write, so the leak check cannot end until its first finding has been read. The
    // line about the crash must not wait for it.
    static std::array<int, 2> ends{};
    ASSERT_EQ(pipe2(ends.data(), O_DIRECT), 0);
    ASSERT_GT(fcntl(ends[1], F_SETPIPE_SZ, 1), 0);
    dup2(ends[1], STDERR_FILENO);
    for (const Kind kind : all_kinds) gpu.allocate(kind, 1 * MiB);
    std::thread([] {
      pollfd first_finding{ends[0], POLLIN, 0};
      poll(&first_finding, 1, -1);
      elsewhere(crash);
      for (char byte = 0; read(ends[0], &byte, 1) == 1;) {
      }
    }).detach();
    std::exit(own_status);
  });
  EXPECT_HAS(read_file(scratch("report.json")), R"("leak")");
}

TEST_P(LateCrash, DuringTheProgramsOwnExitHandlerIsACrash) {
  in_child(options(128 + SIGSEGV), [] {
    const Gpu gpu;
    std::atexit([] {
      elsewhere(crash);
      _exit(own_status);
    });
    exit_with_threads(gpu);
  });
}

TEST_P(LateCrash, OfAThreadThatAFinaliserJoinsIsACrash) {
  in_child(options(128 + SIGSEGV), [] {
    const Gpu gpu;
    set_finaliser([] { std::thread(crash).join(); });
    exit_with_threads(gpu);
  });
}

TEST_P(LateCrash, OfTheExitingThreadIsACrash) {
  const Outcome run = in_child(options(128 + SIGSEGV), [] {
    const Gpu gpu;
    set_finaliser(crash);
    exit_with_threads(gpu);
  });
  EXPECT_SILENT(run);
}

TEST_P(LateCrash, ByAbortIsACrash) {
  in_child(options(128 + SIGABRT), [] {
    const Gpu gpu;
    set_finaliser([] { elsewhere(std::abort); });
    exit_with_threads(gpu);
  });
}

TEST_P(LateCrash, ReachesTheProgramsHandlerFirst) {
  static constexpr int handled = 9;
  in_child(options(handled), [] {
    const Gpu gpu;
    std::signal(SIGSEGV, [](int /*number*/) { _exit(handled); });
    set_finaliser([] { elsewhere(crash); });
    exit_with_threads(gpu);
  });
}

TEST_P(LateCrash, ThatAOneShotHandlerRepairsIsNone) {
  const Outcome run = in_child(options(own_status), [] {
    static char* page = static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const Gpu gpu;
    sysv_signal(SIGSEGV, [](int /*number*/) { mprotect(page, 1, PROT_READ | PROT_WRITE); });
    set_finaliser([] {
      elsewhere([] { *static_cast<volatile char*>(page) = 1; });
      if (*page != 1) _exit(1);
    });
    exit_with_threads(gpu);
  });
  EXPECT_FALSE(run.says("crashed")) << run;
}

TEST_P(LateCrash, HasNoHandlerOfTheLayersDuringTheProgramsExitHandlers) {
  Options without_guards = options(own_status);
  without_guards.flags.emplace_back("--guard=off");
  in_child(without_guards, [] {
    const Gpu gpu;
    std::signal(SIGSEGV, _exit);
    std::atexit([] {
      if (std::signal(SIGSEGV, SIG_DFL) != _exit) _exit(1);
    });
    exit_with_threads(gpu);
  });
}

// For a card with memory of its own, the driver has a handler, and removes it in its finaliser.
TEST_P(LateCrash, AfterTheFinaliserOfIntelsDriverDoesNotChangeTheStatus) {
  in_child(ending_with(own_status, {.flags = flags(), .model = "dg2"}), [] {
    const Gpu gpu;
    set_finaliser([] { elsewhere(crash); });
    exit_with_threads(gpu);
  });
}

TEST(AtExit, AGuardStillCatchesAnotherThread) {
  const Outcome run = in_child({.flags = {"--check=full", "--error-exitcode=3"}, .status = 3}, [] {
    static const auto* gpu = new Gpu;
    static void* freed = gpu->allocate(Kind::host, 4000);
    gpu->free(freed);
    std::thread(pause).detach();
    set_finaliser([] { elsewhere([] { *static_cast<volatile char*>(freed) = 1; }); });
  });
  EXPECT_EQ(run.ids(), Words{"use-after-free"});
}

}  // namespace
}  // namespace zemem::test
