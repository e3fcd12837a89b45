// Threads copy from blocks, free them in every way, and hand the memory on. Each copy must deliver the bytes
// that its block had, with the layer as without it.
#include <deque>
#include <random>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;
using Queue = ze_command_queue_handle_t;

constexpr int thread_count = 4;
constexpr std::size_t steps = 120;
constexpr Bytes copied = 64;

// Events or fences that are used in turn, and waited for and reset before each new use.
template <typename Handle>
struct Reused {
  std::array<Handle, 3> handles{};
  std::array<bool, 3> is_used{};
  std::size_t next = 0;

  Handle take(ze_result_t (*wait)(Handle, std::uint64_t), ze_result_t (*reset)(Handle)) {
    const std::size_t index = next++ % handles.size();
    if (std::exchange(is_used.at(index), true)) {
      REQUIRE_ZE(wait(handles.at(index), UINT64_MAX));
      REQUIRE_ZE(reset(handles.at(index)));
    }
    return handles.at(index);
  }
};

struct Rules {
  std::uint32_t seed = 0;
  bool frees_early = false;     // with zeMemFree, which is a bug that Intel's driver forgives
  bool has_stuck_work = false;  // which uses none of the threads' blocks, and ends after them
  bool only_shared_queue = false;
};

class Worker {
 public:
  Worker(Gpu& gpu, Queue shared, const Rules& rules, std::uint32_t number)
      : gpu_(gpu),
        rules_(rules),
        random_(rules.seed * 100 + number),
        lists_{gpu.new_immediate_list(), gpu.new_in_order_immediate_list(number % 2)},
        can_launch_in_order_(number % 2 == 0),
        writer_(gpu.new_immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)),
        queues_{shared, gpu.new_queue()},
        counter_(gpu.new_counter_based_event()),
        kernels_{gpu.new_kernel("copy"), gpu.new_kernel("copy")},
        landed_(static_cast<std::uint8_t*>(gpu.allocate(Kind::host, 128 * KiB))) {
    REQUIRE_ZE(zeKernelSetIndirectAccess(kernels_[1], ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    for (Event& event : events_.handles) event = gpu.new_event();
    for (Event& gate : gates_) gate = gpu.new_event();
    const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
    for (std::size_t queue = 0; queue < queues_.size(); ++queue) {
      for (auto& fence : fences_.at(queue).handles)
        REQUIRE_ZE(zeFenceCreate(queues_.at(queue), &desc, &fence));
    }
  }

  void run() {
    for (std::size_t step = 0; step < steps; ++step) take_step(step);
  }

  // Once all work has ended. Gives the number of copies that delivered other bytes.
  int finish() {
    for (std::size_t step = 0; step < steps; ++step) check(step);
    for (List list : recorded_) REQUIRE_ZE(zeCommandListDestroy(list));
    for (const auto& fences : fences_) std::ranges::for_each(fences.handles, zeFenceDestroy);
    gpu_.free(landed_);
    return wrong_;
  }

 private:
  // How one copy was submitted.
  struct Route {
    List immediate = nullptr;
    std::size_t queue = 0;
    Event event = nullptr;
    ze_fence_handle_t fence = nullptr;
  };

  bool one_in(unsigned count) { return random_() % count == 0; }
  std::uint8_t* target(std::size_t step) const { return landed_ + step * copied; }
  void check(std::size_t step) {
    wrong_ += Data(target(step), target(step) + copied) != expected_.at(step) ? 1 : 0;
  }

  void submit(const Route& route, const std::function<ze_result_t(List)>& append) {
    if (route.immediate != nullptr) return REQUIRE_ZE(append(route.immediate));
    const ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    List& list = recorded_.emplace_back();
    REQUIRE_ZE(zeCommandListCreate(gpu_.context, gpu_.device, &desc, &list));
    REQUIRE_ZE(append(list));
    REQUIRE_ZE(zeCommandListClose(list));
    REQUIRE_ZE(zeCommandQueueExecuteCommandLists(queues_.at(route.queue), 1, &list, route.fence));
  }

  Route choose_route() {
    Route route;
    if (rules_.only_shared_queue) return route;
    if (one_in(2)) route.immediate = lists_.at(random_() % 2);
    route.queue = random_() % 2;
    if (one_in(2))
      route.event = route.immediate == lists_[1] && one_in(2)
                        ? counter_
                        : events_.take(zeEventHostSynchronize, zeEventHostReset);
    if (route.immediate == nullptr && one_in(2))
      route.fence = fences_.at(route.queue).take(zeFenceHostSynchronize, zeFenceReset);
    return route;
  }

  ze_result_t append_copy_or_kernel(List list, void* to, void* from, Event signal) {
    if (!one_in(3) || (list == lists_[1] && !can_launch_in_order_))
      return zeCommandListAppendMemoryCopy(list, to, from, copied, signal, 0, nullptr);
    auto* kernel = kernels_.at(random_() % 2);
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 0, sizeof to, &to));
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 1, sizeof from, &from));
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 2, sizeof copied, &copied));
    return zeCommandListAppendLaunchKernel(list, kernel, &one_group, signal, 0, nullptr);
  }

  // False if the chosen kind of wait is not there for this route or this loader.
  bool wait(const Route& route) {
    switch (random_() % 6) {
      case 0:
        return route.event != nullptr && zeEventHostSynchronize(route.event, UINT64_MAX) == ZE_RESULT_SUCCESS;
      case 1:
        while (route.event != nullptr && zeEventQueryStatus(route.event) != ZE_RESULT_SUCCESS)
          std::this_thread::yield();
        return route.event != nullptr;
      case 2:
        return route.fence != nullptr && zeFenceHostSynchronize(route.fence, UINT64_MAX) == ZE_RESULT_SUCCESS;
      case 3:
        while (route.fence != nullptr && zeFenceQueryStatus(route.fence) != ZE_RESULT_SUCCESS)
          std::this_thread::yield();
        return route.fence != nullptr;
      case 4:
        if (route.immediate == nullptr)
          return zeCommandQueueSynchronize(queues_.at(route.queue), UINT64_MAX) == ZE_RESULT_SUCCESS;
        return newer::list_synchronize.exists() &&
               newer::list_synchronize(route.immediate, UINT64_MAX) == ZE_RESULT_SUCCESS;
      default:
        return !rules_.has_stuck_work && newer::device_synchronize.exists() &&
               newer::device_synchronize(gpu_.device) == ZE_RESULT_SUCCESS;
    }
  }

  void take_step(std::size_t step) {
    const Bytes size = one_in(3) ? 96 * KiB : 256;
    void* block = gpu_.allocate(one_in(2) ? Kind::device : Kind::host, size);
    const Data& bytes = expected_.emplace_back(pattern(copied, random_()));
    REQUIRE_ZE(append_copy(writer_, block, bytes.data(), copied));

    const Route route = choose_route();
    submit(route, [&](List list) { return append_copy_or_kernel(list, target(step), block, route.event); });
    const bool has_waited = !rules_.only_shared_queue && one_in(2) && wait(route);
    if ((has_waited || rules_.frees_early) && one_in(2)) return gpu_.free(block);
    if (one_in(2)) return REQUIRE_ZE(gpu_.free_ext(block, deferred_free));

    // Sometimes queues work after the copy that waits for this very thread. Never on the shared queue: there
    // it would block the other threads' copies, and the simulator's plain free does not wait for blocked
    // work.
    Event gate = (route.immediate != nullptr || route.queue == 1) && one_in(3) ? gates_.at(step) : nullptr;
    if (gate != nullptr) {
      // Nothing orders two such copies, so each has bytes of its own.
      std::uint8_t* spare = target(steps + step);
      submit({route.immediate, route.queue}, [&](List list) {
        return zeCommandListAppendMemoryCopy(list, spare, spare + 1, 1, nullptr, 1, &gate);
      });
    }
    REQUIRE_ZE(gpu_.free_ext(block, blocking_free));
    check(step);
    if (gate != nullptr) REQUIRE_ZE(zeEventHostSignal(gate));
  }

  Gpu& gpu_;
  Rules rules_;
  std::mt19937 random_;
  std::array<List, 2> lists_;  // the second is in order, and for every other thread it can only copy
  bool can_launch_in_order_;
  List writer_;
  std::array<Queue, 2> queues_;  // the first is shared
  Event counter_;
  std::array<ze_kernel_handle_t, 2> kernels_;  // the second has indirect access
  std::uint8_t* landed_;
  Reused<Event> events_;
  std::array<Reused<ze_fence_handle_t>, 2> fences_;
  std::array<Event, steps> gates_{};
  std::vector<List> recorded_;
  std::deque<Data> expected_;
  int wrong_ = 0;
};

