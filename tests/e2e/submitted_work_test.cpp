// No block is reused earlier, and no free waits longer, than on the bare driver. A wait that is too long
// shows as a hang, since the work that it would include is held up until the free has returned.
#include <malloc.h>

#include "e2e/blocking_free.hpp"

namespace zemem::test {
namespace {

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;

constexpr std::array pooled_and_cached{Bytes{256}, Bytes{256 * KiB}};
constexpr ze_kernel_indirect_access_flags_t any_memory = 7;

class SubmittedWork : public testing::TestWithParam<std::string> {
 protected:
  static Options checking(Environment env = {}) {
    return {.flags = {"--check=" + GetParam()}, .env = std::move(env)};
  }
};
INSTANTIATE_TEST_SUITE_P(Check, SubmittedWork, testing::Values("basic", "full"), word_as_name);

// Submits each command by itself: to an immediate list, or in a list of its own to a queue.
class Stream {
 public:
  enum class Type { list, in_order_list, queue };
  static constexpr std::array types{Type::list, Type::in_order_list, Type::queue};

  Stream(Gpu& gpu, Type type) : gpu_(gpu) {
    if (type == Type::queue) queue_ = gpu.new_queue();
    if (type == Type::list) list_ = gpu.new_immediate_list();
    if (type == Type::in_order_list) list_ = gpu.new_in_order_immediate_list();
  }

  void submit(const std::function<ze_result_t(List)>& append) {
    List list = queue_ != nullptr ? gpu_.new_list() : list_;
    REQUIRE_ZE(append(list));
    if (queue_ == nullptr) return;
    REQUIRE_ZE(zeCommandListClose(list));
    REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queue_, 1, &list, nullptr));
  }
  void copy(void* to, const void* from, Bytes size, Event gate = nullptr, Event signal = nullptr) {
    submit([&](List list) {
      return zeCommandListAppendMemoryCopy(list, to, from, size, signal, gate != nullptr ? 1 : 0, &gate);
    });
  }
  // A kernel that does nothing, and has `argument` if that is not null.
  void launch(Event gate, ze_kernel_indirect_access_flags_t indirect, void* argument = nullptr) {
    auto* kernel = gpu_.new_kernel("noop");
    REQUIRE_ZE(zeKernelSetIndirectAccess(kernel, indirect));
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 0, sizeof argument, &argument));
    submit([&](List list) {
      return zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 1, &gate);
    });
  }

 private:
  Gpu& gpu_;
  List list_ = nullptr;
  ze_command_queue_handle_t queue_ = nullptr;
};

