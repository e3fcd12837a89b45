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

TEST(Report, HoldsTheRunAndIsForItsOwnerAlone) {
  const std::string path = scratch("mem.json");
  in_child({.flags = {"--report", path, "--budget=50%"}, .model = "tgllp"}, [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::shared, 8 * MiB));
    gpu.allocate(Kind::device, 100);
    gpu.allocate(Kind::host, 1 * MiB);
  });
  const auto report = json_in(path);
  EXPECT_EQ(report.at("version"), 1);
  EXPECT_EQ(report.at("process").at("reason"), "exit");
  EXPECT_EQ(report.at("settings").at("budget"), "50%");
  EXPECT_EQ(report.at("totals").at("requests"), 3);
  const auto& device = report.at("devices").at(0);
  EXPECT_EQ(device.at("max_alloc"), default_max_alloc);
  EXPECT_EQ(device.at("memory").at("kinds").at("shared").at("peak_held"), 8 * MiB);
  EXPECT_EQ(device.at("memory").at("kinds").at("device").at("requested"), 100);
  EXPECT_EQ(report.at("host").at("usage").at("held"), 1 * MiB);
  EXPECT_EQ(report.at("pools").at(0).at("slabs").at(0).at("live_blocks"), 1);
  EXPECT_EQ(report.at("recent_calls").size(), 3U);
  EXPECT_EQ(report.at("findings").at(0).at("id"), "leak");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

// Field case 7.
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
      EXPECT_HAS(read_file(stem + ".log"), "Holder: 16 MiB");
      EXPECT_HAS(read_file(stem + ".log"), run.place("loop"));
      EXPECT_EQ(json_in(stem + ".json").at("sites").at(0).at("live_bytes"), 16 * MiB);
      EXPECT_HAS(reading({stem + ".json"}), line_of(run, "loop"));
    }
  }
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

// Field case 13.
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
