// The start and the end of a process, fork and exec, and hosts that bring their own runtime.
#include <sys/resource.h>
#include <sys/wait.h>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using ProcessLife = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Check, ProcessLife, testing::Values("basic", "full"), word_as_name);

Options strict(const std::string& check, const std::string& model = "host") {
  return {.flags = {"--check=" + check, "--error-exitcode=9"}, .model = model};
}

// The program gets the layer, frees its block, and nothing is found.
void expect_clean_run(Options options, const std::string& program) {
  // No guarded block is pooled.
  options.flags.insert(options.flags.end(), {"--log-level=info", "--guard=off"});
  const Outcome run = run_under_zemem(options, {test_file(program)});
  EXPECT_TRUE(run.out.starts_with("free gave 0\n")) << run;
  EXPECT_EQ(run.ids(), Words{}) << run;
  EXPECT_EQ(run.summary().value_or(Summary{}).percent_pooled, 100) << run;
}

void churn_until(const Gpu& gpu, const std::atomic<bool>& stop, std::atomic<int>& rounds) {
  for (Bytes size = 1; !stop; size = size * 7 % 200'003, ++rounds) {
    void* block = nullptr;
    const Kind kind = std::data(all_kinds)[size % 3];
    if (gpu.try_allocate(kind, size, &block) == ZE_RESULT_SUCCESS) zeMemFree(gpu.context, block);
  }
}

// Suite label: threads
TEST_P(ProcessLife, AFreeFromAStaticDestructorIsNoLeak) {
  for (const char* model : {"host", "tgllp"}) expect_clean_run(strict(GetParam(), model), "static_owner");
}

TEST_P(ProcessLife, AFreeFromTheFinaliserOfALinkedLibraryIsNoLeak) {
  for (const char* model : {"host", "tgllp"})
    expect_clean_run(strict(GetParam(), model), "links_owning_library");
}

TEST_P(ProcessLife, AFreeFromTheFinaliserOfALibraryOpenedLaterIsAsWithoutTheLayer) {
  const auto body = [] {
    const Gpu gpu;
    ASSERT_NE(dlopen(test_file("libowning_library.so").c_str(), RTLD_NOW), nullptr);
  };
  const Outcome bare = in_child({.layer = false}, body);
  // A loader that has shut down by then refuses the call, and the layer never hears of it.
  const bool reaches_the_driver = bare.out == "free gave 0\n";
  const Outcome run = in_child({.flags = {"--check=" + GetParam()}}, body);
  EXPECT_EQ(run.out, bare.out);
  EXPECT_EQ(run.ids(), reaches_the_driver ? Words{} : Words{"leak"}) << run;
}

TEST_P(ProcessLife, TheLoaderMayBeOpenedClosedAndOpenedAgain) {
  for (const char* model : {"host", "tgllp"}) expect_clean_run(strict(GetParam(), model), "reopens_loader");
}

TEST_P(ProcessLife, AProgramBuiltWithAddressSanitizerRuns) {
  if (sanitized) GTEST_SKIP() << "this whole build has a sanitizer";
  for (const char* model : {"host", "tgllp"})
    expect_clean_run(strict(GetParam(), model), "static_owner_asan");
}

TEST_P(ProcessLife, AProgramBuiltWithThreadSanitizerSeesNoRace) {
  if (sanitized) GTEST_SKIP() << "this whole build has a sanitizer";
  expect_clean_run(strict(GetParam()), "hands_over_blocks_tsan");
}

TEST_P(ProcessLife, TheReportsThreadDoesNotKeepAProcessAlive) {
  if (sanitized) GTEST_SKIP() << "ThreadSanitizer's own thread does, and the leak checker cannot follow";
  Options options = strict(GetParam());
  options.flags.push_back("--report=" + scratch("report.json"));
  expect_clean_run(options, "ends_its_main_thread");
  EXPECT_HAS(read_file(scratch("report.json")), R"("exit")");
}

TEST_P(ProcessLife, AProgramKeepsItsOwnSpdlogFmtAndExceptions) {
  const Outcome run = run_under_zemem({.flags = {"--check=" + GetParam()}}, {test_file("own_spdlog")});
  EXPECT_EQ(run.out, "mine: before 1\nmine: after 2\n");
  EXPECT_EQ(run.ids(), Words{"leak"});
  EXPECT_FALSE(run.says("mine")) << run;
}

