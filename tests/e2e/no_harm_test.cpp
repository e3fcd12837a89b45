// A program's descriptors, signals, cancellation and exit status are its own, with every output on.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

class NoHarm : public testing::TestWithParam<std::string> {
 protected:
  static Options to_stderr() { return {.flags = {"--check=" + GetParam()}}; }

  static Options with_every_output() {
    return {.flags = {"--check=" + GetParam(), "--log-level=trace", "--log-file=" + scratch("log"),
                      "--report=" + scratch("report.json"), "--timeline=" + scratch("timeline.json")}};
  }
};
INSTANTIATE_TEST_SUITE_P(Check, NoHarm, testing::Values("basic", "full"), word_as_name);

// Every call gives a finding with a stack, and rewrites the report.
void ask_too_much(const Gpu& gpu) {
  void* block = nullptr;
  EXPECT_NE(gpu.try_allocate(Kind::device, 5 * GiB, &block), ZE_RESULT_SUCCESS);
}

std::set<int> open_descriptors() {
  std::set<int> numbers;
  for (int number = 0; number < 1024; ++number) {
    if (fcntl(number, F_GETFD) != -1) numbers.insert(number);
  }
  return numbers;
}

TEST_P(NoHarm, FilesThatTakeTheNumbersOfClosedDescriptorsAreLeftAlone) {
  in_child(with_every_output(), [] {
    const Gpu gpu;
    write_file(scratch("data"), "0123456789");
    ask_too_much(gpu);
    const int highest = std::max(*open_descriptors().rbegin(), 16);
    ASSERT_EQ(close_range(3, ~0U, 0), 0);
    const int file = open(scratch("data").c_str(), O_RDWR);
    for (int number = file + 1; number <= highest; ++number) dup2(file, number);

    std::thread([&] {
      ask_too_much(gpu);
      gpu.allocate(Kind::device, 1 * MiB);
    }).join();

    EXPECT_EQ(lseek(file, 0, SEEK_CUR), 0);
    EXPECT_EQ(open_descriptors().size(), highest + 1U);
  });
  EXPECT_EQ(read_file(scratch("data")), "0123456789");
  EXPECT_HAS(read_file(scratch("log")), "[leak]");
  EXPECT_HAS(nlohmann::json::parse(read_file(scratch("timeline.json"))).dump(), "[leak]");
  EXPECT_HAS(read_file(scratch("report.json")), R"("exit")");
}

TEST_P(NoHarm, StacksAndTheReportTakeNoDescriptor) {
  if (sanitized) GTEST_SKIP() << "under ThreadSanitizer the layer shares the program's descriptors";
  Options options = to_stderr();
  options.flags.push_back("--report=" + scratch("report.json"));
  const Outcome run = in_child(options, [] {
    const std::set<int> before = open_descriptors();
    const Gpu gpu;
    ask_too_much(gpu);
    EXPECT_EQ(open_descriptors(), before);
  });
  EXPECT_HAS(run.finding("over-max-alloc").text, "no_harm_test.cpp:");
}

TEST_P(NoHarm, ALogAtADescriptorsPathDoesNotFollowItToAnotherFile) {
  const Outcome run = in_child({.flags = {"--check=" + GetParam(), "--log-file=/dev/fd/1"}}, [] {
    const Gpu gpu;
    ASSERT_EQ(close_range(3, ~0U, 0), 0);
    close(STDOUT_FILENO);
    ASSERT_EQ(creat(scratch("data").c_str(), 0600), STDOUT_FILENO);
    ask_too_much(gpu);
  });
  EXPECT_EQ(read_file(scratch("data")), "");
  EXPECT_HAS(run.err, "cannot write the log");
}

TEST_P(NoHarm, FindingsDoNotLandInAFileThatTookDescriptorTwo) {
  for (const bool before_the_layer_starts : {true, false}) {
    in_child(to_stderr(), [&] {
      std::optional<Gpu> gpu;
      if (!before_the_layer_starts) gpu.emplace();
      close(STDERR_FILENO);
      ASSERT_EQ(creat(scratch("data").c_str(), 0600), STDERR_FILENO);
      if (!gpu) gpu.emplace();
      ask_too_much(*gpu);
    });
    EXPECT_EQ(read_file(scratch("data")), "");
  }
}

TEST_P(NoHarm, FindingsFollowAStderrThatIsRedirectedOnPurpose) {
  const Outcome run = in_child(to_stderr(), [] {
    const Gpu gpu;
    const int original = dup(STDERR_FILENO);
    dup2(creat(scratch("by-dup2").c_str(), 0600), STDERR_FILENO);
    ask_too_much(gpu);
    ASSERT_NE(std::freopen(scratch("by-freopen").c_str(), "w", stderr), nullptr);
    ask_too_much(gpu);
    dup3(original, STDERR_FILENO, 0);
    // A child that shares this process's memory, as those of Python's subprocess do, has its own stderr.
    const pid_t child = vfork();  // NOLINT(bugprone-*, clang-analyzer-*)
    if (child == 0) _exit(dup2(STDIN_FILENO, STDERR_FILENO));
    waitpid(child, nullptr, 0);
    ask_too_much(gpu);
  });
  for (const std::string& text : {read_file(scratch("by-dup2")), read_file(scratch("by-freopen")), run.err})
    EXPECT_HAS(text, "[over-max-alloc]");
}

void lose_the_reader_of_stderr() {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  dup2(ends[1], STDERR_FILENO);
  close(ends[0]);
}