// Waits in a way that the layer cannot see.
void let_work_end(const Gpu& gpu) {
  while (gpu.counters().commands_in_flight != 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void open_and_let_end(const Gpu& gpu, Event gate) {
  REQUIRE_ZE(zeEventHostSignal(gate));
  let_work_end(gpu);
}

// Allocates blocks of this size and overwrites them, which corrupts a freed block if it was reused too early.
void scribble(Gpu& gpu, Kind kind, Bytes size) {
  std::array<void*, 40> blocks{};
  for (void*& block : blocks) gpu.fill(block = gpu.allocate(kind, size), 0xee, size);
  for (void* block : blocks) gpu.free(block);
}

// Frees the source of a copy that `submit` has put behind the gate, and has new owners write to such memory.
void expect_bytes_to_last(Gpu& gpu, const std::function<void(void* to, void* from, Event gate)>& submit) {
  void* block = gpu.allocate(Kind::device, 256);
  gpu.write(block, pattern(256, 3));
  Data landed(256);
  Event gate = gpu.new_event();
  submit(landed.data(), block, gate);
  EXPECT_OK(gpu.free_ext(block, deferred_free));
  scribble(gpu, Kind::device, 256);
  open_and_let_end(gpu, gate);
  EXPECT_TRUE(landed == pattern(256, 3));
}

// Suite label: threads
TEST_P(SubmittedWork, APlainFreeLeavesItsBytesToACopyAndIsReported) {
  for (const Stream::Type type : Stream::types) {
    const Outcome run = in_child(checking(), [&] {
      Gpu gpu;
      Stream stream(gpu, type);
      Data unrelated(2);
      for (const Kind kind : {Kind::device, Kind::host}) {
        for (const Bytes size : pooled_and_cached) {
          void* block = gpu.allocate(kind, size);
          gpu.write(block, pattern(size, 1));
          // The copy itself waits for no event, as if it were merely slow. Only the event that it signals
          // shows that it is unfinished.
          Event gate = gpu.new_event();
          Data landed(size);
          stream.copy(&unrelated[0], &unrelated[1], 1, gate);
          stream.copy(landed.data(), block, size, nullptr, gpu.new_event());
          MARKED("free", gpu.free(block));
          scribble(gpu, kind, size);
          open_and_let_end(gpu, gate);
          EXPECT_TRUE(landed == pattern(size, 1)) << name_of(kind) << " " << size;
        }
      }
    });
    ASSERT_FALSE(run.findings().empty());
    for (const Finding& finding : run.findings()) {
      EXPECT_EQ(finding.id, "freed-in-flight") << finding;
      EXPECT_TRUE(finding.stack_has("at", run.place("free"))) << finding;
    }
  }
}

// Suite label: threads
TEST(SubmittedWorkInBasicMode, ASlowCopysOwnEventProvesAnEarlyFree) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    static std::array<char, 256> landed;
    // Long enough on any machine. The child does not wait for it.
    gpu.set("ZEMEM_SIM_DELAY", "20000000");
    MARKED("copy", Stream(gpu, Stream::Type::list).copy(landed.data(), block, 256, nullptr, gpu.new_event()));
    gpu.free(block);
    std::_Exit(0);
  });
  EXPECT_EQ(run.ids(), Words{"freed-in-flight"}) << run;
  EXPECT_HAS(run.err, "its event is not signalled");
  EXPECT_STACK(run, "freed-in-flight", "appended at", "copy");
}

TEST_P(SubmittedWork, AKernelKeepsEveryFreedBlockFromReuseUntilItHasEnded) {
  EXPECT_SILENT(in_child(checking(), [] {
    Gpu gpu;
    for (const Bytes size : pooled_and_cached) {
      auto* block = static_cast<std::uint8_t*>(gpu.allocate(Kind::host, size));
      std::fill_n(block, size, 1);
      Event gate = gpu.new_event();
      Stream(gpu, Stream::Type::list).launch(gate, any_memory);
      gpu.free(block);
      scribble(gpu, Kind::host, size);
      // As the kernel could, through a pointer that it finds in memory.
      EXPECT_EQ(Data(block, block + size), Data(size, 1));
      open_and_let_end(gpu, gate);
    }
  }));
}

TEST_P(SubmittedWork, ABlockingFreeDoesNotWaitForWorkThatDoesNotUseItsBlock) {
  const auto program = [] {
    Gpu gpu;
    void* other = gpu.allocate(Kind::device, 256);
    for (const Stream::Type type : Stream::types) {
      for (const Bytes size : pooled_and_cached) {
        Stream stream(gpu, type);
        void* unused = gpu.allocate(Kind::device, size);
        void* used_before = gpu.allocate(Kind::device, size);
        gpu.write(used_before, pattern(size, 2));
        Event gate = gpu.new_event();
        Data landed(size);
        stream.copy(landed.data(), used_before, size);
        stream.copy(other, offset(other, 8), 8, gate);
        stream.launch(gate, 0, other);
        stream.launch(gate, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST);
        EXPECT_OK(gpu.free_ext(unused, blocking_free));
        EXPECT_OK(gpu.free_ext(used_before, blocking_free));
        EXPECT_TRUE(landed == pattern(size, 2));
        open_and_let_end(gpu, gate);
      }
    }
    gpu.free(other);
  };
  Options options = checking({{"ZEMEM_SIM_DELAY", "2000"}});
  EXPECT_SILENT(in_child(options, program));
  options.layer = false;
  in_child(options, program);
}

