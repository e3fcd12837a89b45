// How a program ends under the layer: by a crash, with threads still running, by pthread_exit, or from a
// signal handler.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <semaphore>

#include "e2e/intercept.hpp"

namespace zemem::test {
namespace {

using namespace std::chrono_literals;

constexpr int own_status = 7;
constexpr int error_status = 9;

// The finaliser runs after the loader's.
void set_finaliser(void (*finaliser)()) {
  void* library = dlopen(test_file("libfinalising_library.so").c_str(), RTLD_NOW);
  *static_cast<void (**)()>(dlsym(library, "zememTestFinaliser")) = finaliser;
}

void crash() {
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 0;
}

// Runs `deed` on another thread, and waits until that thread has ended. A thread that is stuck in a sleep
// counts as ended, so that the exit continues and the test fails instead of hanging.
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

// Leaks a block, whose finding shows whether the leak check has run.
[[noreturn]] void exit_with_threads(const Gpu& gpu) {
  MARKED("leak", gpu.allocate(Kind::host, 1 * MiB));
  std::thread(pause).detach();
  std::exit(own_status);
}

// In full mode the simulator has signal handlers of its own.
class AtExit : public testing::TestWithParam<std::string> {
 protected:
  static Options ending_with(int status, Words flags = {}) {
    flags.push_back("--check=" + GetParam());
    return {.flags = flags, .status = status};
  }
  static Options with_error_exitcode(int status) { return ending_with(status, {"--error-exitcode=9"}); }
};
INSTANTIATE_TEST_SUITE_P(Check, AtExit, testing::Values("basic", "full"), word_as_name);

class CrashAtExit : public AtExit {
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer ends the process at any fault";
  }
};
INSTANTIATE_TEST_SUITE_P(Check, CrashAtExit, testing::Values("basic", "full"), word_as_name);

TEST_P(CrashAtExit, OfAWorkerThatAFinaliserWakesIsACrash) {
  const std::map<int, void (*)()> faults{
      {SIGSEGV, crash},
      {SIGILL, [] { __builtin_trap(); }},
      {SIGABRT, std::abort},
      {SIGBUS, [] {
         const int empty_file = memfd_create("empty", 0);
         *static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, empty_file, 0)) = 0;
       }}};
  for (const auto& fault : faults) {
    for (const Options& options : {ending_with(128 + fault.first), with_error_exitcode(128 + fault.first)}) {
      in_child(options, [&] {
        static void (*const deed)() = fault.second;
        const Gpu gpu;
        set_finaliser([] { elsewhere(deed); });
        exit_with_threads(gpu);
      });
    }
  }
}

TEST_P(CrashAtExit, InTheProgramsOwnHandlerOrOnTheExitingThreadIsACrash) {
  for (const bool is_in_finaliser : {false, true}) {
    EXPECT_SILENT(in_child(ending_with(128 + SIGSEGV), [&] {
      const Gpu gpu;
      is_in_finaliser ? set_finaliser(crash) : void(std::atexit([] { elsewhere(crash); }));
      exit_with_threads(gpu);
    }));
  }
}

TEST_P(CrashAtExit, ReachesTheProgramsHandler) {
  in_child(ending_with(error_status), [] {
    const Gpu gpu;
    std::signal(SIGSEGV, [](int /*number*/) { _exit(error_status); });
    set_finaliser([] { elsewhere(crash); });
    exit_with_threads(gpu);
  });
}

TEST_P(CrashAtExit, ThatAOneShotHandlerRepairsIsNone) {
  in_child(ending_with(own_status), [] {
    static char* page = static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const Gpu gpu;
    sysv_signal(SIGSEGV, [](int /*number*/) { mprotect(page, 1, PROT_READ | PROT_WRITE); });
    set_finaliser([] {
      std::thread([] { *static_cast<volatile char*>(page) = 1; }).join();
      if (*page != 1) _exit(1);
    });
    exit_with_threads(gpu);
  });
}

