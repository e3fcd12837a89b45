// Lists, queues, event pools, modules and kernels hold memory that no count shows.
#include "e2e/other_memory.hpp"

namespace zemem::test {
namespace {

TEST(Objects, AFailureNamesThePileOfCommandLists) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_TOTAL", "64MiB"}}}, [] {
    Gpu gpu;
    void* innocent = gpu.allocate(Kind::device, 16 * MiB);
    for (int launch = 0; launch < 700; ++launch) MARKED("list", gpu.new_list());
    EXPECT_EQ(ask_for(gpu, 16 * MiB), out_of_memory);
    gpu.free(innocent);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(run.finding("out-of-memory").line_with("700 command lists are live"), run.place("list"));
  EXPECT_LT(run.err.find("700 command lists"), run.err.find("Holder:")) << run;
  EXPECT_HAS(run.err, "The objects below may");
  EXPECT_FALSE(run.says("live bytes")) << run;
}

TEST(Objects, AreNotBlamedWhileTheDriverHasRoom) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_FAIL_FUNCTION", "zeMemAllocDevice"}}}, [] {
    Gpu gpu;
    for (int launch = 0; launch < 200; ++launch) gpu.new_list();
    EXPECT_EQ(ask_for(gpu, 16 * MiB), out_of_memory);
  });
  EXPECT_HAS(run.err, "200 command lists are live");
  EXPECT_HAS(run.err, "No limit that zemem knows was met");
}

TEST(Objects, AnEventPoolThatFindsNoRoomIsExplained) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_TOTAL", "16MiB"}}}, [] {
    const Gpu gpu;
    const ze_event_pool_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, 0, 1};
    ze_result_t result = ZE_RESULT_SUCCESS;
    ze_event_pool_handle_t pool = nullptr;
    for (int round = 0; round < 1000 && result == ZE_RESULT_SUCCESS; ++round)
      result = MARKED("pool", zeEventPoolCreate(gpu.context, &desc, 0, nullptr, &pool));
    EXPECT_EQ(result, out_of_memory);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-memory", "object-leak"})) << run;
  EXPECT_HAS(run.err, "zeEventPoolCreate failed: ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY");
  EXPECT_HAS(run.finding("out-of-memory").line_with("320 event pools are live"), run.place("pool"));
  EXPECT_STACK(run, "out-of-memory", "at", "pool");
}

TEST(Objects, AHundredFromOnePlaceAreALeak) {
  const auto leave_live = [](int count, bool has_modules) {
    static Gpu& gpu = *new Gpu;  // so that it destroys nothing
    for (int step = 0; step < count; ++step) {
      gpu.new_list();
      gpu.new_queue();
      gpu.new_event();
      if (has_modules) gpu.new_kernel("noop", MARKED("module", gpu.new_module()));
    }
  };
  const Outcome run = in_child({}, [&] { leave_live(100, true); });
  EXPECT_EQ(run.ids(), Words(5, "object-leak")) << run;
  for (const char* noun : {"command lists", "command queues", "event pools", "modules", "kernels"})
    EXPECT_HAS(run.err, std::string("warning[object-leak]: 100 ") + noun);
  EXPECT_HAS(run.err, run.place("module"));
  EXPECT_SILENT(in_child({}, [&] { leave_live(99, true); }));
  EXPECT_SILENT(in_child({.flags = {"--check=off"}}, [&] { leave_live(100, true); }));
  EXPECT_EQ(in_child({.model = "tgllp"}, [&] { leave_live(100, false); }).ids(), Words(3, "object-leak"));
}

}  // namespace
}  // namespace zemem::test