void copy_and_free(const Rules& rules) {
  Gpu gpu;
  Queue shared = gpu.new_queue();
  Event gate = gpu.new_event();
  void* unrelated = gpu.allocate(Kind::device, 256);
  if (rules.has_stuck_work)
    REQUIRE_ZE(
        zeCommandListAppendMemoryFill(gpu.new_immediate_list(), unrelated, "\1", 1, 256, nullptr, 1, &gate));
  std::deque<Worker> workers;
  for (std::uint32_t number = 0; number < thread_count; ++number)
    workers.emplace_back(gpu, shared, rules, number);
  {
    std::vector<std::jthread> threads;
    threads.reserve(workers.size());
    for (Worker& worker : workers) threads.emplace_back(&Worker::run, &worker);
  }
  REQUIRE_ZE(zeEventHostSignal(gate));
  while (gpu.counters().commands_in_flight != 0) std::this_thread::yield();
  for (Worker& worker : workers) std::printf("%d wrong\n", worker.finish());
  std::printf("%d faults\n", static_cast<int>(gpu.counters().faults));
  gpu.free(unrelated);
}

class SubmittedWorkProperty : public testing::TestWithParam<std::string> {
 protected:
  static void expect_right_bytes(const Rules& rules, const std::string& delay) {
    SCOPED_TRACE(testing::Message() << "seed " << rules.seed << ", delay " << delay);
    Options options{.flags = {"--check=" + GetParam()}, .env = {{"ZEMEM_SIM_DELAY", delay}}};
    const Outcome with_layer = in_child(options, [&] { copy_and_free(rules); });
    options.layer = false;
    const Outcome bare = in_child(options, [&] { copy_and_free(rules); });
    EXPECT_EQ(bare.out, "0 wrong\n0 wrong\n0 wrong\n0 wrong\n0 faults\n");
    EXPECT_EQ(with_layer.out, bare.out);
    for (const Finding& finding : with_layer.findings())
      EXPECT_TRUE(rules.frees_early && finding.id == "freed-in-flight") << finding;
  }
};
INSTANTIATE_TEST_SUITE_P(Check, SubmittedWorkProperty, testing::Values("basic", "full"), word_as_name);

// Suite label: threads
TEST_P(SubmittedWorkProperty, ThreadsThatShareAQueueNeverGetEachOthersBytes) {
  for (const std::uint32_t seed : {1, 2})
    expect_right_bytes({.seed = seed, .only_shared_queue = true}, "200");
}

TEST_P(SubmittedWorkProperty, ACorrectProgramGetsItsBytesAndNoFinding) {
  for (std::uint32_t seed = 3; seed < 7; ++seed)
    expect_right_bytes({.seed = seed, .has_stuck_work = seed % 2 == 0}, seed == 3 ? "0" : "200");
}

TEST_P(SubmittedWorkProperty, AProgramThatFreesEarlyGetsItsBytesToo) {
  for (const std::uint32_t seed : {7, 8})
    expect_right_bytes({.seed = seed, .frees_early = true, .has_stuck_work = seed % 2 == 0}, "200");
}

}  // namespace
}  // namespace zemem::test