TEST_P(CrashAtExit, FindsNoHandlerOfTheLayers) {
  in_child(ending_with(own_status, {"--guard=off", "--kernel-checks=off"}), [] {
    const Gpu gpu;
    set_finaliser([] {
      for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
        if (std::signal(number, SIG_DFL) != SIG_DFL) _exit(1);
      }
    });
    exit_with_threads(gpu);
  });
}

// From here on the process is killed if this thread starts another, sleeps, waits, or maps a file, which is
// how the names of stacks are read.
void forbid_slow_work() {
  constexpr sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call : {SYS_clone, SYS_clone3, SYS_nanosleep, SYS_clock_nanosleep, SYS_poll})
    steps.insert(steps.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), kill});
  // Every wait on a futex that a join or a semaphore makes has this operation.
  constexpr unsigned wait_bitset = 9;
  steps.insert(steps.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 5),
                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                             BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0x7f),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wait_bitset, 0, 1), kill,
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  // The report keeps its lock by a mapping that cannot be read.
  steps.insert(steps.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_NONE, 3, 0),
                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[3])),
                             BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_ANONYMOUS, 1, 0), kill,
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    _exit(1);
}

TEST_P(AtExit, NothingSlowFollowsTheLoadersFinaliser) {
  if (sanitized) GTEST_SKIP() << "a sanitizer has slow work of its own at exit";
  for (const bool has_threads : {false, true}) {
    const std::string report = scratch(has_threads ? "threads.json" : "alone.json");
    const Outcome run = in_child(ending_with(own_status, {"--error-exitcode=9", "--report=" + report}), [&] {
      const Gpu gpu;
      set_finaliser(forbid_slow_work);
      MARKED("freed", gpu.free(gpu.allocate(Kind::device, 8 * MiB)));
      MARKED("leak", gpu.allocate(Kind::host, 1 * MiB));
      if (has_threads) std::thread(pause).detach();
      std::exit(own_status);
    });
    EXPECT_STACK(run, "leak", "allocated at", "leak");
    EXPECT_HAS(read_file(report), R"("reason":"exit")");
    EXPECT_HAS(read_file(report), "zemem::test::Gpu::allocate");
  }
}

TEST_P(AtExit, AFindingInTheFinaliserOfALinkedLibraryHasItsNames) {
  const Outcome run = run_under_zemem({.flags = {"--check=" + GetParam(), "--error-exitcode=9"},
                                       .env = {{"FREE_TWICE", "1"}},
                                       .status = error_status},
                                      {test_file("links_owning_library")});
  EXPECT_TRUE(run.finding("double-free").stack_has("at", "finish (owning_library.c:")) << run;
}

// The threads are stopped by a handler that runs after the layer's own. One that called the loader after its
// finaliser could crash, with or without the layer.
TEST_P(AtExit, ThreadsThatAllocateMeanwhileChangeNeitherTheStatusNorTheFindings) {
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Outcome run = in_child(with_error_exitcode(error_status), [&] {
      static const auto* gpu = new Gpu;
      static auto* threads = new std::vector<std::jthread>;
      static std::atomic<int> rounds = 0;
      std::atexit([] { threads->clear(); });
      MARKED("leak", gpu->allocate(Kind::host, 1 * MiB));
      gpu->try_allocate(Kind::host, 0, std::array<void*, 1>{}.data());
      for (int count = 0; count < 3; ++count) {
        threads->emplace_back([](const std::stop_token& stop) {
          for (Bytes size = 1; !stop.stop_requested(); size = size * 7 % 200'003, ++rounds)
            gpu->free(gpu->allocate(std::data(all_kinds)[size % 3], size));
        });
      }
      while (rounds < 100 + 300 * attempt) std::this_thread::yield();
    });
    EXPECT_EQ(run.ids(), (Words{"bad-size", "leak"})) << run;
    EXPECT_STACK(run, "leak", "allocated at", "leak");
  }
}

