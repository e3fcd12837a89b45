// The heap's policies as a program meets them: slow and failing driver calls, free policies, the cache of
// large blocks, and what fits.
#include <sys/wait.h>

#include <fstream>
#include <latch>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "e2e/blocking_free.hpp"
#include "e2e/intercept.hpp"

namespace zemem::test {
namespace {

// Keeps the work that is appended to `list` from running until the event that it gives is signalled.
ze_event_handle_t hold(Gpu& gpu, ze_command_list_handle_t list) {
  auto* gate = gpu.new_event();
  REQUIRE_ZE(zeCommandListAppendWaitOnEvents(list, 1, &gate));
  return gate;
}

using Heap = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Check, Heap, testing::Values("basic", "full"), word_as_name);

// If a report or the steady calls waited for the driver call, this would hang.
// Suite label: threads
TEST_P(Heap, ThreadsGoOnWhileAnotherIsInTheDriver) {
  for (const bool in_a_free : {false, true}) {
    EXPECT_SILENT(
        in_child(intercepted({"--check=" + GetParam(), "--guard=off", "--report=" + scratch("r.json")}), [&] {
          static std::latch entered(1);
          static std::latch released(1);
          static thread_local bool is_held_up = false;
          const Gpu gpu;
          set_intercept([](const char* /*function*/) {
            if (std::exchange(is_held_up, false)) {
              entered.count_down();
              released.wait();
            }
            return ZE_RESULT_SUCCESS;
          });
          void* keeps_its_slab = gpu.allocate(Kind::device, 256);
          const std::jthread slow([&] {
            is_held_up = !in_a_free;
            std::vector<void*> blocks(in_a_free ? 2000 : 1);
            for (void*& block : blocks) block = gpu.allocate(Kind::host, 60 * KiB);
            is_held_up = in_a_free;
            for (void* block : blocks) gpu.free(block);
          });
          entered.wait();
          EXPECT_OK(
              gpu.extension<std::remove_pointer_t<zemem_pfnWriteReport_t>>("zememWriteReport")(nullptr));
          for (int round = 0; round < 20; ++round) gpu.free(gpu.allocate(Kind::device, 256));
          released.count_down();
          gpu.free(keeps_its_slab);
        }));
  }
}

TEST_P(Heap, AContextThatCouldNotBeDestroyedWorksAsBefore) {
  EXPECT_SILENT(in_child(intercepted({"--check=" + GetParam(), "--guard=off"}), [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    auto* list = gpu.new_immediate_list();
    set_intercept([](const char* function) {
      return std::string_view(function) == "zeContextDestroy" ? ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE
                                                              : ZE_RESULT_SUCCESS;
    });
    EXPECT_EQ(zeContextDestroy(gpu.context), ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
    set_intercept(nullptr);
    void* neighbour = gpu.allocate(Kind::device, 256);
    EXPECT_EQ(gpu.facts(neighbour).id, gpu.facts(block).id);
    gpu.free(neighbour);

    auto* gate = hold(gpu, list);
    EXPECT_OK(append_fill(list, block, 256));
    expect_blocking_free_to_wait(gpu, block, gate);
  }));
}

TEST_P(Heap, AFreeCallbackDoesNotRunForAFreeThatFails) {
  in_child(intercepted({"--check=" + GetParam(), "--guard=off"}), [] {
    const Gpu gpu;
    // Exported, so that it goes to the driver at once.
    void* block = gpu.allocate(Kind::shared, 256);
    ze_ipc_mem_handle_t handle{};
    EXPECT_OK(zeMemGetIpcHandle(gpu.context, block, &handle));
    int calls = 0;
    newer::FreeCallbackDesc desc{{}, [](void* count) { ++*static_cast<int*>(count); }, &calls};
    EXPECT_OK(gpu.extension(newer_extension::zexMemFreeRegisterCallbackExt)(gpu.context, &desc, block));
    set_intercept([](const char* /*function*/) { return ZE_RESULT_ERROR_NOT_AVAILABLE; });
    EXPECT_EQ(zeMemFree(gpu.context, block), ZE_RESULT_ERROR_NOT_AVAILABLE);
    EXPECT_EQ(calls, 0);
    set_intercept(nullptr);
    gpu.free(block);
    EXPECT_EQ(calls, 1);
  });
}

TEST(FreePolicies, AnOverrunIsFoundAfterADeferredFreeToo) {
  for (const std::int64_t size : {1000, 1 << 20}) {
    const Outcome run = in_child({.flags = {"--check=full", "--guard=off", "--kernel-checks=off"}}, [&] {
      Gpu gpu;
      void* block = gpu.allocate(Kind::device, size);
      auto* kernel = gpu.new_kernel("store");
      aim_store(kernel, block, size, 1);
      auto* list = gpu.new_list();
      auto* gate = hold(gpu, list);
      EXPECT_OK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr));
      EXPECT_OK(zeCommandListClose(list));
      auto* queue = gpu.new_queue();
      EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
      EXPECT_OK(gpu.free_ext(block, deferred_free));
      EXPECT_OK(zeEventHostSignal(gate));
      EXPECT_OK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    });
    EXPECT_EQ(run.ids(), Words{"overrun"}) << run;
  }
}

