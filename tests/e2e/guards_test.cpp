// Guard regions, with the host and the simulator's built-in kernels. Compiled kernels are in tests/kernels.
#include <sys/mman.h>

#include <csignal>
#include <fstream>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Options full{.flags = {"--check=full"}};

volatile char& byte_at(const void* block, std::int64_t position) {
  return *static_cast<volatile char*>(offset(block, position));
}

void write_byte(const void* block, std::int64_t position, char value) { byte_at(block, position) = value; }

TEST(Guards, NeitherTheyNorRedZonesCountAgainstTheTotalOrTheBudget) {
  for (const Words& flags : {Words{"--check=full"}, Words{"--check=full", "--guard=off"},
                             Words{"--check=full", "--budget=1GiB"}}) {
    EXPECT_SILENT(in_child({.flags = flags, .env = {{"ZEMEM_SIM_TOTAL", "1GiB"}}}, [] {
      const Gpu gpu;
      std::vector<void*> blocks(16384);
      for (void*& block : blocks) block = gpu.allocate(Kind::device, 64 * KiB);
      // The quarantine is also released when memory is short.
      gpu.free(blocks[0]);
      blocks[0] = gpu.allocate(Kind::device, 64 * KiB);
      for (void* block : blocks) gpu.free(block);
    }));
  }
}

TEST(Guards, LieWithinTheAlignmentOfEachBlocksEnd) {
  EXPECT_SILENT(in_child({.flags = {"--check=full", "--guard=after"}}, [] {
    const Gpu gpu;
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {1, 15, 16, 100, 4000, 4096, 4097, 70001, 3 << 20}) {
        for (const Bytes alignment : {0, 4, 64, 4096, 1 << 21}) {
          void* block = gpu.allocate(kind, size, {.alignment = alignment});
          const Bytes step = std::max<Bytes>(alignment, 16);
          const Address end = address_of(block) + size;
          EXPECT_EQ(address_of(block) % step, 0U);
          EXPECT_LT(round_up(end, 4 * KiB) - end, step);
          EXPECT_EQ(gpu.range(offset(block, size - 1)).size, size);
          EXPECT_EQ(gpu.properties(offset(block, size)).type, ZE_MEMORY_TYPE_UNKNOWN);
          gpu.free(block);
        }
      }
    }
  }));
}

TEST(Guards, NameEachStrayAccessOfTheHostAndLetItGoOn) {
  const Outcome run = in_child(full, [] {
    const Gpu gpu;
    void* block = MARKED("allocation", gpu.allocate(Kind::shared, 4000));
    MARKED("write", write_byte(block, 4000, 5));
    EXPECT_EQ(MARKED("read", byte_at(block, 4000) + 0), 5);
    MARKED("memset", std::memset(block, 0, gpu.range(block).size + 64 * KiB));
    MARKED("free", gpu.free(block));
    MARKED("late", write_byte(block, 7, 1));
  });
  const auto findings = run.findings();
  ASSERT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds", "out-of-bounds", "use-after-free"})) << run;
  EXPECT_HAS(findings[0].text, "the host writes 0 bytes past the end of a 4000-byte shared block");
  EXPECT_HAS(findings[1].text, "the host reads 0 bytes past");
  const Words marks{"write", "read", "memset", "late"};
  for (std::size_t index = 0; index < marks.size(); ++index) {
    EXPECT_TRUE(findings[index].stack_has("at", run.place(marks[index]))) << run;
    EXPECT_TRUE(findings[index].stack_has("allocated at", run.place("allocation"))) << run;
  }
  EXPECT_STACK(run, "use-after-free", "freed at", "free");
}

TEST(Guards, TellTheHostsBugsApartByTheirLinesAndCallers) {
  const Outcome run = in_child(full, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::host, 4000);
    void* freed = gpu.allocate(Kind::host, 4000);
    gpu.free(freed);
    MARKED("first", write_byte(block, 4000, 1));
    MARKED("second", write_byte(block, 4000, 1));
    MARKED("late", write_byte(freed, 0, 1));
    // Two instructions of one line.
    byte_at(block, 0) = static_cast<char>(byte_at(block, 4001) + byte_at(block, 4002));
    gpu.free(block);
  });
  ASSERT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds", "use-after-free", "out-of-bounds"})) << run;
  EXPECT_TRUE(run.findings()[1].stack_has("at", run.place("second"))) << run;
  EXPECT_FALSE(run.says("times in all")) << run;
}