// SYCL's first adapter resets its events with commands, and its second one signals them again at once.
TEST_P(SubmittedWork, NorDoesItWaitLongerOnceItsCommandsEventHasGoneToAnother) {
  EXPECT_SILENT(in_child(checking({{"ZEMEM_SIM_DELAY", "20000"}}), [] {
    Gpu gpu;
    for (const bool is_counter_based : {false, true}) {
      Stream stream(gpu, Stream::Type::in_order_list);
      void* block = gpu.allocate(Kind::device, 256);
      Event done = is_counter_based ? gpu.new_counter_based_event() : gpu.new_event();
      Event gate = gpu.new_event();
      Data landed(256);
      stream.copy(landed.data(), block, 128, nullptr, done);
      if (!is_counter_based)
        stream.submit([&](List list) { return zeCommandListAppendEventReset(list, done); });
      stream.copy(&landed[254], &landed[255], 1, gate, done);
      EXPECT_OK(gpu.free_ext(block, blocking_free));
      open_and_let_end(gpu, gate);
    }
  }));
}

TEST_P(SubmittedWork, NorOnceALaterCommandIsToResetThatEvent) {
  EXPECT_SILENT(in_child(checking({{"ZEMEM_SIM_DELAY", "20000"}}), [] {
    Gpu gpu;
    Stream stream(gpu, Stream::Type::list);
    void* block = gpu.allocate(Kind::device, 256);
    Event done = gpu.new_event();
    Event gate = gpu.new_event();
    Data landed(256);
    stream.copy(landed.data(), block, 256, nullptr, done);
    stream.submit([&](List list) { return zeCommandListAppendWaitOnEvents(list, 1, &gate); });
    stream.submit([&](List list) { return zeCommandListAppendEventReset(list, done); });
    EXPECT_OK(gpu.free_ext(block, blocking_free));
    open_and_let_end(gpu, gate);
  }));
}

TEST_P(SubmittedWork, NorIfItsFenceWasNotReset) {
  EXPECT_SILENT(in_child(checking({{"ZEMEM_SIM_DELAY", "20000"}}), [] {
    Gpu gpu;
    auto* queue = gpu.new_queue();
    const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC, nullptr, ZE_FENCE_FLAG_SIGNALED};
    ze_fence_handle_t fence = nullptr;
    REQUIRE_ZE(zeFenceCreate(queue, &desc, &fence));
    void* block = gpu.allocate(Kind::device, 256);
    gpu.write(block, pattern(256, 4));
    Data landed(256);
    Event gate = gpu.new_event();
    std::array lists{gpu.new_list(), gpu.new_list()};
    REQUIRE_ZE(append_copy(lists[0], landed.data(), block, 256));
    REQUIRE_ZE(zeCommandListAppendWaitOnEvents(lists[1], 1, &gate));
    for (List& list : lists) {
      REQUIRE_ZE(zeCommandListClose(list));
      REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, list == lists[0] ? fence : nullptr));
    }
    EXPECT_OK(gpu.free_ext(block, blocking_free));
    EXPECT_TRUE(landed == pattern(256, 4));
    open_and_let_end(gpu, gate);
    EXPECT_OK(zeFenceDestroy(fence));
  }));
}

TEST(SubmittedWorkInBasicMode, ABlockFromTheCacheIsNoOlderToABlockingFreeThanANewOne) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    for (const bool is_advised : {false, true}) {
      void* earlier = gpu.allocate(Kind::device, 4 * MiB);
      REQUIRE_ZE(zeContextMakeMemoryResident(gpu.context, gpu.device, earlier, 4 * MiB));
      gpu.free(earlier);
      Event gate = gpu.new_event();
      Stream(gpu, Stream::Type::list).launch(gate, any_memory);
      void* block = gpu.allocate(Kind::device, 4 * MiB);
      EXPECT_EQ(block, earlier);
      if (is_advised)
        REQUIRE_ZE(
            zeCommandListAppendMemAdvise(gpu.list(), gpu.device, block, 1, ZE_MEMORY_ADVICE_BIAS_CACHED));
      EXPECT_OK(gpu.free_ext(block, blocking_free));
      open_and_let_end(gpu, gate);
      gpu.trim();
    }
  }));
}

