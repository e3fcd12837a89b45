// A failure of any call is explained, with what the driver tells of the rest of the machine.
#include <nlohmann/json.hpp>

#include "e2e/other_memory.hpp"

namespace zemem::test {
namespace {

TEST(AnyCall, ResidencyIsTriedAgainAfterIdleMemoryIsReleased) {
  for (const std::string failing : {"zeContextMakeMemoryResident:1", "zeContextMakeMemoryResident"}) {
    const bool recovers = failing.ends_with(":1");
    const Outcome run = in_child({.env = {{"ZEMEM_SIM_FAIL_FUNCTION", failing}}}, [&] {
      const Gpu gpu;
      void* block = MARKED("block", gpu.allocate(Kind::device, GiB));
      gpu.free(gpu.allocate(Kind::device, 256));
      ASSERT_GT(gpu.stats().held_bytes, GiB);
      EXPECT_EQ(zeContextMakeMemoryResident(gpu.context, gpu.device, block, GiB),
                recovers ? ZE_RESULT_SUCCESS : out_of_memory);
      EXPECT_EQ(gpu.counters().injected_failures, recovers ? 1U : 2U);
      EXPECT_EQ(gpu.stats().held_bytes, GiB);
      gpu.free(block);
    });
    EXPECT_EQ(run.ids(), recovers ? Words{} : Words{"out-of-memory"}) << run;
    if (recovers) continue;
    EXPECT_HAS(run.err, "zeContextMakeMemoryResident of 1073741824 bytes (1 GiB) failed");
    EXPECT_HAS(run.err, "gave back its idle memory and made the call again");
    EXPECT_HAS(run.finding("out-of-memory").line_with("Holder: 1 GiB"), run.place("block"));
  }
}

TEST(AnyCall, ASubmissionIsExplainedAndNotRepeated) {
  const Environment env{{"ZEMEM_SIM_FAIL_FUNCTION", "zeCommandQueueExecuteCommandLists"},
                        {"ZEMEM_SIM_TOTAL", "1GiB"}};
  const Outcome run = in_child({.env = env}, [] {
    Gpu gpu;
    void* block = MARKED("block", gpu.allocate(Kind::device, 1000 * MiB));
    gpu.free(gpu.allocate(Kind::device, 256));
    EXPECT_EQ(gpu.execute(gpu.new_list()), out_of_memory);
    EXPECT_EQ(gpu.counters().injected_failures, 1U);
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(run.err, "zeCommandQueueExecuteCommandLists failed");
  EXPECT_HAS(run.err, "The device is nearly full");
  EXPECT_HAS(run.finding("out-of-memory").line_with("Holder: 1000 MiB"), run.place("block"));
}

TEST(AnyCall, ThatIsOutOfMemoryIsNamed) {
  const Words functions{"zeContextCreate",
                        "zeCommandQueueCreate",
                        "zeCommandListCreate",
                        "zeCommandListClose",
                        "zeCommandListCreateImmediate",
                        "zeCommandListAppendMemoryCopy",
                        "zeCommandListReset",
                        "zeCommandListAppendMemoryFill",
                        "zeCommandListAppendLaunchKernel",
                        "zeEventCreate",
                        "zeCommandListAppendBarrier",
                        "zeCommandListAppendSignalEvent",
                        "zeModuleCreate",
                        "zeKernelCreate",
                        "zeFenceCreate",
                        "zeImageCreate",
                        "zePhysicalMemCreate",
                        "zeVirtualMemReserve",
                        "zeMemGetIpcHandle",
                        "zeCommandQueueSynchronize"};
  const Outcome run = in_child({.flags = {"--pool=off"}}, [&] {
    for (const std::string& function : functions) {
      Gpu gpu;
      void* block = gpu.allocate(Kind::device, MiB);
      gpu.set("ZEMEM_SIM_FAIL_FUNCTION", function);
      const std::uint64_t failures = gpu.counters().injected_failures;
      try {
        auto* list = gpu.new_list();
        REQUIRE_ZE(append_copy(list, block, offset(block, 64), 64));
        REQUIRE_ZE(append_fill(list, block, 64));
        REQUIRE_ZE(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
        REQUIRE_ZE(zeCommandListAppendSignalEvent(list, gpu.new_event()));
        REQUIRE_ZE(gpu.execute(list));
        REQUIRE_ZE(zeCommandListReset(list));
        REQUIRE_ZE(gpu.store(block, 0, 1));
        REQUIRE_ZE(zeContextDestroy(gpu.new_context()));
        const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
        ze_fence_handle_t fence = nullptr;
        REQUIRE_ZE(zeFenceCreate(gpu.new_queue(), &desc, &fence));
        zeFenceDestroy(fence);
        ze_image_handle_t image = nullptr;
        REQUIRE_ZE(create_image(gpu, 8, &image));
        zeImageDestroy(image);
        std::vector<Physical> pieces;
        REQUIRE_ZE(create_physical(gpu, 64 * KiB, pieces));
        destroy_all(gpu, pieces);
        void* start = nullptr;
        REQUIRE_ZE(zeVirtualMemReserve(gpu.context, nullptr, 64 * KiB, &start));
        ze_ipc_mem_handle_t handle{};
        REQUIRE_ZE(zeMemGetIpcHandle(gpu.context, block, &handle));
      } catch (const std::runtime_error&) {
        EXPECT_EQ(gpu.counters().injected_failures, failures + 1) << function;
      }
      gpu.set("ZEMEM_SIM_FAIL_FUNCTION", "none");
      gpu.free(block);
    }
  });
  ASSERT_EQ(run.ids(), Words(functions.size(), "out-of-memory")) << run;
  for (std::size_t index = 0; index < functions.size(); ++index)
    EXPECT_HAS(run.findings()[index].text, "]: " + functions[index] + " ");
}

TEST(AnyCall, ALostDeviceIsReportedOnce) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_FAIL_RESULT", "device-lost"}}}, [] {
    Gpu gpu;
    void* block = MARKED("block", gpu.allocate(Kind::device, GiB));
    gpu.fill(block, 1, 64);
    gpu.set("ZEMEM_SIM_FAIL_FUNCTION", "zeCommandQueueSynchronize");
    EXPECT_EQ(MARKED("wait", gpu.execute(gpu.new_list())), ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT_EQ(gpu.execute(gpu.new_list()), ZE_RESULT_ERROR_DEVICE_LOST);
    gpu.set("ZEMEM_SIM_FAIL_FUNCTION", "zeMemAllocDevice");
    EXPECT_EQ(ask_for(gpu, GiB), ZE_RESULT_ERROR_DEVICE_LOST);
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"device-lost"}) << run;
  EXPECT_STACK(run, "device-lost", "at", "wait");
  EXPECT_HAS(run.err, "1 GiB of 16 GiB in use");
  EXPECT_HAS(run.finding("device-lost").line_with("Holder: 1 GiB"), run.place("block"));
  EXPECT_HAS(run.err, "submissions: zeCommandListAppendMemoryFill, zeCommandQueueExecuteCommandLists.");
  EXPECT_HAS(run.err, "last calls: device 1 GiB");
}

TEST(AnyCall, ACopyWithoutPeerAccessNamesBothDevices) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_DEVICES", "2"}, {"ZEMEM_SIM_PEER_ACCESS", "0"}}}, [] {
    Gpu gpu;
    void* near = gpu.allocate(Kind::device, MiB);
    void* far = MARKED("far", gpu.allocate(Kind::device, MiB, {.device = gpu.devices.at(1)}));
    EXPECT_EQ(append_copy(gpu.new_list(), near, far, MiB), out_of_memory);
    EXPECT_EQ(append_copy(gpu.list(), far, near, MiB), out_of_memory);
    gpu.free(near);
    gpu.free(far);
  });
  EXPECT_EQ(run.ids(), Words(2, "no-peer-access")) << run;
  EXPECT_HAS(run.err, "Device 0 (zemem simulator) has no peer access to device 1 (zemem simulator)");
  EXPECT_STACK(run, "no-peer-access", "allocated at", "far");
}

