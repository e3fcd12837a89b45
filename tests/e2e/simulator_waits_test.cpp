// What the simulator's frees, synchronisations and counter-based events wait for. The rules are those in the
// source of Intel's driver, and the tests that compare the layer with the bare simulator rest on them.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using newer::Event;
using newer::List;

const Options bare_simulator{.layer = false};

// Appends work that ends when the host signals the event that this gives.
Event hold_up(Gpu& gpu, List list) {
  Event gate = gpu.new_event();
  REQUIRE_ZE(zeCommandListAppendWaitOnEvents(list, 1, &gate));
  return gate;
}

// Makes the call, and says whether it waited for the gate. `meanwhile` runs during that wait.
bool waits_for(
    Gpu& gpu, Event gate, const std::function<ze_result_t()>& call,
    const std::function<void()>& meanwhile = [] {}) {
  std::atomic<bool> has_returned = false;
  std::thread caller([&] {
    EXPECT_OK(call());
    has_returned = true;
  });
  while (!has_returned && gpu.counters().waiting_threads == 0) std::this_thread::yield();
  const bool waits = !has_returned;
  meanwhile();
  EXPECT_OK(zeEventHostSignal(gate));
  caller.join();
  return waits;
}

Event hold_indirect_kernel(Gpu& gpu, ze_kernel_indirect_access_flags_t access) {
  List list = gpu.new_immediate_list();
  Event gate = hold_up(gpu, list);
  auto* kernel = gpu.new_kernel("noop");
  REQUIRE_ZE(zeKernelSetIndirectAccess(kernel, access));
  REQUIRE_ZE(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr));
  return gate;
}

class SimulatedFree : public testing::TestWithParam<std::string> {
 protected:
  static bool is_blocking() { return GetParam() == "blocking"; }
  static bool free_waits(Gpu& gpu, void* block, Event gate) {
    const auto free = [&] {
      return is_blocking() ? gpu.free_ext(block, blocking_free) : zeMemFree(gpu.context, block);
    };
    return waits_for(gpu, gate, free);
  }
};
INSTANTIATE_TEST_SUITE_P(Policy, SimulatedFree, testing::Values("plain", "blocking"), word_as_name);

TEST_P(SimulatedFree, WaitsForWorkBehindAnEventOnlyIfItBlocksAndThatNamesItsMemory) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    List list = gpu.new_immediate_list();
    for (const bool is_named : {true, false}) {
      void* block = gpu.allocate(Kind::device, 64);
      Event gate = hold_up(gpu, list);
      EXPECT_OK(append_fill(list, is_named ? block : gpu.allocate(Kind::device, 64), 64));
      EXPECT_EQ(free_waits(gpu, block, gate), is_named && is_blocking());
    }
    EXPECT_EQ(gpu.counters().faults, is_blocking() ? 0U : 1U);
  });
}

// Test label: threads
TEST(SimulatedWait, OfABlockingFreeIsForTheWholeSubmissionAndForNoLaterOne) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    auto* queue = gpu.new_queue();
    std::array lists{gpu.new_list(), gpu.new_list()};
    Event first_gate = hold_up(gpu, lists[0]);
    EXPECT_OK(append_fill(lists[0], block, 64));
    Event last_gate = hold_up(gpu, lists[0]);
    hold_up(gpu, lists[1]);
    for (List& list : lists) {
      EXPECT_OK(zeCommandListClose(list));
      EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
    }
    waits_for(
        gpu, last_gate, [&] { return gpu.free_ext(block, blocking_free); },
        [&] {
          EXPECT_OK(zeEventHostSignal(first_gate));
          std::this_thread::sleep_for(std::chrono::milliseconds(20));
          EXPECT_NE(gpu.facts(block).size, 0U);
        });
    EXPECT_EQ(gpu.counters().commands_in_flight, 1U);
  });
}

TEST_P(SimulatedFree, WaitsForAKernelWithIndirectAccessOnlyIfItBlocksAndCanBeReached) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    for (const auto access : {ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST}) {
      void* older = gpu.allocate(Kind::device, 64);
      EXPECT_EQ(free_waits(gpu, older, hold_indirect_kernel(gpu, access)),
                access == ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE && is_blocking());
    }
    for (const bool is_resident : {false, true}) {
      Event gate = hold_indirect_kernel(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
      void* newer = gpu.allocate(Kind::device, 64);
      if (is_resident) REQUIRE_ZE(zeContextMakeMemoryResident(gpu.context, gpu.device, newer, 64));
      EXPECT_EQ(free_waits(gpu, newer, gate), is_resident && is_blocking());
    }
  });
}

