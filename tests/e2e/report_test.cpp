// What --report and --timeline leave on disk, and what `zemem report` makes of it.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

namespace fs = std::filesystem;

nlohmann::json json_in(const std::string& path) { return nlohmann::json::parse(read_file(path)); }

std::string reading(Words arguments) {
  arguments.insert(arguments.begin(), {zemem_command(), "report"});
  const Outcome run = run_program(arguments);
  EXPECT_EQ(run.status, 0) << run;
  return run.out;
}

// As `zemem report` prints a frame.
std::string line_of(const Outcome& run, std::string_view label) {
  const std::string place = run.place(label);
  return place.substr(0, place.size() - 1);
}

void allocate_and_free() {
  const Gpu gpu;
  gpu.free(gpu.allocate(Kind::device, 1 * MiB));
}

// Suite label: threads
TEST(Report, HoldsTheRunAndIsForItsOwnerAlone) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path, "--budget=50%"}, .model = "tgllp"}, [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::shared, 8 * MiB));
    gpu.allocate(Kind::device, 100);
    gpu.allocate(Kind::host, 1 * MiB);
  });
  const auto report = json_in(path);
  EXPECT_EQ(report.at("version"), 2);
  EXPECT_EQ(report.at("process").at("reason"), "exit");
  EXPECT_EQ(report.at("settings").at("budget"), "50%");
  EXPECT_EQ(report.at("totals").at("requests"), 3);
  const auto& device = report.at("devices").at(0);
  EXPECT_EQ(device.at("max_alloc"), default_max_alloc);
  EXPECT_EQ(device.at("memory").at("kinds").at("shared").at("peak_held"), 8 * MiB);
  EXPECT_EQ(device.at("memory").at("kinds").at("device").at("requested"), 100);
  EXPECT_EQ(report.at("host").at("usage").at("held"), 1 * MiB);
  EXPECT_EQ(report.at("pools").at(0).at("slabs").at(0).at("live_blocks"), 1);
  ASSERT_EQ(report.at("recent_calls").size(), 4U);
  EXPECT_EQ(report.at("recent_calls").at(1).at("function"), "zeMemFree");
  EXPECT_EQ(report.at("recent_calls").at(1).at("address"), report.at("recent_calls").at(0).at("address"));
  EXPECT_EQ(report.at("findings").at(0).at("id"), "leak");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Report, AndTheLogNameTheHolderAfterTheProcessDies) {
  for (const int signal : {SIGABRT, SIGKILL}) {
    for (const Bytes size : {4 * MiB, 16 * KiB}) {
      const std::string stem = scratch(std::to_string(signal + size));
      const Outcome run =
          in_child({.flags = {"--report", stem + ".json", "--log-file", stem + ".log"},
                    .env = {{"ZEMEM_SIM_TOTAL", "16MiB"}},
                    .status = 128 + signal},
                   [&] {
                     const Gpu gpu;
                     void* block = nullptr;
                     while (MARKED("loop", gpu.try_allocate(Kind::device, size, &block)) == 0) {
                     }
                     raise(signal);
                   });
      // Pooled blocks are sampled, and their sum is within one window, a 32nd, of the truth.
      const auto failure = json_in(stem + ".json").at("profiles").at(0);
      const Bytes held = failure.at("sites").at(0).at("bytes");
      EXPECT_EQ(failure.at("moment"), "failure");
      EXPECT_NEAR(held, 16 * MiB, size == 4 * MiB ? 0 : 16 * MiB / 32);
      EXPECT_HAS(read_file(stem + ".log"), size == 4 * MiB ? "Holder: 16 MiB" : "Holder: ~1");
      EXPECT_HAS(read_file(stem + ".log"), run.place("loop"));
      EXPECT_HAS(reading({stem + ".json"}), line_of(run, "loop"));
    }
  }
}

