// Full mode's own bytes: red zones, the quarantine and --fill.
#include <sys/mman.h>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// As on a real driver, which has no guards and no kernel checks.
Options checking_all(Environment env = {}, const std::string& flag = "--fill=none") {
  return {.flags = {"--check=full", "--guard=off", "--kernel-checks=off", flag}, .env = std::move(env)};
}

// Suite label: threads
TEST(RedZones, FindAKernelsStrayWriteInEveryKindOfMemory) {
  for (const Kind kind : all_kinds) {
    for (const std::int64_t size : {1000, 1 << 20}) {
      const Outcome run = in_child(checking_all(), [&] {
        Gpu gpu;
        void* block = MARKED("allocation", gpu.allocate(kind, size));
        EXPECT_OK(gpu.store(block, size + 3, 1));
        gpu.free(block);
      });
      EXPECT_EQ(run.ids(), Words{"overrun"}) << run;
      EXPECT_HAS(run.err, "3 bytes after the end");
      EXPECT_STACK(run, "overrun", "allocated at", "allocation");
    }
  }
}

TEST(RedZones, AreAlsoBeforeAPooledBlockAndCheckedAtContextDestroy) {
  const Outcome run = in_child(checking_all(), [] {
    Gpu gpu;
    EXPECT_OK(gpu.store(gpu.allocate(Kind::device, 1000), -1, 1));
  });
  EXPECT_EQ(run.ids(), (Words{"overrun", "leak"})) << run;
  EXPECT_HAS(run.err, "1 byte before the start");
  EXPECT_HAS(run.err, "Found at zeContextDestroy");
}

TEST(RedZones, NeverShowInAQueryOrSpoilAnAlignment) {
  EXPECT_SILENT(in_child(checking_all(), [] {
    const Gpu gpu;
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {Bytes{100}, default_threshold, 1 * MiB}) {
        void* block = gpu.allocate(kind, size, {.alignment = 16 * KiB});
        EXPECT_EQ(address_of(block) % (16 * KiB), 0U);
        EXPECT_EQ(gpu.range(offset(block, size - 1)).base, address_of(block));
        EXPECT_EQ(gpu.range(block).size, size);
        EXPECT_EQ(gpu.range(offset(block, size)).size, 0U);
        EXPECT_EQ(gpu.properties(offset(block, size)).type, ZE_MEMORY_TYPE_UNKNOWN);
        gpu.free(block);
      }
    }
  }));
}

TEST(RedZones, NeverMakeAnAllocationFail) {
  const auto allocate_8_mib = [] {
    const Gpu gpu;
    for (int round = 0; round < 3; ++round) gpu.free(gpu.allocate(Kind::device, 8 * MiB));
  };
  EXPECT_SILENT(in_child(checking_all({{"ZEMEM_SIM_MAX_ALLOC_SIZE", "8MiB"}}), allocate_8_mib));
  EXPECT_SILENT(in_child(checking_all({{"ZEMEM_SIM_TOTAL", "8MiB"}}), allocate_8_mib));
  EXPECT_SILENT(in_child(checking_all({}, "--budget=8MiB"), allocate_8_mib));
}

TEST(RedZones, NeverHangAProgramWhoseWorkIsWaiting) {
  EXPECT_SILENT(in_child(checking_all({{"ZEMEM_SIM_ONE_ENGINE", "1"}}, "--fill=pattern"), [] {
    Gpu gpu;
    void* early = gpu.allocate(Kind::device, 256);
    auto* gate = gpu.new_event();
    EXPECT_OK(zeCommandListAppendWaitOnEvents(gpu.new_immediate_list(), 1, &gate));
    void* late = gpu.allocate(Kind::device, 256);
    gpu.free(early);
    // This write is queued before the gate opens, so a late fill of the layer's must not land on it.
    const Data data = pattern(256, 1);
    EXPECT_OK(append_copy(gpu.new_immediate_list(), late, data.data(), data.size()));
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_EQ(gpu.read(late, 256), data);
    gpu.free(late);
    EXPECT_EQ(gpu.counters().faults, 0U);
  }));
}

TEST(RedZones, AndFillsLeaveNoLargeBlockStuckBehindWaitingWork) {
  for (const char* fill : {"--fill=none", "--fill=zero"}) {
    EXPECT_SILENT(
        in_child(checking_all({{"ZEMEM_SIM_ONE_ENGINE", "1"}, {"ZEMEM_SIM_TOTAL", "16MiB"}}, fill), [] {
          Gpu gpu;
          void* early = gpu.allocate(Kind::device, 256);
          auto* gate = gpu.new_event();
          EXPECT_OK(zeCommandListAppendWaitOnEvents(gpu.new_immediate_list(), 1, &gate));
          for (int round = 0; round < 2; ++round) gpu.free(gpu.allocate(Kind::device, 10 * MiB));
          EXPECT_OK(zeEventHostSignal(gate));
          gpu.free(early);
        }));
  }
}