TEST(SimulatedWait, OfADeferredFreeIsNotProlongedByLaterKernels) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    Event gate = hold_indirect_kernel(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    EXPECT_OK(gpu.free_ext(block, deferred_free));
    hold_indirect_kernel(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    EXPECT_EQ(gpu.counters().allocations_live, 1U);
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  });
}

TEST(SimulatedWait, OfAQueueIsNotProlongedByLaterWork) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    auto* queue = gpu.new_queue();
    const auto submit_held = [&] {
      List list = gpu.new_list();
      Event gate = hold_up(gpu, list);
      EXPECT_OK(zeCommandListClose(list));
      EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
      return gate;
    };
    EXPECT_TRUE(waits_for(
        gpu, submit_held(), [&] { return zeCommandQueueSynchronize(queue, UINT64_MAX); }, submit_held));
  });
}

TEST(SimulatedWait, OfADeviceIsForItsOwnEarlierWork) {
  SKIP_WITHOUT(newer::device_synchronize);
  in_child({.env = {{"ZEMEM_SIM_DEVICES", "2"}}, .layer = false}, [] {
    Gpu gpu;
    const auto submit_held = [&] { return hold_up(gpu, gpu.new_immediate_list()); };
    EXPECT_FALSE(waits_for(gpu, submit_held(), [&] { return newer::device_synchronize(gpu.devices[1]); }));
    EXPECT_TRUE(waits_for(
        gpu, submit_held(), [&] { return newer::device_synchronize(gpu.devices[0]); }, submit_held));
  });
}

Event counter_event_from_pool(const Gpu& gpu) {
  const newer::FlagsDesc counter_based{{newer::counter_based_pool_type}};
  const ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, &counter_based, 0, 1};
  const ze_event_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_DESC};
  ze_event_pool_handle_t pool = nullptr;
  Event event = nullptr;
  REQUIRE_ZE(zeEventPoolCreate(gpu.context, &pool_desc, 0, nullptr, &pool));
  REQUIRE_ZE(zeEventCreate(pool, &desc, &event));
  // The simulator's event needs its pool no more.
  REQUIRE_ZE(zeEventPoolDestroy(pool));
  return event;
}

// The event has no flags, so only immediate lists may signal it.
class CounterBasedEvent : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "core") return;
    SKIP_WITHOUT(newer::create_counter_based_event);
  }
  static void with_event(const std::function<void(Gpu&, Event)>& body) {
    in_child(bare_simulator, [&] {
      Gpu gpu;
      const newer::CounterBasedEventDesc desc{{newer::counter_based_event_type}};
      Event event = GetParam() == "pool" ? counter_event_from_pool(gpu) : nullptr;
      if (GetParam() == "core")
        REQUIRE_ZE(newer::create_counter_based_event(gpu.context, gpu.device, &desc, &event));
      if (GetParam() == "zex") {
        auto* create = gpu.extension(newer_extension::zexCounterBasedEventCreate2);
        ASSERT_NE(create, nullptr);
        REQUIRE_ZE(create(gpu.context, gpu.device, &desc, &event));
      }
      body(gpu, event);
      EXPECT_OK(zeEventDestroy(event));
    });
  }
};
INSTANTIATE_TEST_SUITE_P(From, CounterBasedEvent, testing::Values("pool", "core", "zex"), word_as_name);

TEST_P(CounterBasedEvent, KeepsWorkWaitingForTheUseThatItNamed) {
  with_event([](Gpu& gpu, Event event) {
    Event gate = gpu.new_event();
    Event waiter_done = gpu.new_event();
    EXPECT_OK(zeEventQueryStatus(event));
    EXPECT_OK(zeCommandListAppendBarrier(gpu.new_in_order_immediate_list(), event, 1, &gate));
    EXPECT_OK(zeCommandListAppendBarrier(gpu.new_immediate_list(), waiter_done, 1, &event));
    EXPECT_EQ(zeEventQueryStatus(event), ZE_RESULT_NOT_READY);
    EXPECT_OK(zeCommandListAppendSignalEvent(gpu.new_in_order_immediate_list(), event));
    EXPECT_OK(zeEventQueryStatus(event));
    EXPECT_EQ(zeEventQueryStatus(waiter_done), ZE_RESULT_NOT_READY);
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_OK(zeEventHostSynchronize(waiter_done, UINT64_MAX));
  });
}