TEST(Report, IsWrittenAtSigtermOfWhichTheProgramStillDies) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path}, .status = 128 + SIGTERM}, [] {
    const Gpu gpu;
    for (int round = 0; round < 5; ++round) gpu.allocate(Kind::device, 100);
    // As with `timeout`, which signals the process and then its group.
    std::thread([] { raise(SIGTERM); }).detach();
    kill(getpid(), SIGTERM);
    pause();
  });
  EXPECT_EQ(json_in(path).at("process").at("reason"), "terminate");
  EXPECT_EQ(json_in(path).at("totals").at("live_blocks"), 5);
}

TEST(Report, IsWrittenAtSigtermAlsoIfThatInterruptsTheLayer) {
  // The loop is inside the layer for most of its time.
  for (const std::string round : {"1", "2", "3", "4"}) {
    const std::string path = scratch(round + ".json");
    in_child({.flags = {"--report", path}, .status = 128 + SIGTERM}, [] {
      const Gpu gpu;
      gpu.allocate(Kind::device, 100);
      std::thread([busy = pthread_self()] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        pthread_kill(busy, SIGTERM);  // NOLINT(bugprone-bad-signal-to-kill-thread): the process is to end
      }).detach();
      for (;;) gpu.free(gpu.allocate(Kind::device, 100));
    });
    EXPECT_EQ(json_in(path).at("process").at("reason"), "terminate");
  }
}

TEST(Report, LeavesSigtermToAProgramThatHandlesOrIgnoresIt) {
  static struct sigaction earlier {};
  static volatile std::sig_atomic_t handled = 0;
  for (const std::string when : {"before", "after", "ignored"}) {
    const std::string path = scratch(when + ".json");
    in_child({.flags = {"--report", path}}, [&] {
      struct sigaction own {};
      // Many libraries pass a signal on to the handler that they found.
      const auto passes_on = [](int signal) {
        handled = 1;
        if (earlier.sa_handler != SIG_DFL) earlier.sa_handler(signal);
      };
      own.sa_handler = when == "ignored" ? SIG_IGN : +passes_on;
      if (when == "after") allocate_and_free();
      sigaction(SIGTERM, &own, &earlier);
      allocate_and_free();
      raise(SIGTERM);
      EXPECT_EQ(handled == 1, when != "ignored");
    });
    EXPECT_EQ(json_in(path).at("process").at("reason"), "exit");
  }
}

// A different call path for each number below 2^depth.
void* allocate_by_path(const Gpu& gpu, unsigned path, int depth) {
  if (depth == 0) return gpu.allocate(Kind::device, 1 * KiB);
  if (path % 2 == 0) return allocate_by_path(gpu, path / 2, depth - 1);
  return allocate_by_path(gpu, (path - 1) / 2, depth - 1);
}

TEST(Report, CountsTheLeaksAndCallPathsThatItDoesNotList) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path, "--check=full"}}, [] {
    const Gpu gpu;
    for (unsigned each = 0; each < 700; ++each) allocate_by_path(gpu, each, 10);
  });
  const std::string summary = reading({path});
  EXPECT_HAS(summary, "Findings: 700 errors");
  EXPECT_HAS(summary, "leak was found at 660 more places (660 KiB)");
  EXPECT_HAS(summary, "700 KiB   100%     700");
  EXPECT_HAS(summary, "200    via (other callers)");
}

TEST(Report, ShowsRequestedBytesFallAfterABurstOfFrees) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path}}, [] {
    const Gpu gpu;
    std::vector<void*> blocks(2000);
    // First enough changes to fill the history, which then merges neighbours.
    for (int round = 0; round < 8; ++round) {
      for (void*& block : blocks) block = gpu.allocate(Kind::device, 32 * KiB);
      for (std::size_t index = 0; index < blocks.size(); index += round == 7 ? 2 : 1) gpu.free(blocks[index]);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    gpu.allocate(Kind::device, 64 * MiB);
  });
  const auto history = json_in(path).at("devices").at(0).at("memory").at("history");
  const auto length = [&](std::size_t index) {
    return history[index + 1][0].get<double>() - history[index][0].get<double>();
  };
  std::size_t pause = history.size() - 2;
  while (pause > 0 && length(pause) < 0.25) --pause;
  EXPECT_NEAR(history[pause][2].get<double>(), 32.0 * KiB * 1000, 2 * MiB) << history;
}

