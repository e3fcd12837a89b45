// A good block in the wrong context, or freed while a command still needs it.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;

class WrongPlaceOrTime : public testing::TestWithParam<std::string> {
 protected:
  static Options checking(Environment env = {}) {
    return {.flags = {"--check=" + GetParam()}, .env = std::move(env)};
  }
};
INSTANTIATE_TEST_SUITE_P(With, WrongPlaceOrTime, testing::Values("basic", "full"), word_as_name);

TEST_P(WrongPlaceOrTime, MemoryOfAnotherContextInACopyFillOrLaunch) {
  const Outcome run = in_child(checking(), [] {
    Gpu gpu;
    Gpu other;
    void* own = gpu.allocate(Kind::device, 256);
    void* foreign = MARKED("allocation", other.allocate(Kind::host, MiB));
    EXPECT_OK(zeCommandListAppendMemoryCopyFromContext(gpu.new_list(), own, other.context, foreign, 256,
                                                       nullptr, 0, nullptr));
    EXPECT_OK(MARKED("copy", append_copy(gpu.new_list(), own, foreign, 256)));
    gpu.fill(foreign, 7, 256);
    EXPECT_OK(gpu.store(foreign, 1, 8));
    EXPECT_EQ(other.read(foreign, 3), (Data{7, 8, 7}));
    gpu.free(own);
    other.free(foreign);
  });
  ASSERT_EQ(run.ids(), Words(3, "context-mismatch")) << run;
  EXPECT_HAS(run.findings()[0].text, "zeCommandListAppendMemoryCopy names a 1048576-byte host block");
  EXPECT_HAS(run.findings()[1].text, "zeCommandListAppendMemoryFill");
  EXPECT_HAS(run.findings()[2].text, "zeCommandListAppendLaunchKernel");
  EXPECT_STACK(run, "context-mismatch", "at", "copy");
  EXPECT_STACK(run, "context-mismatch", "allocated at", "allocation");
}

TEST(WrongContext, IsFoundOnIntelsDriver) {
  const Outcome run = in_child({.model = "tgllp"}, [] {
    Gpu gpu;
    const Gpu other;
    void* own = gpu.allocate(Kind::device, 256);
    void* foreign = other.allocate(Kind::host, 256);
    EXPECT_OK(append_copy(gpu.new_list(), own, foreign, 256));
    gpu.free(own);
    other.free(foreign);
  });
  EXPECT_EQ(run.ids(), Words{"context-mismatch"}) << run;
}

// A copy from a block to the host's own memory, on an immediate list or on a recorded one.
class HeldUpCopy {
 public:
  HeldUpCopy(bool is_immediate, Bytes size)
      : source(gpu.allocate(Kind::device, size)),
        list(is_immediate ? gpu.new_immediate_list() : gpu.new_list()),
        queue_(is_immediate ? nullptr : gpu.new_queue()) {}

  ze_result_t append(Event signal, Event wait) {
    return zeCommandListAppendMemoryCopy(list, landed_.data(), source, landed_.size(), signal,
                                         wait != nullptr ? 1 : 0, wait != nullptr ? &wait : nullptr);
  }
  void submit() {
    if (queue_ == nullptr) return;
    REQUIRE_ZE(zeCommandListClose(list));
    REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queue_, 1, &list, nullptr));
  }
  // Waits in a way that the layer cannot see.
  void let_commands_fall_to(std::uint64_t count) const {
    while (gpu.counters().commands_in_flight > count)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Gpu gpu;
  void* source;
  List list;
  Event gate = gpu.new_event();

 private:
  ze_command_queue_handle_t queue_;
  std::array<char, 64> landed_{};
};

TEST_P(WrongPlaceOrTime, TheSourceOfACopyBehindAnEventIsFreedOrEvicted) {
  // With guards the copy, once it runs, is a use-after-free as well.
  Options options = checking();
  options.flags.emplace_back("--guard=off");
  for (const bool is_immediate : {true, false}) {
    const Outcome run = in_child(options, [&] {
      for (const Bytes size : {Bytes{256}, 8 * MiB}) {
        HeldUpCopy copy(is_immediate, size);
        Gpu& gpu = copy.gpu;
        // One waits for the event itself, and the other stands behind a wait.
        if (size != 256) REQUIRE_ZE(zeCommandListAppendWaitOnEvents(copy.list, 1, &copy.gate));
        EXPECT_OK(MARKED("append", copy.append(nullptr, size == 256 ? copy.gate : nullptr)));
        EXPECT_OK(zeCommandListAppendBarrier(copy.list, nullptr, 0, nullptr));
        copy.submit();
        EXPECT_OK(MARKED("eviction", zeContextEvictMemory(gpu.context, gpu.device, copy.source, size)));
        EXPECT_OK(MARKED("free", zeMemFree(gpu.context, copy.source)));
        EXPECT_OK(zeEventHostSignal(copy.gate));
        copy.let_commands_fall_to(0);
      }
    });
    ASSERT_FALSE(run.findings().empty());
    for (const Finding& finding : run.findings()) {
      EXPECT_EQ(finding.id, "freed-in-flight");
      EXPECT_EQ(finding.severity, "error");
      const bool is_free = finding.has("zeMemFree of a");
      EXPECT_TRUE(finding.stack_has("at", run.place(is_free ? "free" : "eviction"))) << finding;
      EXPECT_TRUE(finding.stack_has("appended at", run.place("append"))) << finding;
      EXPECT_HAS(finding.text, "waits for an event that is not signalled");
    }
    // Where both blocks have a stack it is the same one, and the second block's findings are repeats.
    EXPECT_TRUE(run.findings().size() == 4 || (run.findings().size() == 2 && run.says("found 2 times")))
        << run;
  }
}