TEST(RedZones, SayOnceThatTheyAreOffWhereCopiesDoNotExecute) {
  for (const std::string& model : intel_models) {
    const Outcome run = in_child({.flags = {"--check=full"}, .model = model}, [] {
      for (int round = 0; round < 3; ++round) {
        const Gpu gpu;
        gpu.free(gpu.allocate(Kind::device, 256));
        gpu.free(gpu.allocate(Kind::device, 1 * MiB));
      }
    });
    EXPECT_HAS(run.err, "copies do not execute");
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run;
  }
}

TEST(Quarantine, KeepsAStaleFreeFromANewOwner) {
  const Outcome run = in_child(checking_all(), [] {
    const Gpu gpu;
    void* stale = gpu.allocate(Kind::device, 256);
    gpu.free(stale);
    void* fresh = gpu.allocate(Kind::device, 256);
    EXPECT_EQ(zeMemFree(gpu.context, stale), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    gpu.free(fresh);
  });
  EXPECT_EQ(run.ids(), Words{"double-free"}) << run;
}

TEST(Quarantine, IsBoundedInBytesAndInCount) {
  EXPECT_SILENT(in_child(checking_all(), [] {
    const Gpu gpu;
    for (int round = 0; round < 40; ++round) gpu.free(gpu.allocate(Kind::host, 4 * MiB));
    EXPECT_GT(gpu.counters().bytes_live, 56 * MiB);
    EXPECT_LE(gpu.counters().bytes_live, 64 * MiB);
    gpu.trim();
    for (int round = 0; round < 30000; ++round) gpu.free(gpu.allocate(Kind::host, 1));
    EXPECT_LE(gpu.counters().bytes_live, 12 * MiB);
  }));
}

TEST(Quarantine, IsCheckedOnTheWayOutAndAtTheEnd) {
  for (const bool pushed_out : {true, false}) {
    const Outcome run = in_child(checking_all(), [&] {
      Gpu gpu;
      // A pointer kept inside other memory is no argument, so only the bytes can show this write.
      void* holder = gpu.allocate(Kind::device, 256);
      void* block = gpu.allocate(Kind::device, 256);
      MARKED("free", gpu.free(block));
      EXPECT_OK(gpu.store(holder, static_cast<std::int64_t>(address_of(block) - address_of(holder)) + 9, 1));
      gpu.free(holder);
      for (int round = 0; pushed_out && round < 3; ++round) gpu.free(gpu.allocate(Kind::host, 24 * MiB));
      std::fputs("the end\n", stderr);
      gpu.context = nullptr;
    });
    EXPECT_EQ(run.ids(), Words{"write-after-free"}) << run;
    EXPECT_HAS(run.err, "at offset 9");
    EXPECT_STACK(run, "write-after-free", "freed at", "free");
    EXPECT_EQ(run.err.ends_with("the end\n"), pushed_out) << run;
  }
}

TEST(Quarantine, LeavesAloneOrdinaryMemoryAtAnAddressThatABlockOnceHad) {
  EXPECT_SILENT(in_child(checking_all(), [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::host, 1 * MiB);
    gpu.free(block);
    gpu.trim();
    void* ordinary =
        mmap(block, 2 * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    ASSERT_EQ(ordinary, block);
    const Data data = pattern(1 * MiB + 1, 1);
    gpu.write(ordinary, data);
    EXPECT_EQ(std::memcmp(ordinary, data.data(), data.size()), 0);
  }));
}

TEST(Fill, ThatIsHeldUpNeverLandsInTheBlockThatTheProgramGets) {
  EXPECT_SILENT(in_child({.flags = {"--fill=pattern"}, .env = {{"ZEMEM_SIM_ONE_ENGINE", "1"}}}, [] {
    Gpu gpu;
    void* early = gpu.allocate(Kind::device, 256);
    auto* gate = gpu.new_event();
    EXPECT_OK(zeCommandListAppendWaitOnEvents(gpu.new_immediate_list(), 1, &gate));
    void* late = gpu.allocate(Kind::device, 256);
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_EQ(gpu.read(late, 256), Data(256, 0));
    gpu.free(early);
    gpu.free(late);
  }));
}

TEST(Fill, GivesNewMemoryItsValueAlsoWhereItIsReused) {
  for (const std::string mode : {"zero", "pattern"}) {
    EXPECT_SILENT(in_child({.flags = {"--fill=" + mode}}, [&] {
      Gpu gpu;
      for (const Kind kind : all_kinds) {
        for (const Bytes size : {Bytes{300}, Bytes{300}, 1 * MiB}) {
          void* block = gpu.allocate(kind, size);
          EXPECT_EQ(gpu.read(block, size), Data(size, mode == "zero" ? 0 : 0xCD));
          gpu.fill(block, 7, size);
          gpu.free(block);
        }
      }
    }));
  }
}

}  // namespace
}  // namespace zemem::test
