// What the WorkTracker concludes from the program's waits. It must never take unfinished work for finished.
#include <random>
#include <set>

#include "unit/fake_provider.hpp"

namespace zemem {
namespace {

constexpr auto succeed = [] { return ZE_RESULT_SUCCESS; };

class Work : public testing::Test {
 protected:
  QueueRef add_list(bool is_in_order) {
    return work.add(
        {.context = context, .list = fake_handle<ze_command_list_handle_t>(1), .is_in_order = is_in_order});
  }
  static ze_event_handle_t event(Address number) { return fake_handle<ze_event_handle_t>(number); }

  ze_context_handle_t context = fake_handle<ze_context_handle_t>(1);
  WorkTracker work;
};

TEST_F(Work, OnAnInOrderListEndsWithItsLastEvent) {
  const QueueRef list = add_list(true);
  work.submit(list, {}, succeed);
  work.submit(list, {event(1)}, succeed);
  work.await_signal(event(1), [] { return ZE_RESULT_NOT_READY; });
  EXPECT_FALSE(work.is_idle());
  work.await_signal(event(1), succeed);
  EXPECT_TRUE(work.is_idle());
}

TEST_F(Work, OnAnOrdinaryListEndsWithABarrierOrAChainOfEvents) {
  const QueueRef list = add_list(false);
  const std::array first{event(1)};
  work.submit(list, {event(1)}, succeed);
  work.submit(list, {event(2), first}, succeed);
  work.await_signal(event(2), succeed);
  EXPECT_TRUE(work.is_idle());

  work.submit(list, {}, succeed);
  work.submit(list, {event(3)}, succeed);
  work.await_signal(event(3), succeed);
  EXPECT_FALSE(work.is_idle());
  work.submit(list, {.signal = event(4), .is_barrier = true}, succeed);
  work.await_signal(event(4), succeed);
  EXPECT_TRUE(work.is_idle());
}

TEST_F(Work, IsNotEndedByASignalThatMayComeFromElsewhere) {
  const QueueRef list = add_list(true);
  work.submit(list, {event(1)}, succeed);
  work.distrust_signal(event(1), WorkTracker::Until::reset);
  work.await_signal(event(1), succeed);
  EXPECT_FALSE(work.is_idle());

  work.submit(list, {event(2)}, succeed);
  work.await_signal(event(2), succeed);
  work.submit(list, {event(2)}, succeed);
  work.await_signal(event(2), succeed);
  EXPECT_FALSE(work.is_idle()) << "it was never reset";
}

TEST_F(Work, TrustsAnEventAgainAfterAResetUnlessARecordedListSignalsIt) {
  const QueueRef list = add_list(true);
  for (const auto until : {WorkTracker::Until::reset, WorkTracker::Until::destroyed}) {
    work.distrust_signal(event(1), until);
    work.distrust_signal(event(1), WorkTracker::Until::reset);
    work.note_reset(event(1));
    work.submit(list, {event(1)}, succeed);
    work.await_signal(event(1), succeed);
    EXPECT_EQ(work.is_idle(), until == WorkTracker::Until::reset);
  }
  work.forget_signal(event(1));
  work.submit(list, {event(1)}, succeed);
  work.await_signal(event(1), succeed);
  EXPECT_TRUE(work.is_idle());
}

TEST_F(Work, ThatIsSubmittedDuringAWaitIsNotEndedByIt) {
  const QueueRef list = add_list(true);
  work.submit(list, {}, succeed);
  const WorkMark before = work.mark(context);
  work.synchronize(list, [&] { return work.submit(list, {}, succeed); });
  EXPECT_TRUE(before.has_ended());
  EXPECT_FALSE(work.mark(context).has_ended());
  EXPECT_TRUE(work.mark(fake_handle<ze_context_handle_t>(2)).has_ended());
}

TEST(Progress, AgreesWithASetOfEndedTickets) {
  std::mt19937 random(9);
  Progress progress;
  std::set<Ticket> open;
  Ticket latest = 0;
  for (int step = 0; step < 20000; ++step) {
    if (open.empty() || (random() % 2 == 0 && latest - *open.begin() < 60)) {
      open.insert(latest = progress.begin_submission());
      progress.end_submission();
    } else if (const auto chosen = std::next(open.begin(), static_cast<int>(random() % open.size()));
               random() % 9 == 0) {
      progress.end_all_up_to(*chosen);
      open.erase(open.begin(), std::next(chosen));
    } else {
      progress.end_one(*chosen);
      open.erase(chosen);
    }
    const Ticket first_open = open.empty() ? latest + 1 : *open.begin();
    ASSERT_TRUE(progress.has_ended(first_open - 1) && !progress.has_ended(first_open)) << step;
  }
}

}  // namespace
}  // namespace zemem