TEST_P(AtExit, AThreadThatIsStuckInTheDriverHoldsNothingUp) {
  Options options = intercepted({"--check=" + GetParam()});
  options.status = own_status;
  const Outcome run = in_child(options, [] {
    static std::binary_semaphore in_driver(0);
    const Gpu gpu;
    MARKED("leak", gpu.allocate(Kind::host, 1 * MiB));
    set_intercept([](const char* /*function*/) {
      in_driver.release();
      pause();
      return ZE_RESULT_SUCCESS;
    });
    std::thread([&] { gpu.allocate(Kind::host, 2 * MiB); }).detach();
    in_driver.acquire();
    std::exit(own_status);
  });
  EXPECT_STACK(run, "leak", "allocated at", "leak");
}

// The handler is registered before the first allocation, and so runs when the driver's destructors would.
TEST(Exit, AThreadThatEndsLateMakesNoCallOfTheLayersOwn) {
  in_child(intercepted({"--check=off", "--sample-interval=1TiB"}), [] {
    static const auto* gpu = new Gpu;
    static std::binary_semaphore has_freed(0);
    static std::binary_semaphore may_end(0);
    static auto* worker = new std::thread;
    std::atexit([] {
      set_intercept([](const char* /*function*/) -> ze_result_t { _exit(1); });
      may_end.release();
      worker->join();
    });
    *worker = std::thread([] {
      // Freed in this order, the blocks that stay in the thread's cache keep many slabs alive.
      std::vector<void*> blocks(3000);
      for (void*& block : blocks) block = gpu->allocate(Kind::host, 16 * KiB);
      for (std::size_t first = 0; first < 128; ++first) {
        for (std::size_t index = first; index < blocks.size(); index += 128) gpu->free(blocks[index]);
      }
      has_freed.release();
      may_end.acquire();
    });
    has_freed.acquire();
  });
}

TEST(Exit, AGuardStillCatchesAnotherThread) {
  const Outcome run = in_child({.flags = {"--check=full", "--error-exitcode=3"}, .status = 3}, [] {
    static const auto* gpu = new Gpu;
    static void* freed = gpu->allocate(Kind::host, 4000);
    gpu->free(freed);
    set_finaliser([] { std::thread([] { *static_cast<volatile char*>(freed) = 1; }).join(); });
  });
  EXPECT_EQ(run.ids(), Words{"use-after-free"});
}

class PthreadExit : public AtExit {
 protected:
  void SetUp() override {
    if (sanitized)
      GTEST_SKIP()
          << "ThreadSanitizer's own thread keeps the process alive, and the leak checker cannot follow";
  }

  // With main as the last thread and with a worker.
  static void expect_ending(const Options& options, const std::string& way, const Words& ids) {
    for (const Words& last : {Words{}, Words{"worker"}}) {
      Words program{test_file("ends_its_main_thread"), scratch("output"), way};
      program.insert(program.end(), last.begin(), last.end());
      const Outcome run = run_under_zemem(options, program);
      EXPECT_EQ(read_file(scratch("output")), "buffered and handled");
      EXPECT_EQ(run.ids(), ids) << run;
      EXPECT_TRUE(ids.empty() || run.says("clean_up (ends_its_main_thread.c:")) << run;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Check, PthreadExit, testing::Values("basic", "full"), word_as_name);

TEST_P(PthreadExit, KeepsBufferedOutput) { expect_ending(ending_with(0), "free", {}); }

TEST_P(PthreadExit, KeepsItAlsoIfTheHandlersOutlastTheLayersThreads) {
  expect_ending(ending_with(0, {"--report=" + scratch("report.json")}), "slowly", {});
}

TEST_P(PthreadExit, ReportsALeak) { expect_ending(ending_with(0), "leak", {"leak"}); }

TEST_P(PthreadExit, FailsAfterAnError) {
  // Without the run's log, the process has to fail by itself.
  Options options = ending_with(error_status);
  options.late_env["ZEMEM_ERROR_EXITCODE"] = "9";
  expect_ending(options, "twice", {"double-free"});
}

class ExitInHandler : public AtExit {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer's own locks may be held when the signal comes";
  }

  // The variable is set without the command knowing, so the exit status comes from the process itself.
  static Options alone(int status) {
    Options options = ending_with(status);
    options.late_env["ZEMEM_ERROR_EXITCODE"] = "9";
    return options;
  }

  // Repeats the work until a timer's handler exits. The C library's exit and the destructors of GoogleTest
  // and of the loader call free, which with or without the layer hangs on the lock of an interrupted malloc.
  // So the work runs on a thread with an arena of its own, from which nothing that they free may come.
  static void interrupt(std::chrono::microseconds time, const std::function<void()>& work) {
    alarm(60);                                                   // ends a hang sooner than the watchdog would
    std::signal(SIGPROF, [](int /*number*/) { std::exit(0); });  // NOLINT(bugprone-signal-handler)
    work();  // the first allocation registers an exit handler, which can grow the C library's list of them
    std::latch is_blocked_in_main(1);
    std::thread worker([&] {
      is_blocked_in_main.wait();
      work();  // a thread's first malloc or free takes the thread's cache from its arena
      const itimerval once{.it_value = {0, time.count()}};
      setitimer(ITIMER_PROF, &once, nullptr);
      for (;;) work();
    });
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &timer, nullptr);
    is_blocked_in_main.count_down();
    worker.join();
  }
};
INSTANTIATE_TEST_SUITE_P(Check, ExitInHandler, testing::Values("basic", "full"), word_as_name);