TEST(FreePolicies, LeavePoolingOnWhetherOrNotItIsObserved) {
  const auto program = [] {
    Gpu gpu;
    void* probe = gpu.allocate(Kind::device, 1);
    gpu.fill(probe, 1, 1);
    EXPECT_OK(gpu.free_ext(probe, blocking_free));
    for (int round = 0; round < 500; ++round) {
      EXPECT_OK(
          gpu.free_ext(gpu.allocate(Kind::device, 256), round % 2 == 0 ? blocking_free : deferred_free));
      gpu.free(gpu.allocate(Kind::shared, 256));
    }
  };
  const auto summary_with = [&](const std::string& flag) {
    return in_child({.flags = {"--log-level=info", flag}}, program).summary().value_or(Summary{});
  };
  const Summary plain = summary_with("--timeline=none");
  EXPECT_GT(plain.percent_pooled, 99);
  EXPECT_EQ(summary_with("--timeline=" + scratch("t.json")).percent_pooled, plain.percent_pooled);
}

TEST(StalledFill, LeavesNoSlotLive) {
  const std::string path = scratch("r.json");
  in_child({.flags = {"--fill=pattern", "--report=" + path}, .env = {{"ZEMEM_SIM_ONE_ENGINE", "1"}}}, [] {
    Gpu gpu;
    void* early = gpu.allocate(Kind::device, 256);
    auto* gate = hold(gpu, gpu.new_immediate_list());
    void* late = gpu.allocate(Kind::device, 256);
    EXPECT_OK(zeEventHostSignal(gate));
    gpu.free(early);
    gpu.free(late);
    gpu.context = nullptr;
  });
  const auto report = nlohmann::json::parse(std::ifstream(path));
  ASSERT_EQ(report.at("pools").size(), 1U);
  EXPECT_EQ(report.at("pools").at(0).at("live_blocks"), 0);
}

TEST(Cache, ReusesLargeBlocksOfEveryKindUnderNewIds) {
  for (const std::string model : {"host", "pvc"}) {
    EXPECT_SILENT(in_child({.model = model}, [] {
      const Gpu gpu;
      std::set<std::uint64_t> ids;
      for (int round = 0; round < 10; ++round) {
        for (const Kind kind : all_kinds) {
          const Bytes size = 8 * MiB - round * KiB;
          void* block = gpu.allocate(kind, size);
          EXPECT_TRUE(ids.insert(gpu.properties(block).id).second);
          EXPECT_EQ(gpu.range(block).size, size);
          gpu.free(block);
          EXPECT_EQ(gpu.properties(block).type, ZE_MEMORY_TYPE_UNKNOWN);
        }
      }
      EXPECT_EQ(gpu.stats().driver_allocations, 3U);
    }));
  }
}

TEST(Cache, HasTheSizeThatIsAskedFor) {
  for (const auto& [setting, kept] : {std::pair{"2%", 20 * MiB}, {"5 MiB", 5 * MiB}, {"OFF", 0}}) {
    EXPECT_SILENT(in_child(
        {.flags = {std::string("--cache=") + setting}, .env = {{"ZEMEM_SIM_TOTAL", "1GiB"}}}, [kept = kept] {
          const Gpu gpu;
          std::array<void*, 50> blocks{};
          for (void*& block : blocks) block = gpu.allocate(Kind::device, 1 * MiB);
          for (void* block : blocks) gpu.free(block);
          EXPECT_EQ(gpu.counters().bytes_live, kept);
          gpu.free(gpu.allocate(Kind::device, 1 * GiB));
        }));
  }
}