TEST(Guards, NameTheHostsTouchOfDeviceMemoryBeforeItEndsTheProgram) {
  const Outcome run = in_child({.flags = {"--check=full"}, .status = any_status}, [] {
    const Gpu gpu;
    MARKED("touch", write_byte(gpu.allocate(Kind::device, 100), 9, 1));
  });
  EXPECT_TRUE(sanitized ? run.status != 0 : run.status == 128 + SIGSEGV) << run;
  EXPECT_HAS(run.finding("wild-access").text, "the host writes at offset 9 of a 100-byte device block");
  EXPECT_STACK(run, "wild-access", "at", "touch");
}

struct sigaction displaced;

TEST(Guards, LeaveEveryOtherFaultToTheProgram) {
  static auto* const closed =
      static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  // A handler that mends the fault, installed before Level Zero starts.
  EXPECT_SILENT(in_child(full, [] {
    std::signal(SIGSEGV, [](int /*number*/) { mprotect(closed, 1, PROT_READ | PROT_WRITE); });
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::host, 100));
    byte_at(closed, 0) = 1;
  }));
  if (sanitized) return;
  // A later one that restores what it displaced and raises the signal again, as Python's faulthandler does.
  EXPECT_SILENT(in_child({.flags = {"--check=full"}, .status = 128 + SIGSEGV}, [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::host, 100));
    struct sigaction own {};
    own.sa_flags = SA_NODEFER;
    own.sa_handler = [](int number) {
      sigaction(number, &displaced, nullptr);
      raise(number);
    };
    sigaction(SIGSEGV, &own, &displaced);
    gpu.free(gpu.allocate(Kind::host, 100));
    byte_at(closed, 0) = 1;
  }));
}

TEST(Guards, StopTheBuiltInKernelsAtEitherEnd) {
  for (const bool is_before : {false, true}) {
    const Outcome run = in_child({.flags = {is_before ? "--guard=before" : "--guard=after"}}, [&] {
      Gpu gpu;
      void* block = gpu.allocate(Kind::device, 256);
      EXPECT_OK(MARKED("launch", gpu.store(block, is_before ? -1 : 256, 1)));
      EXPECT_OK(gpu.store(block, is_before ? 3000 : -3000, 1));
      gpu.free(block);
    });
    EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "overrun"})) << run;
    EXPECT_HAS(run.err, is_before ? "kernel store writes 1 byte before" : "kernel store writes 0 bytes past");
    EXPECT_STACK(run, "out-of-bounds", "launched at", "launch");
  }
}

TEST(Guards, CloseABlockOnlyOnceTheWorkAtItsDeferredFreeHasEnded) {
  const Outcome run = in_child(full, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::host, 256);
    auto* list = gpu.new_immediate_list();
    auto* start = gpu.new_event();
    auto* done = gpu.new_event();
    const char value = 1;
    EXPECT_OK(zeCommandListAppendMemoryFill(list, block, &value, 1, 256, done, 1, &start));
    EXPECT_OK(gpu.free_ext(block, deferred_free));
    EXPECT_OK(zeEventHostSignal(start));
    EXPECT_OK(zeEventHostSynchronize(done, UINT64_MAX));
    gpu.free(gpu.allocate(Kind::host, 1));
    MARKED("late", write_byte(block, 0, 2));
  });
  EXPECT_EQ(run.ids(), Words{"use-after-free"}) << run;
  EXPECT_STACK(run, "use-after-free", "at", "late");
}

TEST(Guards, GiveWayToRedZonesNearTheLimitOnMappings) {
  std::uint64_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  if (limit > 1100000) GTEST_SKIP() << "this system's limit takes too long to reach";
  const Outcome run = in_child(full, [&] {
    const Bytes own = limit - limit / 8 - 3000;
    void* pages = mmap(nullptr, own * 4 * KiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (Bytes page = 0; page < own; page += 2)
      ASSERT_EQ(mprotect(offset(pages, page * 4 * KiB), 1, PROT_READ), 0);
    const Gpu gpu;
    std::vector<void*> blocks(4000);
    for (void*& block : blocks) block = gpu.allocate(Kind::host, 256);
    byte_at(blocks.front(), 256) = 1;
    byte_at(blocks.back(), 256) = 1;
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "overrun"})) << run;
  EXPECT_HAS(run.err, "vm.max_map_count");
  EXPECT_EQ(run.err.find("vm.max_map_count"), run.err.rfind("vm.max_map_count")) << run;
}

TEST(Guards, SayWhereTheyCannotBe) {
  const auto body = [] {
    const Gpu gpu;
    std::vector<void*> blocks(100);
    for (void*& block : blocks) block = gpu.allocate(Kind::host, 256);
    for (void* block : blocks) gpu.free(block);
  };
  EXPECT_HAS(in_child({.flags = {"--guard=after"}, .model = "tgllp"}, body).err, "--guard has no effect");
  EXPECT_HAS(in_child({.flags = {"--check=full", "--max-allocations=5"}}, body).err,
             "red zones and no guards");
}

}  // namespace
}  // namespace zemem::test