TEST_P(ExitInHandler, DuringAnAllocationNeitherHangsNorHidesAnError) {
  for (int attempt = 0; attempt < 20 && !HasFailure(); ++attempt) {
    const bool has_error = attempt % 2 == 0;
    Options options = alone(has_error ? error_status : 0);
    // A block may be live when the signal comes between two calls.
    write_file(scratch("rules"), "leak:*");
    options.flags.push_back("--suppressions=" + scratch("rules"));
    in_child(options, [&] {
      const Gpu gpu;
      if (has_error) gpu.try_allocate(Kind::host, 0, std::array<void*, 1>{}.data());
      Bytes size = 1;
      interrupt(1000us + attempt * 300us,
                [&] { gpu.free(gpu.allocate(Kind::host, size = size * 7 % 2'000'003)); });
    });
  }
}

TEST_P(ExitInHandler, DuringTheProgramsOwnMallocDoesNotHang) {
  for (int attempt = 0; attempt < 10 && !HasFailure(); ++attempt) {
    in_child(ending_with(0), [&] {
      const Gpu gpu;
      gpu.allocate(Kind::host, 1 * MiB);
      interrupt(1000us + attempt * 300us, [] { std::free(std::calloc(1, 5000)); });
    });
  }
}

TEST_P(ExitInHandler, WhileTheLayerRegistersItsExitHandlerDoesNotHang) {
  run_under_zemem(ending_with(own_status), {test_file("exits_in_atexit")});
}

TEST_P(ExitInHandler, InsideTheDriverSaysThatLeaksWereNotChecked) {
  Options options = intercepted({"--check=" + GetParam(), "--error-exitcode=9"});
  const Outcome run = in_child(options, [] {
    const Gpu gpu;
    std::signal(SIGUSR1, [](int /*number*/) { std::exit(0); });  // NOLINT(bugprone-signal-handler)
    set_intercept([](const char* /*function*/) { return static_cast<ze_result_t>(raise(SIGUSR1)); });
    gpu.allocate(Kind::host, 1 * MiB);
  });
  EXPECT_HAS(run.err, "leaks were not checked");
}

TEST_P(ExitInHandler, OutsideAnyCallStillChecksLeaks) {
  const Outcome run = in_child(ending_with(own_status), [] {
    const Gpu gpu;
    MARKED("leak", gpu.allocate(Kind::host, 1 * MiB));
    std::signal(SIGUSR1, [](int /*number*/) { std::exit(own_status); });  // NOLINT(bugprone-signal-handler)
    raise(SIGUSR1);
  });
  EXPECT_STACK(run, "leak", "allocated at", "leak");
}

}  // namespace
}  // namespace zemem::test