TEST_P(CounterBasedEvent, IsSignalledOnlyByAnInOrderListOfItsKind) {
  with_event([](Gpu& gpu, Event event) {
    EXPECT_EQ(zeEventHostSignal(event), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT_EQ(zeEventHostReset(event), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT_EQ(zeCommandListAppendEventReset(gpu.new_in_order_immediate_list(), event),
              ZE_RESULT_ERROR_INVALID_ARGUMENT);
    for (List list : {gpu.new_immediate_list(), gpu.new_in_order_list()})
      EXPECT_EQ(zeCommandListAppendSignalEvent(list, event), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_OK(zeEventQueryStatus(event));
  });
}

TEST(CounterBasedEvents, FollowEachExecutionOfTheListThatWasLastGivenThem) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    Event event = gpu.new_counter_based_event();
    auto* queue = gpu.new_queue();
    List list = gpu.new_in_order_list();
    Event gate = hold_up(gpu, list);
    EXPECT_OK(zeCommandListAppendSignalEvent(list, event));
    EXPECT_OK(zeCommandListClose(list));
    EXPECT_EQ(zeEventQueryStatus(event), ZE_RESULT_NOT_READY);
    for (const bool is_still_the_lists : {true, true, false}) {
      if (!is_still_the_lists)
        REQUIRE_ZE(zeCommandListAppendSignalEvent(gpu.new_in_order_immediate_list(), event));
      EXPECT_OK(zeEventHostReset(gate));
      EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
      EXPECT_EQ(zeEventQueryStatus(event) == ZE_RESULT_NOT_READY, is_still_the_lists);
      EXPECT_OK(zeEventHostSignal(gate));
      EXPECT_OK(zeEventQueryStatus(event));
    }
  });
}

TEST(CounterBasedEvents, AreRefusedForBadFlagsAndForACounterOfTheProgram) {
  in_child(bare_simulator, [] {
    const Gpu gpu;
    auto* create = gpu.extension(newer_extension::zexCounterBasedEventCreate2);
    ASSERT_NE(create, nullptr);
    const auto answer_to = [&](std::uint32_t flags, const void* next = nullptr) {
      const newer::CounterBasedEventDesc desc{{newer::intel_counter_based_event_type, next}, flags};
      Event event = nullptr;
      return create(gpu.context, gpu.device, &desc, &event);
    };
    EXPECT_EQ(answer_to(1U << 7), ZE_RESULT_ERROR_INVALID_ENUMERATION);
    for (const std::uint32_t other : {newer::counter_ipc_flag, newer::counter_host_timestamp_flag})
      EXPECT_EQ(answer_to(newer::counter_device_timestamp_flag | other), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    const newer::ExternalSyncDesc external{{newer::intel_external_sync_type}};
    EXPECT_EQ(answer_to(0, &external), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  });
}

TEST(SimulatedEngines, TheSecondOnlyCopies) {
  in_child(bare_simulator, [] {
    Gpu gpu;
    std::array<ze_command_queue_group_properties_t, 3> groups{};
    std::uint32_t count = groups.size();
    EXPECT_OK(zeDeviceGetCommandQueueGroupProperties(gpu.device, &count, groups.data()));
    ASSERT_EQ(count, 2U);
    EXPECT_EQ(groups[1].flags, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY);
    List list = gpu.new_in_order_immediate_list(1);
    const Data from = pattern(8, 1);
    Data to(8);
    EXPECT_OK(append_copy(list, to.data(), from.data(), 8));
    EXPECT_EQ(to, from);
    EXPECT_EQ(zeCommandListAppendLaunchKernel(list, gpu.new_kernel("noop"), &one_group, nullptr, 0, nullptr),
              ZE_RESULT_ERROR_INVALID_ARGUMENT);
  });
}

}  // namespace
}  // namespace zemem::test