TEST(Cache, LearnsFromEachKindOfWaitThatTheWorkHasEnded) {
  for (const std::string wait : {"queue", "fence", "event", "list"}) {
    if (wait == "list" && !newer::list_synchronize.exists()) continue;
    EXPECT_SILENT(in_child({}, [&] {
      Gpu gpu;
      const bool is_immediate = wait == "event" || wait == "list";
      auto* list = is_immediate ? gpu.new_immediate_list() : gpu.new_list();
      auto* queue = gpu.new_queue();
      auto* gate = hold(gpu, list);
      auto* done = gpu.new_event();
      EXPECT_OK(zeCommandListAppendLaunchKernel(list, gpu.new_kernel("noop"), &one_group, done, 0, nullptr));
      const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
      ze_fence_handle_t fence = nullptr;
      EXPECT_OK(zeFenceCreate(queue, &desc, &fence));
      if (!is_immediate) {
        EXPECT_OK(zeCommandListClose(list));
        EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
      }
      void* first = gpu.allocate(Kind::device, 1 * MiB);
      gpu.free(first);
      void* meanwhile = gpu.allocate(Kind::device, 1 * MiB);
      EXPECT_NE(meanwhile, first);
      EXPECT_OK(zeEventHostSignal(gate));
      EXPECT_OK(wait == "queue"   ? zeCommandQueueSynchronize(queue, UINT64_MAX)
                : wait == "fence" ? zeFenceHostSynchronize(fence, UINT64_MAX)
                : wait == "event" ? zeEventHostSynchronize(done, UINT64_MAX)
                                  : newer::list_synchronize(list, UINT64_MAX));
      void* afterwards = gpu.allocate(Kind::device, 1 * MiB);
      EXPECT_EQ(gpu.counters().allocations_made, 2U) << wait;
      gpu.free(meanwhile);
      gpu.free(afterwards);
      EXPECT_OK(zeFenceDestroy(fence));
    }));
  }
}

TEST(Cache, KeepsNoBlockThatWasExportedAdvisedOrResidentOnAPeer) {
  in_child({.env = {{"ZEMEM_SIM_DEVICES", "2"}}}, [] {
    Gpu gpu;
    const std::array blocks{gpu.allocate(Kind::device, 1 * MiB), gpu.allocate(Kind::shared, 1 * MiB),
                            gpu.allocate(Kind::device, 1 * MiB), gpu.allocate(Kind::device, 1 * MiB)};
    ze_ipc_mem_handle_t handle{};
    EXPECT_OK(zeMemGetIpcHandle(gpu.context, blocks[0], &handle));
    EXPECT_OK(
        zeCommandListAppendMemAdvise(gpu.list(), gpu.device, blocks[1], 1, ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
    EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.devices[1], blocks[2], 1));
    EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.device, blocks[3], 1));
    for (void* block : blocks) gpu.free(block);
    EXPECT_EQ(gpu.counters().allocations_live, 1U);
    EXPECT_EQ(gpu.facts(blocks[3]).size, 1 * MiB);
  });
}

// A cache that never decays makes this hang.
TEST(Cache, GivesWayToWhatTheLayerItselfNeedsForACall) {
  const Environment driver{{"ZEMEM_SIM_TOTAL", "1GiB"}, {"ZEMEM_SIM_INTEL_BUILD", "29735"}};
  EXPECT_SILENT(in_child({.flags = {"--check=off"}, .env = driver}, [] {
    Gpu gpu;
    auto* list = gpu.new_immediate_list();
    // The simulator takes memory for objects in steps, and the next one begins a new step.
    for (int lists = 1; lists < 64; ++lists) gpu.new_list();
    void* waited_for = gpu.allocate(Kind::device, 256);
    void* exported = gpu.allocate(Kind::device, 256);
    void* most = gpu.allocate(Kind::device, 1006 * MiB);
    const auto fill_the_rest_with_cache = [&] { gpu.free(gpu.allocate(Kind::device, 16 * MiB)); };

    fill_the_rest_with_cache();
    EXPECT_OK(append_fill(list, waited_for, 256));
    EXPECT_OK(gpu.free_ext(waited_for, blocking_free));
    fill_the_rest_with_cache();
    ze_ipc_mem_handle_t handle{};
    EXPECT_OK(zeMemGetIpcHandle(gpu.context, exported, &handle));
    gpu.free(most);
    gpu.free(exported);
  }));
}

TEST(Cache, EmptiesInAProcessThatMakesNoFurtherCall) {
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::device, 1 * MiB));
    EXPECT_EQ(gpu.counters().allocations_live, 1U);
    while (gpu.counters().allocations_live != 0) usleep(100'000);
  }));
}