// In each of these the queue is busy at the free, and the layer has not seen the copy end.
TEST_P(WrongPlaceOrTime, ACopyThatHasEndedUnseenIsNoFinding) {
  for (const bool is_immediate : {true, false}) {
    const Outcome run = in_child(checking(), [&] {
      for (const std::string reset_by : {"nobody", "host", "device"}) {
        HeldUpCopy copy(is_immediate, 256);
        Gpu& gpu = copy.gpu;
        Event done = gpu.new_event();
        Event later = gpu.new_event();
        EXPECT_OK(copy.append(done, copy.gate));
        for (Event event : {copy.gate, done}) {
          if (reset_by == "device") REQUIRE_ZE(zeCommandListAppendEventReset(copy.list, event));
        }
        EXPECT_OK(zeCommandListAppendWaitOnEvents(copy.list, 1, &later));
        copy.submit();
        EXPECT_OK(zeEventHostSignal(copy.gate));
        copy.let_commands_fall_to(1);
        for (Event event : {copy.gate, done}) {
          if (reset_by == "host") REQUIRE_ZE(zeEventHostReset(event));
        }
        gpu.free(copy.source);
        EXPECT_OK(zeEventHostSignal(later));
        copy.let_commands_fall_to(0);
      }
    });
    EXPECT_SILENT(run);
  }
}

TEST_P(WrongPlaceOrTime, ADeferredFreeOrAListThatNeverRanIsNoFinding) {
  EXPECT_SILENT(in_child(checking(), [] {
    HeldUpCopy deferred(true, 256);
    EXPECT_OK(deferred.append(nullptr, deferred.gate));
    EXPECT_OK(deferred.gpu.free_ext(deferred.source, deferred_free));
    EXPECT_OK(zeEventHostSignal(deferred.gate));
    deferred.let_commands_fall_to(0);
    HeldUpCopy recorded(false, 256);
    EXPECT_OK(recorded.append(nullptr, recorded.gate));
    recorded.gpu.free(recorded.source);
  }));
}

TEST(FreedInFlight, FullModeAlsoFindsACopyThatIsOnlySlow) {
  struct Case {
    bool is_immediate;
    bool has_event;
    const char* proof;
  };
  std::vector<Case> cases{{true, true, "its event is not signalled"},
                          {false, false, "the driver is not done"}};
  if (newer::list_synchronize.exists()) cases.push_back({true, false, "the driver is not done"});
  for (const Case& one : cases) {
    const Outcome run = in_child({.flags = {"--check=full"}}, [&] {
      HeldUpCopy copy(one.is_immediate, 256);
      // Long enough on any machine. The child does not wait for it.
      copy.gpu.set("ZEMEM_SIM_DELAY", "20000000");
      EXPECT_OK(copy.append(one.has_event ? copy.gate : nullptr, nullptr));
      copy.submit();
      EXPECT_OK(zeContextEvictMemory(copy.gpu.context, copy.gpu.device, copy.source, 256));
      std::_Exit(testing::Test::HasFailure() ? 1 : 0);
    });
    EXPECT_EQ(run.ids(), Words{"freed-in-flight"}) << run;
    EXPECT_HAS(run.err, one.proof);
  }
}

// Intel's driver with no hardware never signals an event, though its queues come to an end.
TEST(FreedInFlight, IsNotReportedForWorkThatIntelsDriverCallsDone) {
  const Outcome run = in_child({.model = "tgllp"}, [] {
    HeldUpCopy copy(false, 256);
    EXPECT_OK(copy.append(copy.gpu.new_event(), copy.gate));
    copy.submit();
    copy.gpu.free(copy.source);
  });
  EXPECT_SILENT(run);
}

}  // namespace
}  // namespace zemem::test
