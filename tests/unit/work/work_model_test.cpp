// What the WorkModel concludes from the program's calls. It must never take unfinished work for finished.
#include <map>
#include <random>
#include <set>

#include "unit/fake_provider.hpp"

namespace zemem {
namespace {

constexpr auto succeed = [] { return ZE_RESULT_SUCCESS; };

// The driver has no markers, and answers every question of the model's own with "not ready".
class Work : public testing::Test {
 protected:
  Work() {
    next::synchronize_event.set([](ze_event_handle_t, std::uint64_t) { return ZE_RESULT_NOT_READY; });
    for (Address number = 1; number < 10; ++number) work.add_event(event(number), {}, false);
    work.add_event(counter, {EventKind::Type::counter_based}, true);
  }

  QueueRef add_list(bool is_in_order) {
    return work.add(
        {.device = device, .list = fake_handle<ze_command_list_handle_t>(1), .is_in_order = is_in_order});
  }
  QueueRef add_queue() {
    return work.add({.device = device, .queue = fake_handle<ze_command_queue_handle_t>(1)});
  }
  static ze_event_handle_t event(Address number) { return fake_handle<ze_event_handle_t>(number); }
  static Command copy_of(Address block, const Signals& signals = {}) {
    return {"copy", signals, {{{block}}}};
  }

  void append(const QueueRef& list, Command command) { work.append(*list, std::move(command), {}, succeed); }
  void execute(const QueueRef& queue, Command command, DriverCall in_driver) {
    const std::array<RecordingRef, 1> lists{
        std::make_shared<Recording>(Recording{.commands = {std::move(command)}})};
    work.execute(*queue, lists, nullptr, [&](ze_fence_handle_t /*fence*/) { return in_driver(); });
  }
  bool is_named(Address block) { return work.mark({block}).is_named(); }
  bool is_idle() const { return work.progress().is_idle(); }