TEST(Report, CommandGivesStatus2WhenItsOwnMemoryRunsOut) {
  if (sanitized) GTEST_SKIP() << "a sanitizer cannot start under a memory limit";
  std::string values = "[0],";
  while (values.size() < 8 * MiB) values += values;
  write_file(scratch("large.json"), R"({"later":[)" + values + "0]}");
  const Outcome run = run_program({"sh", "-c", R"(ulimit -v 100000 && exec "$@")", "sh", zemem_command(),
                                   "report", scratch("large.json"), "--html", scratch("mem.html")});
  EXPECT_EQ(run.status, 2) << run;
  EXPECT_HAS(run.err, "zemem: out of memory");
}

TEST(Report, KeepsUpWithGrowthWhereNothingFails) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path}, .status = 128 + SIGKILL}, [] {
    const Gpu gpu;
    for (int round = 0; round < 1000; ++round) gpu.allocate(Kind::device, 1 * MiB);
    raise(SIGKILL);
  });
  EXPECT_GT(json_in(path).at("totals").at("usage").at("held"), 400 * MiB);
}

TEST(Report, NamesTheBlockAtAFaultAddress) {
  const std::string path = scratch("mem.json");
  const Outcome run =
      in_child({.flags = {"--report", path, "--check=full"}, .model = "pvc", .status = 128 + SIGABRT}, [] {
        const Gpu gpu;
        void* live = MARKED("live", gpu.allocate(Kind::device, 1000));
        void* freed = gpu.allocate(Kind::device, 1 * MiB);
        MARKED("free", gpu.free(freed));
        std::printf("%p\n%p\n%p\n", offset(live, 24), offset(live, 1004), offset(freed, 4096));
        std::fflush(stdout);
        std::abort();
      });
  std::istringstream addresses(run.out);
  const auto next_answer = [&] {
    std::string address;
    addresses >> address;
    return reading({path, "--address", address});
  };
  const std::string inside = next_answer();
  EXPECT_HAS(inside, "24 bytes into");
  EXPECT_HAS(inside, line_of(run, "live"));
  EXPECT_HAS(next_answer(), "4 bytes past");
  const std::string stale = next_answer();
  EXPECT_HAS(stale, "freed");
  EXPECT_HAS(stale, line_of(run, "free"));
}

TEST(Report, OfAMillionBlocksHasAFewMegabytes) {
  if (sanitized) GTEST_SKIP() << "it takes too long under a sanitizer";
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path}}, [] {
    const Gpu gpu;
    for (int round = 0; round < 1'000'000; ++round) gpu.allocate(Kind::device, 64);
  });
  EXPECT_LT(fs::file_size(path), 5 * MiB);
  EXPECT_HAS(reading({path, "--html", scratch("mem.html")}), "1000000 live blocks");
  EXPECT_LT(fs::file_size(scratch("mem.html")), 5 * MiB);
}

TEST(Report, AndTheTimelineGiveOneMessageEachWhereTheyCannotBeWritten) {
  const auto grow = [] {
    const Gpu gpu;
    for (Bytes size = 1 * MiB; size < 1 * GiB; size *= 2) gpu.free(gpu.allocate(Kind::device, size));
  };
  const Outcome bad_path =
      in_child({.flags = {"--report", scratch("no/mem.json"), "--timeline", scratch("no/time.json")}}, grow);
  EXPECT_HAS(bad_path.err, "no/mem.json: No such file");
  EXPECT_EQ(std::ranges::count(bad_path.err, '\n'), 2) << bad_path;

  const Outcome no_room =
      in_child({.flags = {"--report", scratch("mem.json"), "--timeline", scratch("time.json")}}, [&] {
        const rlimit limit{600, 600};
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        grow();
      });
  EXPECT_EQ(std::ranges::count(no_room.err, '\n'), 2) << no_room;
  EXPECT_TRUE(json_in(scratch("time.json")).is_array());
}