TEST(SubmittedWorkInBasicMode, WhatTheCacheDropsUnderAKernelHoldsUpNoCall) {
  EXPECT_SILENT(in_child({.flags = {"--cache=5MiB"}, .env = {{"ZEMEM_SIM_TOTAL", "1GiB"}}}, [] {
    Gpu gpu;
    gpu.free(gpu.allocate(Kind::device, 4 * MiB));
    Event gate = gpu.new_event();
    Stream(gpu, Stream::Type::list).launch(gate, any_memory);
    void* reused = gpu.allocate(Kind::device, 4 * MiB);
    EXPECT_OK(gpu.free_ext(reused, blocking_free));
    gpu.free(gpu.allocate(Kind::device, 3 * MiB));
    // Intel's driver would have made a plain free of it wait for the kernel.
    EXPECT_EQ(gpu.counters().bytes_live, 7 * MiB);
    open_and_let_end(gpu, gate);
    EXPECT_EQ(gpu.counters().bytes_live, 3 * MiB);
  }));
}

TEST_P(SubmittedWork, KeepsItsBytesAfterItsQueueOrListHasBeenDestroyed) {
  EXPECT_SILENT(in_child(checking(), [] {
    Gpu gpu;
    const ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    expect_bytes_to_last(gpu, [&](void* to, void* from, Event gate) {
      ze_command_queue_handle_t queue = nullptr;
      REQUIRE_ZE(zeCommandQueueCreate(gpu.context, gpu.device, &desc, &queue));
      List list = gpu.new_list();
      REQUIRE_ZE(zeCommandListAppendMemoryCopy(list, to, from, 256, nullptr, 1, &gate));
      REQUIRE_ZE(zeCommandListClose(list));
      REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
      EXPECT_OK(zeCommandQueueDestroy(queue));
    });
    expect_bytes_to_last(gpu, [&](void* to, void* from, Event gate) {
      List list = nullptr;
      REQUIRE_ZE(zeCommandListCreateImmediate(gpu.context, gpu.device, &desc, &list));
      REQUIRE_ZE(zeCommandListAppendMemoryCopy(list, to, from, 256, nullptr, 1, &gate));
      EXPECT_OK(zeCommandListDestroy(list));
    });
  }));
}

TEST_P(SubmittedWork, ABlockingFreeDoesNotWaitForAKernelThatIsOlderThanItsBlock) {
  const auto program = [] {
    Gpu gpu;
    for (const Bytes size : pooled_and_cached) {
      gpu.free(gpu.allocate(Kind::device, size));
      Event gate = gpu.new_event();
      Stream(gpu, Stream::Type::list).launch(gate, any_memory);
      for (const bool asks_for_id : {false, true}) {
        void* block = gpu.allocate(Kind::device, size);
        if (asks_for_id) gpu.properties(block);
        Data landed(size);
        Stream(gpu, Stream::Type::list).copy(landed.data(), block, size);
        EXPECT_OK(gpu.free_ext(block, blocking_free));
      }
      open_and_let_end(gpu, gate);
    }
  };
  Options options = checking({{"ZEMEM_SIM_DELAY", "2000"}});
  EXPECT_SILENT(in_child(options, program));
  options.layer = false;
  in_child(options, program);
}

TEST_P(SubmittedWork, ABlockingFreeWaitsForAKernelThatHasItsBlockOrIndirectAccess) {
  EXPECT_SILENT(in_child(checking(), [] {
    Gpu gpu;
    for (const Stream::Type type : Stream::types) {
      for (const Bytes size : pooled_and_cached) {
        for (const bool is_argument : {true, false}) {
          void* block = gpu.allocate(Kind::device, size);
          Event gate = gpu.new_event();
          Stream(gpu, type).launch(gate, is_argument ? 0 : any_memory,
                                   is_argument ? offset(block, 8) : nullptr);
          expect_blocking_free_to_wait(gpu, block, gate);
        }
      }
    }
  }));
}