  ze_device_handle_t device = fake_handle<ze_device_handle_t>(1);
  ze_event_handle_t counter = event(20);
  WorkModel work{true};
};

TEST_F(Work, OnAnInOrderListEndsWithItsLastEvent) {
  const QueueRef list = add_list(true);
  append(list, copy_of(1));
  append(list, copy_of(2, {event(1)}));
  work.await_event(event(1), [] { return ZE_RESULT_NOT_READY; });
  EXPECT_FALSE(is_idle());
  work.await_event(event(1), succeed);
  EXPECT_TRUE(is_idle());
}

TEST_F(Work, OnAnOrdinaryListEndsWithABarrierOrAChainOfEvents) {
  const QueueRef list = add_list(false);
  const std::array first{event(1)};
  append(add_list(false), copy_of(1, {event(1)}));
  append(list, copy_of(2, {event(2), first}));
  work.await_event(event(2), succeed);
  EXPECT_TRUE(is_idle());

  append(list, copy_of(3));
  append(list, copy_of(4, {event(3)}));
  work.await_event(event(3), succeed);
  EXPECT_TRUE(is_named(3));
  EXPECT_FALSE(is_named(4));
  append(list, {"barrier", {.signal = event(4), .is_barrier = true}, {}});
  work.await_event(event(4), succeed);
  EXPECT_TRUE(is_idle());
}

TEST_F(Work, IsNotEndedByASignalThatMayComeFromElsewhere) {
  const QueueRef list = add_list(false);
  append(list, copy_of(1, {event(1)}));
  work.note_host_signal(event(1));
  work.await_event(event(1), succeed);
  EXPECT_TRUE(is_named(1));

  append(list, copy_of(2, {event(2)}));
  work.await_event(event(2), succeed);
  append(list, copy_of(3, {event(2)}));
  work.await_event(event(2), succeed);
  EXPECT_TRUE(is_named(3)) << "it was never reset";

  append(list, copy_of(4, {event(3)}));
  work.note_host_reset(event(3));
  append(list, copy_of(5, {event(3)}));
  work.await_event(event(3), succeed);
  EXPECT_TRUE(is_named(5)) << "the earlier command may have signalled it after the reset";
}

TEST_F(Work, TrustsAnEventAgainAfterAReset) {
  const QueueRef list = add_list(true);
  work.note_host_signal(event(1));
  work.note_host_reset(event(1));
  append(list, copy_of(1, {event(1)}));
  work.await_event(event(1), succeed);
  EXPECT_TRUE(is_idle());
}

TEST_F(Work, ACounterBasedEventStandsForItsLatestCommandAlone) {
  const QueueRef first = add_list(true);
  const QueueRef second = add_list(true);
  append(first, copy_of(1, {counter}));
  work.await_event(counter, [&] {
    append(second, copy_of(2, {counter}));
    return ZE_RESULT_SUCCESS;
  });
  EXPECT_TRUE(is_named(1) && is_named(2)) << "that wait may have been for either";
  work.await_event(counter, succeed);
  EXPECT_TRUE(is_named(1));
  EXPECT_FALSE(is_named(2));
}

TEST_F(Work, CountsWhileAnotherThreadIsStillSubmittingToItsQueue) {
  const QueueRef queue = add_queue();
  execute(queue, copy_of(1), [&] {
    execute(queue, copy_of(2), succeed);
    EXPECT_TRUE(is_named(1) && is_named(2));
    work.synchronize(*queue, succeed);
    EXPECT_TRUE(is_named(1)) << "the driver may not have had it yet";
    EXPECT_FALSE(is_named(2));
    return ZE_RESULT_SUCCESS;
  });
  work.synchronize(*queue, [&] {
    execute(queue, copy_of(3), succeed);
    return ZE_RESULT_SUCCESS;
  });
  EXPECT_FALSE(is_named(1));
  EXPECT_TRUE(is_named(3));
}

TEST_F(Work, EndsWithAWaitForItsOwnDevice) {
  append(add_list(false), copy_of(1));
  execute(add_queue(), copy_of(2), succeed);
  work.synchronize(fake_handle<ze_device_handle_t>(2), succeed);
  EXPECT_TRUE(is_named(1) && is_named(2));
  work.synchronize(device, succeed);
  EXPECT_TRUE(is_idle());
}

TEST_F(Work, ThatTheDriverRefusesDoesNotCount) {
  work.append(*add_list(true), copy_of(1), {}, [] { return ZE_RESULT_ERROR_INVALID_ARGUMENT; });
  EXPECT_TRUE(is_idle());
}

TEST_F(Work, AKernelMayUseEveryBlockButIsAwaitedOnlyWhereTheDriverWouldWait) {
  const QueueRef list = add_list(true);
  const auto awaited = [&](const BlockFacts& block) { return work.awaited_by_free(block).commands.size(); };
  append(list, copy_of(1));
  EXPECT_TRUE(work.progress().has_ended(work.mark({2})));
  append(list, {"kernel", {}, {{{3, Role::possible}}, Reach::kernel}});
  EXPECT_FALSE(work.progress().has_ended(work.mark({2})));
  EXPECT_EQ(awaited({2}), 0U);
  EXPECT_EQ(awaited({3}), 1U);

  append(list, {"kernel", {}, {{}, Reach::kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE}});
  const Ticket now = work.progress().latest();
  EXPECT_EQ(awaited({2, {Kind::device}}), 1U);
  EXPECT_EQ(awaited({2, {Kind::host}}), 0U);
  EXPECT_EQ(awaited({.base = 2, .owner = {Kind::device}, .born = now}), 0U);
  EXPECT_EQ(awaited({.base = 2, .owner = {Kind::device}, .born = now, .is_resident = true}), 1U);
}

TEST_F(Work, HoldsNoLockAcrossACallThatNeedsItIdle) {
  const auto call = [&] {
    return Lock::any_held_by_this_thread() ? ZE_RESULT_ERROR_UNKNOWN : ZE_RESULT_SUCCESS;
  };
  EXPECT_EQ(work.call_if_idle(call), ZE_RESULT_SUCCESS);
  append(add_list(true), copy_of(1, {event(1)}));
  EXPECT_EQ(work.call_if_idle(call), ZE_RESULT_NOT_READY);
}

// Against a plain graph of what each command waits for.
TEST_F(Work, EndsExactlyWhatAnAwaitedCommandHadToWaitFor) {
  std::mt19937 random(9);
  const std::array lists{add_list(true), add_list(false), add_list(false)};
  std::array<std::vector<Address>, 3> on_list;
  std::array<Address, 3> latest_barrier{};
  std::map<Address, std::vector<Address>> unfinished;
  const auto any_unfinished = [&] {
    return std::next(unfinished.begin(), static_cast<int>(random() % unfinished.size()))->first;
  };
  const std::function<void(Address)> end = [&](Address command) {
    if (const auto ended = unfinished.extract(command)) std::ranges::for_each(ended.mapped(), end);
  };
  for (Address command = 100; command < 1100; ++command) {
    const std::size_t list = random() % lists.size();
    const bool is_barrier = random() % 8 == 0;
    std::vector<Address> before =
        list == 0 || is_barrier ? on_list.at(list) : std::vector{latest_barrier.at(list)};
    std::vector<ze_event_handle_t> waits;
    if (!is_barrier && !unfinished.empty() && random() % 3 == 0)
      waits = {event(before.emplace_back(any_unfinished()))};
    work.add_event(event(command), {}, false);
    append(lists.at(list), copy_of(command, {event(command), waits, nullptr, is_barrier, is_barrier}));
    unfinished[command] = before;
    on_list.at(list).push_back(command);
    if (is_barrier) latest_barrier.at(list) = command;

    if (random() % 6 != 0) continue;
    const Address awaited = any_unfinished();
    work.await_event(event(awaited), succeed);
    end(awaited);
    for (Address earlier = 100; earlier <= command; ++earlier)
      ASSERT_EQ(is_named(earlier), unfinished.contains(earlier)) << earlier << " after " << command;
  }
}

}  // namespace
}  // namespace zemem