TEST(AnyCall, ThatTakesLongShowsItsDuration) {
  const std::string path = scratch("timeline.json");
  const Outcome run = in_child({.flags = {"--log-level=trace", "--timeline=" + path},
                                .env = {{"ZEMEM_SIM_SLOW_FUNCTION", "zeMemAllocHost:30"}}},
                               [] {
                                 Gpu gpu;
                                 gpu.free(gpu.allocate(Kind::host, 3 * GiB));
                                 gpu.set("ZEMEM_SIM_SLOW_FUNCTION", "zeModuleCreate:30");
                                 gpu.new_module();
                               });
  const nlohmann::json events = nlohmann::json::parse(read_file(path));
  for (const std::string function : {"zeMemAllocHost", "zeModuleCreate"}) {
    EXPECT_HAS(run.err, function + " took ");
    EXPECT_TRUE(std::ranges::any_of(events, [&](const nlohmann::json& event) {
      return event["name"] == function && event["ph"] == "X" && event["dur"] >= 30'000;
    })) << events;
  }
}

// A loader before API 1.5 has no zesInit, and reaches sysman only with this variable.
Environment beside_other_processes() {
  Environment env{{"ZEMEM_SIM_OTHER_PROCESSES", "77:1GiB, 4242:13GiB"}};
  if (!newer::sysman_init.exists()) env["ZES_ENABLE_SYSMAN"] = "1";
  return env;
}

TEST(RestOfTheMachine, AFailureNamesTheOtherProcesses) {
  const auto ask = [] { EXPECT_EQ(ask_for(Gpu(), 3 * GiB), out_of_memory); };
  Environment env = beside_other_processes();
  const Outcome run = in_child({.env = env}, ask);
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(run.err, "Other processes hold 14 GiB of the device: pid 4242 (13 GiB), pid 77 (1 GiB).");
  EXPECT_HAS(run.err, "The driver reports 2 GiB of 16 GiB free.");
  EXPECT_FALSE(run.says("No limit that zemem knows")) << run;

  env["ZEMEM_SIM_TELLS_SIZES"] = "0";
  const Outcome untold = in_child({.env = env}, ask);
  EXPECT_HAS(untold.err, "other processes on the device");
  EXPECT_FALSE(untold.says("pid") || untold.says("The driver reports")) << untold;
}

TEST(RestOfTheMachine, InfoShowsTheFreeMemoryAndTheOtherProcesses) {
  const Outcome run = run_program({zemem_command(), "info", "--simulate"},
                                  {{"ZEMEM_SIM_OTHER_PROCESSES", "77:1GiB, 4242:13GiB"}});
  EXPECT_HAS(run.out, "free now         2147483648 bytes (2 GiB)");
  EXPECT_HAS(run.out, "other processes  pid 4242 (13 GiB), pid 77 (1 GiB)");
  // With no hardware, Sysman reports nothing, whichever way it is started.
  for (const char* old_way : {"0", "1"}) {
    const Outcome intel =
        run_program({zemem_command(), "info", "--simulate=dg2"}, {{"ZES_ENABLE_SYSMAN", old_way}});
    EXPECT_EQ(intel.status, 0) << intel;
    EXPECT_HAS(intel.out, "free now         the driver does not tell");
  }
}

}  // namespace
}  // namespace zemem::test