TEST(Residency, OfABlockInAResidentSegmentDoesNotReachTheDriver) {
  EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_RESIDENCY", "1"}}}, [] {
    Gpu gpu;
    for (const Bytes size : {Bytes{256}, 1 * MiB}) {
      const auto use_a_block = [&] {
        void* block = gpu.allocate(Kind::device, size);
        EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.device, block, size));
        EXPECT_EQ(gpu.facts(block).resident_on, 1U);
        gpu.free(block);
      };
      use_a_block();
      const std::uint64_t calls = gpu.counters().memory_calls;
      for (int round = 0; round < 100; ++round) use_a_block();
      EXPECT_EQ(gpu.counters().memory_calls, calls);
    }
  }));
}

TEST(Residency, ASlabIsNotEvictedUnderANeighboursWork) {
  for (const bool by_free : {true, false}) {
    EXPECT_SILENT(in_child({}, [&] {
      Gpu gpu;
      void* resident = gpu.allocate(Kind::device, 256);
      void* neighbour = gpu.allocate(Kind::device, 256);
      EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.device, resident, 256));
      auto* list = gpu.new_immediate_list();
      auto* gate = hold(gpu, list);
      EXPECT_OK(append_fill(list, neighbour, 256));
      if (!by_free) {
        EXPECT_OK(zeContextEvictMemory(gpu.context, gpu.device, resident, 256));
      }
      gpu.free(resident);
      EXPECT_EQ(gpu.facts(neighbour).resident_on, 1U);
      EXPECT_OK(zeEventHostSignal(gate));
      EXPECT_OK(gpu.free_ext(neighbour, blocking_free));
    }));
  }
}

const Environment one_gibibyte{{"ZEMEM_SIM_TOTAL", "1GiB"}};

TEST(WhatFits, ALargeBlockAfterMostSmallOnesWereFreed) {
  for (const Bytes size : {64 * KiB, 16 * KiB}) {
    EXPECT_SILENT(in_child({.env = one_gibibyte}, [&] {
      const Gpu gpu;
      std::vector<void*> blocks(800 * MiB / size);
      for (void*& block : blocks) block = gpu.allocate(Kind::device, size);
      std::ranges::shuffle(blocks, std::mt19937(1));
      for (const std::size_t kept = blocks.size() / 10; blocks.size() > kept; blocks.pop_back())
        gpu.free(blocks.back());
      gpu.free(gpu.allocate(Kind::device, 1 * GiB - 80 * MiB - 1 * GiB / 20));
      for (void* block : blocks) gpu.free(block);
    }));
  }
}

TEST(WhatFits, ALargeBlockBesideASmallOneInEachOfManyContexts) {
  EXPECT_SILENT(in_child({.env = one_gibibyte}, [] {
    const Gpu gpu;
    std::vector<std::pair<ze_context_handle_t, void*>> blocks(512);
    for (auto& [context, block] : blocks) {
      context = gpu.new_context();
      block = gpu.allocate(Kind::device, 256, {.context = context});
    }
    gpu.free(gpu.allocate(Kind::device, 1 * GiB - 512 * 256UL - 1 * GiB / 20));
    for (const auto& [context, block] : blocks) {
      EXPECT_OK(zeMemFree(context, block));
      EXPECT_OK(zeContextDestroy(context));
    }
  }));
}

const Environment battlemage{
    {"ZEMEM_SIM_TOTAL", "1GiB"}, {"ZEMEM_SIM_IP_VERSION", "20.1.0"}, {"ZEMEM_SIM_USM_POOLS", "1"}};

TEST(DriverPools, OfTheSimulatorStayUntilTheirLastBlockGoesAndOneEmptyPoolIsKept) {
  in_child({.env = battlemage, .layer = false}, [] {
    const Gpu gpu;
    std::vector<void*> blocks(24);
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 2 * MiB);
    EXPECT_EQ(gpu.counters().bytes_live, 48 * MiB);
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      if (index % 8 != 0) gpu.free(blocks[index]);
    }
    EXPECT_EQ(gpu.counters().bytes_live, 48 * MiB);
    for (std::size_t index = 0; index < blocks.size(); index += 8) gpu.free(blocks[index]);
    EXPECT_EQ(gpu.counters().bytes_live, 16 * MiB);

    gpu.allocate(Kind::device, 2 * MiB + 1);
    EXPECT_EQ(gpu.counters().bytes_live, 18 * MiB + 1);
    const Address first = address_of(gpu.allocate(Kind::host, 1));
    EXPECT_EQ(address_of(gpu.allocate(Kind::host, 1)), first + 512);
    EXPECT_EQ(gpu.counters().bytes_live, 20 * MiB + 1);
  });
}