// The other thread's kernels never let the list go idle. The last one ends only after the free has returned.
TEST_P(SubmittedWork, ABlockingFreeDoesNotWaitForWorkThatIsSubmittedMeanwhile) {
  EXPECT_SILENT(in_child(checking(), [] {
    Gpu gpu;
    for (const Stream::Type type : Stream::types) {
      void* block = gpu.allocate(Kind::device, 256);
      Stream stream(gpu, type);
      Event first = gpu.new_event();
      Event later = gpu.new_event();
      stream.launch(first, any_memory);
      std::thread other([&] {
        while (gpu.counters().waiting_threads == 0) std::this_thread::yield();
        stream.launch(later, any_memory);
        EXPECT_OK(zeEventHostSignal(first));
      });
      EXPECT_OK(gpu.free_ext(block, blocking_free));
      other.join();
      open_and_let_end(gpu, later);
    }
  }));
}

TEST(SubmittedWorkInBasicMode, AWaitForTheDeviceLetsBlocksBeReused) {
  SKIP_WITHOUT(newer::device_synchronize);
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    Event gate = gpu.new_event();
    Stream(gpu, Stream::Type::list).launch(gate, any_memory);
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_OK(newer::device_synchronize(gpu.device));
    for (const Bytes size : pooled_and_cached) {
      void* block = gpu.allocate(Kind::device, size);
      gpu.free(block);
      void* next = gpu.allocate(Kind::device, size);
      EXPECT_EQ(next, block);
      gpu.free(next);
    }
  }));
}

TEST(SubmittedWorkInBasicMode, HeldBlocksAreBoundedAndPoolingGoesOnAfterTheWork) {
  const Outcome run = in_child({.flags = {"--log-level=info"}}, [] {
    Gpu gpu;
    Event gate = gpu.new_event();
    Stream(gpu, Stream::Type::list).launch(gate, 0);
    for (int round = 0; round < 2000; ++round)
      EXPECT_OK(gpu.free_ext(gpu.allocate(Kind::device, 60 * KiB), deferred_free));
    EXPECT_LE(gpu.counters().bytes_peak, 20 * MiB);
    open_and_let_end(gpu, gate);
    const std::uint64_t made = gpu.counters().allocations_made;
    for (int round = 0; round < 2000; ++round) gpu.free(gpu.allocate(Kind::device, 60 * KiB));
    EXPECT_LE(gpu.counters().allocations_made, made + 1);
  });
  EXPECT_HAS(run.err, "over 16 MiB of freed memory waits for work in flight");
}

TEST_P(SubmittedWork, HeldBlocksGiveWayBeforeAnAllocationFails) {
  EXPECT_SILENT(in_child(checking({{"ZEMEM_SIM_TOTAL", "512MiB"}}), [] {
    Gpu gpu;
    Event gate = gpu.new_event();
    Stream(gpu, Stream::Type::list).launch(gate, any_memory);
    for (int round = 0; round < 100; ++round) {
      for (const Bytes size : {Bytes{60 * KiB}, Bytes{80 * KiB}}) gpu.free(gpu.allocate(Kind::device, size));
    }
    gpu.free(gpu.allocate(Kind::device, 512 * MiB));
    open_and_let_end(gpu, gate);
    void* small = gpu.allocate(Kind::device, 256);
    EXPECT_TRUE(GetParam() == "full" || gpu.in_slab(small));
    gpu.free(small);
  }));
}

