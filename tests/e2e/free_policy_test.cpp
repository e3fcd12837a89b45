// zeMemFreeExt may be called while work on the block is in flight.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// Fills the block with 0xee and copies it out, once the host signals the event that it gives.
ze_event_handle_t start_held_work(Gpu& gpu, void* block, Data& copied_out, bool immediate) {
  auto* gate = gpu.new_event();
  auto* list = immediate ? gpu.new_immediate_list() : gpu.new_list();
  REQUIRE_ZE(zeCommandListAppendMemoryFill(list, block, "\xee", 1, copied_out.size(), nullptr, 1, &gate));
  REQUIRE_ZE(
      zeCommandListAppendMemoryCopy(list, copied_out.data(), block, copied_out.size(), nullptr, 0, nullptr));
  if (!immediate) {
    REQUIRE_ZE(zeCommandListClose(list));
    REQUIRE_ZE(zeCommandQueueExecuteCommandLists(gpu.new_queue(), 1, &list, nullptr));
  }
  return gate;
}

// Frees a block with work in flight, and counts the later blocks that this work then damages.
std::size_t blocks_damaged_after(Kind kind, Bytes size, const std::function<void(Gpu&, void*)>& free_it) {
  Gpu gpu;
  void* block = gpu.allocate(kind, size);
  Data copied_out(size);
  auto* gate = start_held_work(gpu, block, copied_out, false);
  free_it(gpu, block);
  gpu.trim();
  std::array<void*, 100> later{};
  for (void*& next : later) gpu.fill(next = gpu.allocate(kind, size), 1, size);
  EXPECT_OK(zeEventHostSignal(gate));
  EXPECT_TRUE(copied_out == Data(size, 0xee));
  const auto damaged =
      std::ranges::count_if(later, [&](void* next) { return gpu.read(next, size) != Data(size, 1); });
  for (void* next : later) gpu.free(next);
  gpu.destroy_context();
  EXPECT_EQ(gpu.counters().faults, 0U);
  EXPECT_EQ(gpu.counters().allocations_live, 0U);
  return static_cast<std::size_t>(damaged);
}

using FreePolicy = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Check, FreePolicy, testing::Values("basic", "full"), word_as_name);

// Suite label: threads
TEST_P(FreePolicy, ABlockingFreeReturnsOnlyWhenTheWorkIsDoneAndHoldsNoLockMeanwhile) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [] {
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {Bytes{256}, default_threshold + 1}) {
        for (const bool immediate : {false, true}) {
          SCOPED_TRACE(name_of(kind) + " " + std::to_string(size) + (immediate ? " immediate" : " queued"));
          Gpu gpu;
          void* block = gpu.allocate(kind, size);
          Data copied_out(size);
          auto* gate = start_held_work(gpu, block, copied_out, immediate);
          std::atomic<bool> returned = false;
          std::thread releaser([&] {
            while (!returned && gpu.counters().waiting_threads == 0) std::this_thread::yield();
            gpu.free(gpu.allocate(kind, size));
            EXPECT_FALSE(returned);
            EXPECT_OK(zeEventHostSignal(gate));
          });
          EXPECT_OK(gpu.free_ext(block, blocking_free));
          returned = true;
          EXPECT_TRUE(copied_out == Data(size, 0xee));
          releaser.join();
        }
      }
    }
  }));
}

TEST_P(FreePolicy, ADeferredFreeNeverLetsTheBlockBeReusedEarly) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [] {
    const auto defer = [](Gpu& gpu, void* block) { EXPECT_OK(gpu.free_ext(block, deferred_free)); };
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {Bytes{256}, default_threshold + 1}) {
        EXPECT_EQ(blocks_damaged_after(kind, size, defer), 0U) << name_of(kind) << " " << size;
      }
    }
  }));
}

TEST_P(FreePolicy, NorDoesAPlainFreeThoughItIsAMistake) {
  const Outcome run = in_child({.flags = {"--check=" + GetParam()}}, [] {
    for (const Bytes size : {Bytes{256}, default_threshold + 1})
      EXPECT_EQ(blocks_damaged_after(Kind::device, size, &Gpu::free), 0U) << size;
  });
  EXPECT_HAS(run.err, "error[freed-in-flight]");
}