TEST(WhatFits, OnADriverWithPoolsSurvivorsPinNoMoreThanTheirSlabs) {
  EXPECT_SILENT(in_child({.env = battlemage}, [] {
    const Gpu gpu;
    std::vector<void*> blocks(40 * MiB / (16 * KiB));
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 16 * KiB);
    EXPECT_EQ(gpu.stats().pooled_requests, blocks.size());
    for (; blocks.size() > 1; blocks.pop_back()) gpu.free(blocks.back());
    gpu.trim();
    EXPECT_EQ(gpu.counters().bytes_live, 4 * MiB);
    gpu.free(blocks.front());
  }));
}

TEST(Cache, ServesSmallBlocksPastTheSlabsOnADriverWithPoolsAndFindsTheirDoubleFree) {
  const Outcome run = in_child({.env = battlemage}, [] {
    const Gpu gpu;
    std::vector<void*> blocks(100 * MiB / (32 * KiB));
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 32 * KiB);
    const std::uint64_t calls = gpu.counters().allocation_calls;
    void* block = nullptr;
    for (Bytes size = 1; size <= 512; ++size) {
      block = gpu.allocate(Kind::device, size);
      EXPECT_EQ(gpu.range(block).size, size);
      gpu.free(block);
    }
    EXPECT_EQ(gpu.counters().allocation_calls, calls + 1);
    EXPECT_EQ(zeMemFree(gpu.context, block), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    for (void* other : blocks) gpu.free(other);
  });
  EXPECT_EQ(run.ids(), Words{"double-free"}) << run;
}

// Each thread stamps its blocks, and would find another's stamp if two of them ever had the same block.
TEST(CacheAndThreads, NoBlockHasTwoOwnersWhileAnotherThreadTrims) {
  EXPECT_SILENT(in_child({.env = battlemage}, [] {
    const Gpu gpu;
    std::vector<void*> filling(60 * MiB / (64 * KiB));
    for (void*& block : filling) block = gpu.allocate(Kind::host, 64 * KiB);
    std::atomic<void*> passed_on{gpu.allocate(Kind::host, 1000)};
    const auto churn = [&](std::uint64_t seed) {
      std::mt19937 random(seed);
      std::array<std::pair<std::uint64_t*, std::uint64_t>, 4> own{};
      for (std::uint64_t round = 1; round <= 20'000; ++round) {
        auto& [block, stamp] = own.at(random() % own.size());
        if (block != nullptr) {
          ASSERT_EQ(*block, stamp);
          gpu.free(round % 16 == 0 ? passed_on.exchange(block) : block);
        }
        block = static_cast<std::uint64_t*>(gpu.allocate(Kind::host, random() % 2 == 0 ? 1000 : 100 * KiB));
        *block = stamp = seed << 32 | round;
        if (seed == 1 && round % 5000 == 0) gpu.trim();
      }
      for (const auto& [block, stamp] : own) gpu.free(block);
    };
    std::vector<std::thread> threads;
    for (std::uint64_t seed = 1; seed <= 3; ++seed) threads.emplace_back(churn, seed);
    for (std::thread& thread : threads) thread.join();
    gpu.free(passed_on);
    for (void* block : filling) gpu.free(block);
    gpu.trim();
    EXPECT_EQ(gpu.stats().held_bytes, 0U);
  }));
}

TEST(Cache, OfAThreadGivesAForkedChildNoneOfTheParentsBlocks) {
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    void* cached = nullptr;
    for (int round = 0; round < 5000; ++round) gpu.free(cached = gpu.allocate(Kind::shared, 300));
    const pid_t child = fork();
    if (child == 0) _exit(gpu.allocate(Kind::shared, 300) == cached ? 1 : 0);
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }));
}

// Intel's driver takes 64 KiB for each block, so past the allowance slabs of that size still cost nothing.
TEST(WhatFits, OnIntelsDriverPoolingGoesOnInSlabsOfOnePage) {
  EXPECT_SILENT(in_child({.model = "tgllp"}, [] {
    const Gpu gpu;
    std::vector<void*> blocks(gpu.total_memory() / 12 / (16 * KiB));
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 16 * KiB);
    EXPECT_EQ(gpu.stats().pooled_requests, blocks.size());
    std::ranges::shuffle(blocks, std::mt19937(1));
    for (const std::size_t kept = blocks.size() / 8; blocks.size() > kept; blocks.pop_back())
      gpu.free(blocks.back());
    gpu.trim();
    EXPECT_LE(gpu.stats().held_bytes, blocks.size() * 64 * KiB + gpu.total_memory() / 20);
    for (void* block : blocks) gpu.free(block);
  }));
}

}  // namespace
}  // namespace zemem::test