// The bytes that malloc has handed out.
Bytes host_memory_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(SubmittedWorkInBasicMode, AHeldBlockCostsTheSameHoweverManyListsAreBusy) {
  if (sanitized) GTEST_SKIP() << "the sanitizer has its own malloc";
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    Event gate = gpu.new_event();
    auto* kernel = gpu.new_kernel("noop");
    for (int lists = 0; lists < 3000; ++lists)
      REQUIRE_ZE(
          zeCommandListAppendLaunchKernel(gpu.new_immediate_list(), kernel, &one_group, nullptr, 1, &gate));
    const Bytes before = host_memory_in_use();
    for (int round = 0; round < 3000; ++round)
      EXPECT_OK(gpu.free_ext(gpu.allocate(Kind::device, 256), deferred_free));
    EXPECT_LT(host_memory_in_use() - before, 1 * MiB);
    open_and_let_end(gpu, gate);
  }));
}

TEST(SubmittedWorkInBasicMode, RecordsDoNotPileUpInAProgramThatNeverWaits) {
  if (sanitized) GTEST_SKIP() << "the sanitizer has its own malloc";
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    List immediate = gpu.new_immediate_list();
    List recorded = gpu.new_list();
    auto* queue = gpu.new_queue();
    REQUIRE_ZE(append_fill(recorded, block, 256));
    REQUIRE_ZE(zeCommandListClose(recorded));
    const Bytes before = host_memory_in_use();
    for (int round = 0; round < 20'000; ++round) {
      REQUIRE_ZE(append_fill(immediate, block, 256));
      REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queue, 1, &recorded, nullptr));
    }
    EXPECT_LT(host_memory_in_use(), before + 1 * MiB);
    gpu.free(block);
  }));
}

// With no hardware its events are never signalled, and yet its waits return.
// Suite label: threads
TEST(SubmittedWorkOnIntelsDriver, TakesTheLayersMarkersAndFences) {
  EXPECT_SILENT(in_child({.model = "tgllp"}, [] {
    Gpu gpu;
    for (const Stream::Type type : {Stream::Type::list, Stream::Type::queue}) {
      Stream stream(gpu, type);
      void* target = gpu.allocate(Kind::device, 256);
      for (int round = 0; round < 20; ++round) {
        std::array blocks{gpu.allocate(Kind::device, 256), gpu.allocate(Kind::device, 256)};
        for (void* block : blocks) stream.copy(target, block, 256);
        for (void* block : blocks) EXPECT_OK(gpu.free_ext(block, blocking_free));
      }
      EXPECT_OK(gpu.free_ext(target, blocking_free));
    }
  }));
}

Options with_graphs() {
  return {.late_env = {{"ZE_ENABLE_LAYERS", "zemem," + test_file("libgraph_layer.so")}}};
}

using OddCopy = ze_result_t(List, int, int, int, int, int, void*, const void*, double, Event);

TEST(UnknownAppend, ChangesNothingUntilItIsCalled) {
  EXPECT_SILENT(in_child(with_graphs(), [] {
    Gpu gpu;
    gpu.new_immediate_list();
    ASSERT_NE(gpu.extension<OddCopy>("zexCommandListAppendOddCopy"), nullptr);
    void* block = gpu.allocate(Kind::device, 256 * KiB);
    gpu.free(block);
    void* next = gpu.allocate(Kind::device, 256 * KiB);
    EXPECT_EQ(next, block);
    gpu.free(next);
  }));
}

TEST(UnknownAppend, GetsItsArgumentsCountsAsWorkAndIsMentionedOnce) {
  for (const Stream::Type type : Stream::types) {
    const Outcome run = in_child(with_graphs(), [&] {
      Gpu gpu;
      auto* odd_copy = gpu.extension<OddCopy>("zexCommandListAppendOddCopy");
      void* neighbour = gpu.allocate(Kind::device, 256);
      for (int round = 0; round < 2; ++round) {
        expect_bytes_to_last(gpu, [&](void* to, void* from, Event gate) {
          EXPECT_EQ(gpu.in_slab(from), round == 0);
          Stream(gpu, type).submit(
              [&](List list) { return odd_copy(list, 1, 2, 3, 4, 5, to, from, 256.0, gate); });
        });
      }
      gpu.free(neighbour);
    });
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run;
    EXPECT_HAS(run.err, "the arguments of zexCommandListAppendOddCopy are not known");
  }
}