TEST_P(NoHarm, OnlyTheProgramsOwnWriteToABrokenPipeRaisesSigpipe) {
  for (const bool writes : {false, true}) {
    Options options = to_stderr();
    options.status = writes ? 128 + SIGPIPE : 0;
    // The dispatcher complains of this one by itself.
    options.env["ZE_ENABLE_LAYERS"] = "nonsense";
    in_child(options, [&] {
      std::signal(SIGPIPE, SIG_DFL);
      lose_the_reader_of_stderr();
      ask_too_much(Gpu());
      if (writes) std::fputs("mine", stderr);
    });
  }
}

TEST_P(NoHarm, ABlockedSigpipeIsPendingOnlyIfTheProgramRaisedIt) {
  in_child(to_stderr(), [] {
    const Gpu gpu;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    lose_the_reader_of_stderr();
    ask_too_much(gpu);
    sigpending(&signals);
    EXPECT_EQ(sigismember(&signals, SIGPIPE), 0);
    raise(SIGPIPE);
    ask_too_much(gpu);
    sigpending(&signals);
    EXPECT_EQ(sigismember(&signals, SIGPIPE), 1);
  });
}

TEST_P(NoHarm, OutputsThatReachTheFileSizeLimitRaiseNoSignal) {
  const Outcome run = in_child(with_every_output(), [] {
    const rlimit small{1024, 1024};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
    const Gpu gpu;
    for (int round = 0; round < 100; ++round) gpu.free(gpu.allocate(Kind::device, 256));
    ask_too_much(gpu);
  });
  EXPECT_HAS(run.err, "cannot write the log: File too large");
  EXPECT_TRUE(nlohmann::json::accept(read_file(scratch("timeline.json"))));
}

TEST_P(NoHarm, ACancelledThreadEndsAtItsOwnCancellationPoint) {
  if (sanitized)
    GTEST_SKIP() << "a sanitizer's own work at the end of a thread is not safe from cancellation";
  in_child(with_every_output(), [] {
    static const Gpu gpu;
    static int calls_finished = 0;
    const auto work = [](void*) -> void* {
      pthread_cancel(pthread_self());
      void* block = nullptr;
      // Each of these writes the log and the timeline, and the first also names a stack and writes the
      // report.
      gpu.try_allocate(Kind::device, 5 * GiB, &block);
      gpu.try_allocate(Kind::device, 64 * MiB, &block);
      zeMemFree(gpu.context, block);
      calls_finished = 3;
      pthread_testcancel();
      return nullptr;
    };
    pthread_t thread{};
    void* result = nullptr;
    ASSERT_EQ(pthread_create(&thread, nullptr, work, nullptr), 0);
    pthread_join(thread, &result);
    EXPECT_EQ(result, PTHREAD_CANCELED);
    EXPECT_EQ(calls_finished, 3);
    ask_too_much(gpu);
  });
}

TEST_P(NoHarm, AThreadThatIsToBeCancelledCanStillEndTheProcess) {
  if (sanitized)
    GTEST_SKIP() << "a sanitizer's own work at the end of a thread is not safe from cancellation";
  Options options = with_every_output();
  options.status = 7;
  in_child(options, [] {
    const Gpu gpu;
    gpu.allocate(Kind::device, 1 * MiB);
    std::thread(pause).detach();
    pthread_cancel(pthread_self());
    std::exit(7);
  });
  EXPECT_HAS(read_file(scratch("log")), "[leak]");
}

// From here on the process is killed if this thread looks at a path, or starts a thread that could.
void forbid_paths() {
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call :
       {SYS_openat, SYS_readlink, SYS_readlinkat, SYS_newfstatat, SYS_clone, SYS_clone3}) {
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
  }
  steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

// That is what would make a stack slow. The benchmark gives the time itself.
TEST_P(NoHarm, ANewCallSiteCostsNoLookAtTheFileSystem) {
  const Outcome run = in_child(to_stderr(), [] {
    const Gpu gpu;
    std::thread([&] {
      gpu.allocate(Kind::host, 1 * MiB);
      MARKED("new site", forbid_paths(), gpu.allocate(Kind::host, 2 * MiB));
    }).join();
  });
  EXPECT_STACK(run, "leak", "allocated at", "new site");
}

TEST_P(NoHarm, AFinaliserMayJoinAThreadThatFrees) {
  const Outcome run = in_child(
      to_stderr(), [] { ASSERT_NE(dlopen(test_file("libjoining_library.so").c_str(), RTLD_NOW), nullptr); });
  EXPECT_HAS(run.out, "free gave ");
}

TEST_P(NoHarm, ADaemonThatDoesAllOfThisKeepsItsStatusAndItsFiles) {
  if (sanitized)
    GTEST_SKIP() << "a sanitizer's own work at the end of a thread is not safe from cancellation";
  const char* chosen = std::getenv("ZEMEM_TESTED_RUNS");
  const int runs = chosen == nullptr ? 10 : std::atoi(chosen);
  write_file(scratch("from"), "0123456789");
  for (int run = 0; run < runs; ++run) {
    // Every other run has the fast paths, and its log on stderr, whose reader goes away.
    Options options = with_every_output();
    if (run % 2 == 1) options.flags = {"--check=" + GetParam(), "--report=" + scratch("report.json")};
    // Intel's driver has static destructors of its own.
    if (run % 4 >= 2) options.model = "tgllp";
    options.status = 7;
    run_under_zemem(options, {test_file("rough_daemon"), scratch("from"), scratch("to")});
    ASSERT_EQ(read_file(scratch("from")), "0123456789");
    ASSERT_EQ(read_file(scratch("to")), "0123456789");
    for (const char* name : {"to", "log", "report.json", "timeline.json"})
      std::filesystem::remove(scratch(name));
  }
}

}  // namespace
}  // namespace zemem::test