TEST_P(FreePolicy, AnEventThatAnotherCommandHasSignalledDoesNotEndTheWork) {
  using Signal = void (*)(Gpu&, ze_event_handle_t, void*);
  const std::map<std::string, Signal> earlier_signals{
      {"a recorded barrier",
       [](Gpu& gpu, ze_event_handle_t event, void* /*scratch*/) {
         auto* list = gpu.new_list();
         REQUIRE_ZE(zeCommandListAppendBarrier(list, event, 0, nullptr));
         REQUIRE_ZE(gpu.execute(list));
       }},
      {"a recorded copy",
       [](Gpu& gpu, ze_event_handle_t event, void* scratch) {
         auto* list = gpu.new_list();
         REQUIRE_ZE(zeCommandListAppendMemoryCopy(list, scratch, offset(scratch, 8), 8, event, 0, nullptr));
         REQUIRE_ZE(gpu.execute(list));
       }},
      {"a signal command",
       [](Gpu& gpu, ze_event_handle_t event, void* /*scratch*/) {
         REQUIRE_ZE(zeCommandListAppendSignalEvent(gpu.list(), event));
       }},
      {"a memory barrier", [](Gpu& gpu, ze_event_handle_t event, void* scratch) {
         const std::size_t size = 16;
         const void* range = scratch;
         REQUIRE_ZE(zeCommandListAppendMemoryRangesBarrier(gpu.list(), 1, &size, &range, event, 0, nullptr));
       }}};
  for (const auto& [name, signal] : earlier_signals) {
    SCOPED_TRACE(name);
    EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [signal = signal] {
      Gpu gpu;
      auto* event = gpu.new_event();
      auto* gate = gpu.new_event();
      auto* block = static_cast<std::uint8_t*>(gpu.allocate(Kind::host, 256));
      std::fill_n(block, 256, 1);
      signal(gpu, event, block);
      Data copied_out(256);
      auto* list = gpu.new_immediate_list();
      REQUIRE_ZE(zeCommandListAppendMemoryCopy(list, copied_out.data(), block, 256, nullptr, 1, &gate));
      REQUIRE_ZE(zeCommandListAppendBarrier(list, event, 0, nullptr));
      REQUIRE_ZE(zeEventHostSynchronize(event, UINT64_MAX));
      EXPECT_OK(gpu.free_ext(block, deferred_free));

      auto* next = static_cast<std::uint8_t*>(gpu.allocate(Kind::host, 256));
      std::fill_n(next, 256, 2);
      REQUIRE_ZE(zeEventHostSignal(gate));
      EXPECT_OK(gpu.free_ext(next, blocking_free));
      EXPECT_EQ(copied_out, Data(256, 1));
    }));
  }
}

TEST_P(FreePolicy, MemoryStaysBoundedForAProgramThatFreesOnlyThisWay) {
  for (const std::uint32_t policy : {blocking_free, deferred_free}) {
    EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [&] {
      const Gpu gpu;
      for (int round = 0; round < 4000; ++round) {
        ASSERT_OK(gpu.free_ext(gpu.allocate(round % 2 == 0 ? Kind::device : Kind::host, 60 * KiB), policy));
      }
      const Bytes quarantine = GetParam() == "full" ? 64 * MiB : 0;
      EXPECT_LE(gpu.counters().bytes_peak, 8 * MiB + quarantine);
    }));
  }
}

TEST_P(FreePolicy, APolicyThatTheDriverLacksIsRefusedAsTheDriverWould) {
  const auto try_each_policy = [] {
    for (const std::uint32_t policy : {deferred_free, blocking_free, 0U}) {
      for (const Bytes size : {Bytes{256}, 1 * MiB}) {
        const Gpu gpu;
        void* block = gpu.allocate(Kind::device, size);
        const ze_result_t result = gpu.free_ext(block, policy);
        std::printf("policy %u, size %zu: %#x, type %d\n", policy, size, result, gpu.properties(block).type);
        if (result != ZE_RESULT_SUCCESS) gpu.free(block);
      }
    }
  };
  for (const std::string policies : {"both", "blocking", "defer", "none", "unreported", "Intel's"}) {
    Options options{.flags = {"--check=" + GetParam()},
                    .model = policies == "Intel's" ? "tgllp" : "host",
                    .env = {{"ZEMEM_SIM_FREE_POLICIES", policies}}};
    const Outcome with_layer = in_child(options, try_each_policy);
    options.layer = false;
    EXPECT_EQ(with_layer.out, in_child(options, try_each_policy).out) << policies;
    EXPECT_EQ(with_layer.ids(), Words{}) << policies;
  }
}

}  // namespace
}  // namespace zemem::test