newer::Graph capture_copy(Gpu& gpu, List list, void* to, void* from, Event gate) {
  newer::Graph graph = nullptr;
  EXPECT_OK(gpu.extension(newer_extension::zeCommandListBeginGraphCaptureExp)(list, nullptr));
  EXPECT_OK(zeCommandListAppendMemoryCopy(list, to, from, 256, gpu.new_event(), 1, &gate));
  // This would be a finding if the copy had been submitted.
  EXPECT_OK(zeContextEvictMemory(gpu.context, gpu.device, from, 256));
  EXPECT_OK(gpu.extension(newer_extension::zeCommandListEndGraphCaptureExp)(list, &graph, nullptr));
  return graph;
}

TEST(Graphs, ACaptureRunsNothingAndAReplayOrVisitUsesWhatItsGraphHas) {
  SKIP_WITHOUT(newer::list_synchronize);
  for (const bool visits : {false, true}) {
    EXPECT_SILENT(in_child(with_graphs(), [&] {
      Gpu gpu;
      void* in_other_graph = gpu.allocate(Kind::device, 256);
      expect_bytes_to_last(gpu, [&](void* to, void* from, Event gate) {
        List capturing = gpu.new_immediate_list();
        EXPECT_OK(append_fill(capturing, in_other_graph, 256));
        capture_copy(gpu, capturing, to, in_other_graph, gate);
        newer::Graph graph = capture_copy(gpu, capturing, to, from, gate);
        newer::ExecutableGraph executable = nullptr;
        EXPECT_OK(
            gpu.extension(newer_extension::zeCommandListInstantiateGraphExp)(graph, &executable, nullptr));

        List list = gpu.new_immediate_list();
        const newer::VisitDesc again{.node = {newer::visit_type},
                                     .target = list,
                                     .default_operation = newer::VisitDefault::append_again};
        EXPECT_OK(visits ? gpu.extension(newer_extension::zeGraphVisitExt)(graph, &again)
                         : gpu.extension(newer_extension::zeCommandListAppendGraphExp)(
                               list, executable, nullptr, nullptr, 0, nullptr));
        EXPECT_OK(gpu.free_ext(in_other_graph, blocking_free));
      });
    }));
  }
}

TEST_P(SubmittedWork, AMutableListUsesItsLatestArgumentsAlone) {
  SKIP_WITHOUT(newer::update_commands);
  EXPECT_SILENT(in_child(checking(), [] {
    Gpu gpu;
    void* earlier = gpu.allocate(Kind::device, 256);
    void* later = gpu.allocate(Kind::device, 256);
    const newer::FlagsDesc is_mutable{{newer::mutable_list_type}};
    const newer::FlagsDesc any_change{{newer::mutable_command_id_type}};
    List list = gpu.new_list(&is_mutable);
    std::uint64_t command = 0;
    auto* kernel = gpu.new_kernel("store");
    aim_store(kernel, earlier, 0, 1);
    Event gate = gpu.new_event();
    ASSERT_OK(newer::next_command_id(list, &any_change, &command));
    EXPECT_OK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 1, &gate));
    const newer::MutableArgumentDesc argument{
        {newer::mutable_argument_type}, command, 0, sizeof later, &later};
    const newer::FlagsDesc changes{{newer::mutable_commands_type, &argument}};
    EXPECT_OK(newer::update_commands(list, &changes));
    EXPECT_OK(zeCommandListClose(list));
    EXPECT_OK(zeCommandQueueExecuteCommandLists(gpu.new_queue(), 1, &list, nullptr));
    EXPECT_OK(gpu.free_ext(earlier, blocking_free));
    expect_blocking_free_to_wait(gpu, later, gate);
  }));
}

}  // namespace
}  // namespace zemem::test