TEST(Initialisation, ZeInitZesInitAndZeInitDriversWorkInAnyOrder) {
  SKIP_WITHOUT(newer::init_drivers);
  std::string order = "dsz";
  do {
    const Outcome run = in_child({.flags = {"--log-level=info"}}, [&] {
      std::optional<Gpu> gpu;
      std::vector<void*> blocks;
      for (const char call : order) {
        newer::FlagsDesc gpus{{newer::init_drivers_type}, newer::gpu_driver_flag};
        std::uint32_t count = 1;
        ze_driver_handle_t driver = nullptr;
        if (call == 'd') REQUIRE_ZE(newer::init_drivers(&count, &driver, &gpus));
        if (call == 's') REQUIRE_ZE(newer::sysman_init(0));
        if (call == 'z') gpu.emplace();
        if (gpu) blocks.push_back(gpu->allocate(Kind::device, 256));
      }
      if (!gpu) FAIL();
      while (blocks.size() < 4) blocks.push_back(gpu->allocate(Kind::device, 256));
      EXPECT_EQ(gpu->counters().allocations_made, 1U);
      for (void* block : blocks) gpu->free(block);
    });
    EXPECT_EQ(run.summary().value_or(Summary{}).requests, 4U) << order << '\n' << run;
    EXPECT_EQ(run.ids(), Words{}) << order;
  } while (std::next_permutation(order.begin(), order.end()));
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_P(ProcessLife, AForkedChildReportsItsOwnLeaksAndNotItsParents) {
  const Outcome run = in_child({.flags = {"--check=" + GetParam()}}, [] {
    const Gpu gpu;
    const std::array blocks{gpu.allocate(Kind::device, 256), gpu.allocate(Kind::device, 1 * MiB)};
    for (const bool leaks : {false, true}) {
      const pid_t child = fork();
      if (child == 0) {
        if (leaks) gpu.allocate(Kind::host, 777);
        std::exit(0);
      }
      EXPECT_EQ(status_of(child), 0);
    }
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"leak"}) << run;
  EXPECT_TRUE(run.finding("leak").has("777")) << run;
}

TEST_P(ProcessLife, AChildForkedWhileOtherThreadsAllocateDoesNotDeadlock) {
  if (sanitized) GTEST_SKIP() << "a sanitizer's own malloc can be locked at the fork";
  EXPECT_SILENT(in_child(strict(GetParam()), [] {
    const Gpu gpu;
    std::atomic<bool> stop = false;
    std::atomic<int> rounds = 0;
    std::array<std::thread, 3> threads;
    for (std::thread& thread : threads) thread = std::thread([&] { churn_until(gpu, stop, rounds); });
    for (int attempt = 0; attempt < 30; ++attempt) {
      for (const int before = rounds; rounds < before + 20;) std::this_thread::yield();
      const pid_t child = fork();
      if (child == 0) {
        alarm(30);
        for (const Kind kind : all_kinds) {
          for (const Bytes size : {Bytes{256}, 1 * MiB}) gpu.free(gpu.allocate(kind, size));
        }
        gpu.trim();
        std::exit(0);
      }
      const int status = status_of(child);
      EXPECT_EQ(status, 0);
      if (status != 0) break;
    }
    stop = true;
    for (std::thread& thread : threads) thread.join();
  }));
}

TEST_P(ProcessLife, AProgramStartedByExecGetsAFreshLayer) {
  const Outcome run = in_child({.flags = {"--check=" + GetParam(), "--log-level=info"}}, [] {
    const Gpu gpu;
    for (const Kind kind : all_kinds) gpu.allocate(kind, 256);
    execl(test_file("static_owner").c_str(), "static_owner", nullptr);
  });
  EXPECT_EQ(run.out, "free gave 0\n");
  EXPECT_EQ(run.summary().value_or(Summary{}).requests, 1U) << run;
  EXPECT_EQ(run.ids(), Words{});
}

// Takes all the memory that malloc can still give, and gives it back a little at a time.
class Ballast {
 public:
  Ballast() {
    getrlimit(RLIMIT_AS, &original_);
    const rlimit nothing_more{0, original_.rlim_max};
    setrlimit(RLIMIT_AS, &nothing_more);
    for (std::size_t size = 1024; size >= 16; size -= 16) {
      while (auto* link = static_cast<Link*>(std::malloc(size))) first_ = new (link) Link{first_};
    }
  }
  Ballast(const Ballast&) = delete;
  ~Ballast() { setrlimit(RLIMIT_AS, &original_); }

  void release_one() {
    if (first_ != nullptr) std::free(std::exchange(first_, first_->next));
  }

 private:
  struct Link {
    Link* next;
  };
  rlimit original_{};
  Link* first_ = nullptr;
};

TEST_P(ProcessLife, RunningOutOfHostMemoryGivesAResultAndNoCrash) {
  if (sanitized) GTEST_SKIP() << "a sanitizer ends the process when malloc fails";
  in_child({.flags = {"--check=" + GetParam()}}, [] {
    Gpu gpu;
    std::vector<void*> blocks{gpu.allocate(Kind::device, 256)};
    gpu.write(blocks[0], pattern(256, 1));
    std::vector<ze_result_t> results(3000);
    blocks.reserve(results.size() + 1);
    // On a thread, whose stack need not grow.
    std::thread([&] {
      Ballast ballast;
      for (std::size_t index = 0; index < results.size(); ++index) {
        void* block = nullptr;
        results[index] = gpu.try_allocate(std::data(all_kinds)[index % 3], 1 + index * 997 % 90'000, &block);
        if (results[index] != ZE_RESULT_SUCCESS) {
          ballast.release_one();
        } else if (index % 2 == 0 || zeMemFree(gpu.context, block) != ZE_RESULT_SUCCESS) {
          blocks.push_back(block);
        }
      }
    }).join();
    std::erase(results, ZE_RESULT_SUCCESS);
    EXPECT_EQ(std::set(results.begin(), results.end()), std::set{ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY});
    EXPECT_EQ(gpu.read(blocks[0], 256), pattern(256, 1));
    for (const Kind kind : all_kinds) blocks.push_back(gpu.allocate(kind, 256));
    for (void* block : blocks) gpu.free(block);
    gpu.destroy_context();
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  });
}

}  // namespace
}  // namespace zemem::test