TEST(Report, StaysValidIfThereIsNoRoomToAppendAFailure) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path, "--budget=4MiB"}, .status = 128 + SIGKILL}, [&] {
    const Gpu gpu;
    void* refused = nullptr;
    for (int failure = 0; failure < 40; ++failure) {
      // So far each failure has had a whole report.
      const rlim_t room = failure == 32 ? fs::file_size(path) + 10 : 0;
      const rlimit limit{room, room};
      if (room != 0) setrlimit(RLIMIT_FSIZE, &limit);
      gpu.try_allocate(Kind::device, 8 * MiB, &refused);
    }
    raise(SIGKILL);
  });
  EXPECT_GE(json_in(path).at("profiles").at(1).at("failure").at("number"), 32);
}

TEST(Report, OfAChildProcessDoesNotReplaceItsParents) {
  const Outcome run = in_child({.flags = {"--report", scratch("mem.json")}}, [] {
    allocate_and_free();
    EXPECT_EQ(std::system((installed("bin/levelZeroAlloc") + " 4096 >/dev/null").c_str()), 0);
  });
  EXPECT_HAS(run.err, "another process has the report's path");
  std::multiset<int> requests;
  for (const auto& file : fs::directory_iterator(scratch(""))) {
    if (file.path().extension() == ".json")
      requests.insert(json_in(file.path()).at("totals").at("requests").get<int>());
  }
  EXPECT_EQ(requests, (std::multiset{1, 3}));
}

TEST(Report, KeepsTheProgramsNameAsTextWhateverItsBytes) {
  const std::string program = scratch("a\x1b[31m\n\"\xff</script>x");
  fs::create_directories(fs::path(program).parent_path());
  fs::copy_file(test_file("libleaking_library.so"), program, fs::copy_options::skip_existing);
  run_program({"strip", program});
  const Outcome run = in_child(
      {.flags = {"--check=full", "--report", scratch("mem.json"), "--timeline", scratch("time.json")}},
      [&] { ASSERT_NE(dlopen(program.c_str(), RTLD_NOW), nullptr); });
  EXPECT_EQ(run.ids(), Words{"leak"}) << run;
  EXPECT_HAS(json_in(scratch("mem.json")).dump(), "a\\u001b[31m\\n\\\"\xEF\xBF\xBD</script>x");
  EXPECT_FALSE(contains(run.err + reading({scratch("mem.json"), "--html", scratch("mem.html")}), "\x1b"));
  EXPECT_FALSE(contains(read_file(scratch("mem.html")), "</script>x"));
}

TEST(Report, OfManyRanksMergesAndListsASharedFindingOnce) {
  const Outcome run = run_program({"mpirun", "-n", "3", zemem_command(), "run", "--simulate",
                                   "--report=" + scratch("mem.%r.json"), "--",
                                   installed("bin/levelZeroAlloc"), "5GiB", "--kind", "device"});
  ASSERT_EQ(run.ids(), Words(3, "over-max-alloc")) << run;
  EXPECT_EQ(json_in(scratch("mem.2.json")).at("process").at("rank"), 2);
  const std::string summary = reading({scratch("mem.0.json"), scratch("mem.1.json"), scratch("mem.2.json")});
  EXPECT_HAS(summary, "ranks 0-2");
  EXPECT_EQ(summary.find("[over-max-alloc]"), summary.rfind("[over-max-alloc]")) << summary;
}

TEST(Timeline, HasCountersCallsAndFindingsAndOpensAfterACrash) {
  const std::string path = scratch("time.json");
  in_child({.flags = {"--timeline", path}, .status = 128 + SIGKILL}, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::device, 100);
    gpu.free(block);
    zeMemFree(gpu.context, block);
    raise(SIGKILL);
  });
  Words events;
  for (const auto& event : json_in(path)) {
    const bool is_counter = event.at("name") == "device 0 bytes" && event.at("ph") == "C";
    if (is_counter || event.at("ph") == "i")
      events.push_back(is_counter ? event.at("args").dump() : event.at("name").get<std::string>());
  }
  EXPECT_EQ(events, (Words{"zeMemAllocDevice", R"({"held":2097152,"requested":100})", "zeMemFree",
                           R"({"held":2097152,"requested":0})", "error[double-free]"}));
}

}  // namespace
}  // namespace zemem::test
