// All of a device's memory is counted, and a failure of any call is explained.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

constexpr ze_result_t out_of_memory = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
using Physical = ze_physical_mem_handle_t;

ze_result_t create_physical(const Gpu& gpu, Bytes size, std::vector<Physical>& pieces,
                            std::uint32_t flags = 0) {
  ze_physical_mem_desc_t desc{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, flags, size};
  Physical piece = nullptr;
  const ze_result_t result = zePhysicalMemCreate(gpu.context, gpu.device, &desc, &piece);
  if (result == ZE_RESULT_SUCCESS) pieces.push_back(piece);
  return result;
}

void destroy_all(const Gpu& gpu, const std::vector<Physical>& pieces) {
  for (Physical piece : pieces) EXPECT_OK(zePhysicalMemDestroy(gpu.context, piece));
}

// Of one float for each pixel.
ze_result_t create_image(const Gpu& gpu, std::uint32_t side, ze_image_handle_t* image) {
  const ze_image_desc_t desc{.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                             .type = ZE_IMAGE_TYPE_2D,
                             .format = {ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_FLOAT},
                             .width = side,
                             .height = side,
                             .depth = 1};
  return zeImageCreate(gpu.context, gpu.device, &desc, image);
}

ze_result_t ask_for(const Gpu& gpu, Bytes size) {
  void* block = nullptr;
  const ze_result_t result = gpu.try_allocate(Kind::device, size, &block);
  if (result == ZE_RESULT_SUCCESS) gpu.free(block);
  return result;
}

bool would_fit(const Gpu& gpu, Bytes size) {
  ze_bool_t fits = 0;
  EXPECT_OK(gpu.extension<ze_result_t(ze_device_handle_t, std::size_t, ze_bool_t*)>("zememWouldFit")(
      gpu.device, size, &fits));
  return fits != 0;
}

// The line of a finding that starts with these words.
std::string line_with(const Finding& finding, const std::string& start) {
  const std::size_t at = finding.text.find(start);
  return at == std::string::npos ? "" : finding.text.substr(at, finding.text.find('\n', at) - at);
}

nlohmann::json read_json(const std::string& path) { return nlohmann::json::parse(read_file(path)); }

TEST(OtherMemory, PhysicalMemoryCountsInTheBudget) {
  const Outcome run = in_child({.flags = {"--budget=90%"}}, [] {
    const Gpu gpu;
    std::array<void*, 5> blocks{};
    for (void*& block : blocks) block = MARKED("block", gpu.allocate(Kind::device, 2 * GiB));
    std::vector<Physical> pieces;
    for (int round = 0; round < 6; ++round)
      EXPECT_EQ(MARKED("piece", create_physical(gpu, GiB, pieces)),
                round < 4 ? ZE_RESULT_SUCCESS : out_of_memory);
    EXPECT_EQ(gpu.stats().held_bytes, 14 * GiB);
    EXPECT_FALSE(would_fit(gpu, GiB));
    EXPECT_OK(create_physical(gpu, GiB, pieces, sim::physical_on_host));
    destroy_all(gpu, pieces);
    EXPECT_TRUE(would_fit(gpu, GiB));
    EXPECT_EQ(gpu.stats().held_bytes, 10 * GiB);
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"over-budget"}) << run;
  const Finding finding = run.finding("over-budget");
  EXPECT_HAS(finding.text, "zePhysicalMemCreate of 1073741824 bytes (1 GiB) failed");
  EXPECT_HAS(line_with(finding, "Holder: 10 GiB"), run.place("block"));
  EXPECT_HAS(line_with(finding, "Holder: 4 GiB"), run.place("piece"));
  EXPECT_HAS(line_with(finding, "Holder: 4 GiB"), "physical");
}

TEST(OtherMemory, PhysicalMemoryThatFillsTheDeviceIsTheHolder) {
  const std::string report = scratch("report.json");
  const std::string timeline = scratch("timeline.json");
  const Outcome run = in_child({.flags = {"--report=" + report, "--timeline=" + timeline}}, [] {
    const Gpu gpu;
    std::vector<Physical> pieces;
    for (int round = 0; round < 16; ++round) EXPECT_OK(MARKED("piece", create_physical(gpu, GiB, pieces)));
    EXPECT_EQ(ask_for(gpu, 512 * MiB), out_of_memory);
    destroy_all(gpu, pieces);
    EXPECT_OK(ask_for(gpu, 512 * MiB));
  });
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(run.err, "16 GiB of 16 GiB in use");
  EXPECT_FALSE(run.says("live bytes")) << run;
  EXPECT_HAS(line_with(run.finding("out-of-memory"), "Holder: 16 GiB"), run.place("piece"));
  EXPECT_EQ(read_json(report)["devices"][0]["memory"]["kinds"]["physical"]["peak_held"], 16 * GiB);
  EXPECT_HAS(read_file(timeline), R"("name":"zePhysicalMemDestroy")");
  EXPECT_HAS(read_file(timeline), R"("held":17179869184)");
}

TEST(OtherMemory, PhysicalMemoryCanOvercommitAndLeak) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_OVERCOMMIT", "1"}}}, [] {
    std::vector<Physical> pieces;
    EXPECT_OK(MARKED("piece", create_physical(Gpu(), 17 * GiB, pieces)));
  });
  EXPECT_EQ(run.ids(), (Words{"overcommit", "leak"})) << run;
  EXPECT_HAS(run.finding("leak").text, "(17 GiB) in 1 piece of physical memory on device 0");
  EXPECT_STACK(run, "leak", "allocated at", "piece");
}

TEST(OtherMemory, ImagesAreCountedAndLeak) {
  const std::vector<Options> drivers{
      {}, {.flags = {"--check=full"}}, {.model = "tgllp"}, {.env = {{"ZEMEM_SIM_TELLS_SIZES", "0"}}}};
  for (const Options& options : drivers) {
    const Outcome run = in_child(options, [] {
      const Gpu gpu;
      ze_image_handle_t image = nullptr;
      ASSERT_OK(create_image(gpu, 512, &image));
      EXPECT_OK(zeImageDestroy(image));
      for (int round = 0; round < 10; ++round) EXPECT_OK(MARKED("image", create_image(gpu, 2048, &image)));
      EXPECT_EQ(gpu.stats().held_bytes, 160 * MiB);
    });
    EXPECT_EQ(run.ids(), Words{"leak"}) << run;
    EXPECT_HAS(run.err, "167772160 bytes (160 MiB) in 10 images on device 0");
    EXPECT_EQ(run.says("estimate"), !options.env.empty() || options.model != "host") << run;
    EXPECT_STACK(run, "leak", "allocated at", "image");
  }
}

// The driver gives a 100 x 100 image a whole page. Only at its packed size of 40,000 bytes would a second
// fit.
TEST(OtherMemory, AnImageHasTheDriversSizeInTheBudget) {
  const Outcome run = in_child({.flags = {"--budget=110000"}}, [] {
    const Gpu gpu;
    std::array<ze_image_handle_t, 2> images{};
    ASSERT_OK(create_image(gpu, 100, images.data()));
    const Bytes size = gpu.stats().held_bytes;
    EXPECT_EQ(size, 64 * KiB);
    EXPECT_EQ(create_image(gpu, 100, &images[1]), out_of_memory);
    EXPECT_EQ(gpu.stats().held_bytes, size);
    EXPECT_OK(zeImageDestroy(images[0]));
    EXPECT_TRUE(would_fit(gpu, 110000));
    EXPECT_OK(ask_for(gpu, 110000));
  });
  EXPECT_EQ(run.ids(), Words{"over-budget"}) << run;
}

TEST(OtherMemory, IpcHandlesThatAPeerNeverClosesLeak) {
  const Outcome run = in_child({}, [] {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
    const pid_t peer = fork();
    const int end = ends.at(peer == 0 ? 0 : 1);
    close(ends.at(peer == 0 ? 1 : 0));
    const Gpu gpu;
    for (int step = 0; step < 7; ++step) {
      ze_ipc_mem_handle_t handle{};
      if (peer != 0) {
        void* block = gpu.allocate(Kind::device, 32 * MiB);
        REQUIRE_ZE(zeMemGetIpcHandle(gpu.context, block, &handle));
        ASSERT_EQ(write(end, &handle, sizeof handle), ssize_t{sizeof handle});
        ASSERT_EQ(read(end, &handle, 1), 1);
        gpu.free(block);
        continue;
      }
      void* opened = nullptr;
      ASSERT_EQ(read(end, &handle, sizeof handle), ssize_t{sizeof handle});
      REQUIRE_ZE(MARKED("open", zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &opened)));
      if (step == 0) REQUIRE_ZE(zeMemCloseIpcHandle(gpu.context, opened));
      if (step == 1) gpu.free(opened);
      ASSERT_EQ(write(end, &handle, 1), 1);
    }
    EXPECT_EQ(gpu.stats().held_bytes, 0U);
    int status = 0;
    if (peer != 0) waitpid(peer, &status, 0);
    EXPECT_EQ(status, 0);
  });
  EXPECT_EQ(run.ids(), Words{"leak"}) << run;
  EXPECT_HAS(run.err, "(160 MiB) in 5 opened IPC handles");
  EXPECT_HAS(run.err, "zeMemCloseIpcHandle");
  EXPECT_STACK(run, "leak", "allocated at", "open");
}

TEST(OtherMemory, ACopyMaySpanMappingsButNotLeaveThem) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    constexpr Bytes page = 64 * KiB;
    void* start = nullptr;
    ASSERT_OK(MARKED("reserve", zeVirtualMemReserve(gpu.context, nullptr, 8 * page, &start)));
    std::vector<Physical> pieces;
    for (const Bytes index : {2, 0, 1, 5}) {
      ASSERT_OK(create_physical(gpu, page, pieces));
      ASSERT_OK(zeVirtualMemMap(gpu.context, offset(start, index * page), page, pieces.back(), 0,
                                ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
    }
    const Data data = pattern(3 * page + 1, 1);
    gpu.copy(start, data.data(), 3 * page);
    EXPECT_EQ(gpu.read(offset(start, page - 1), page + 2), Data(&data[page - 1], &data[2 * page + 1]));
    for (auto* list : {gpu.list(), gpu.new_list()})
      EXPECT_EQ(append_copy(list, start, data.data(), data.size()), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ASSERT_OK(zeVirtualMemUnmap(gpu.context, offset(start, page), page));
    EXPECT_EQ(append_copy(gpu.list(), start, data.data(), 2 * page), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    gpu.copy(offset(start, 2 * page), data.data(), page);
    EXPECT_OK(zeVirtualMemFree(gpu.context, start, 8 * page));
    destroy_all(gpu, pieces);
  });
  EXPECT_EQ(run.ids(), Words(2, "out-of-bounds")) << run;
  EXPECT_HAS(run.err, "writes 196609 bytes at offset 0 of a 524288-byte virtual range");
  EXPECT_HAS(run.err, "nothing is mapped at offset 196608");
  EXPECT_HAS(run.err, "nothing is mapped at offset 65536");
  EXPECT_STACK(run, "out-of-bounds", "reserved at", "reserve");
}

TEST(Objects, AFailureNamesThePileOfCommandLists) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_TOTAL", "64MiB"}}}, [] {
    Gpu gpu;
    void* innocent = gpu.allocate(Kind::device, 16 * MiB);
    for (int launch = 0; launch < 700; ++launch) MARKED("list", gpu.new_list());
    EXPECT_EQ(ask_for(gpu, 16 * MiB), out_of_memory);
    gpu.free(innocent);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(line_with(run.finding("out-of-memory"), "700 command lists are live"), run.place("list"));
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
  EXPECT_HAS(line_with(run.finding("out-of-memory"), "320 event pools are live"), run.place("pool"));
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
    EXPECT_HAS(line_with(run.finding("out-of-memory"), "Holder: 1 GiB"), run.place("block"));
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
  EXPECT_HAS(line_with(run.finding("out-of-memory"), "Holder: 1000 MiB"), run.place("block"));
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
  EXPECT_HAS(line_with(run.finding("device-lost"), "Holder: 1 GiB"), run.place("block"));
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
  const nlohmann::json events = read_json(path);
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
  const Outcome run = run_program({zemem_command(), "info", "--simulate"}, beside_other_processes());
  EXPECT_HAS(run.out, "free now         2147483648 bytes (2 GiB)");
  EXPECT_HAS(run.out, "other processes  pid 4242 (13 GiB), pid 77 (1 GiB)");
  // With no hardware, sysman has nothing to tell by either way.
  for (const char* old_way : {"0", "1"}) {
    const Outcome intel =
        run_program({zemem_command(), "info", "--simulate=dg2"}, {{"ZES_ENABLE_SYSMAN", old_way}});
    EXPECT_EQ(intel.status, 0) << intel;
    EXPECT_HAS(intel.out, "free now         the driver does not tell");
  }
}

struct NewerEntry {
  const char* getter;
  const char* function;
  std::size_t position;
  unsigned since;
  int line;
};

const std::vector<NewerEntry> newer_entries{
#define ZEMEM_NEWER_ENTRY(api, table, function, position, since, Type) \
  {#api "Get" #table "ProcAddrTable", #function, position, since, __LINE__},
#include "../../layer/hooks/newer_entries.def"
};

// The loader is built from the headers of its version, so it shows where they have each function.
TEST(NewerEntries, AreWhereTheNewestLoaderHasThem) {
  SKIP_WITHOUT(newer::Api<>{"zeCommandListAppendHostFunction"});
  in_child({.late_env = {{"ZE_ENABLE_LAYERS", test_file("libposition_layer.so")}}}, [] {
    const Gpu gpu;
    for (const NewerEntry& entry : newer_entries) {
      // Neither the loader nor the stub reads an argument.
      const newer::Call<int(void*, void*)> function{entry.function};
      ASSERT_TRUE(function.exists()) << entry.function;
      EXPECT_EQ(function(nullptr, nullptr), entry.line) << entry.function;
    }
  });
  // With this variable the loader fills a table itself, with just the entries of the version that is asked
  // for.
  in_child({.env = {{"ZE_ENABLE_LOADER_INTERCEPT", "1"}}, .layer = false}, [] {
    const Gpu gpu;
    for (const NewerEntry& entry : newer_entries) {
      for (const unsigned minor : {entry.since - 1, entry.since}) {
        std::array<void*, 128> slots{};
        newer::Api<std::uint32_t, void*>{entry.getter}(ZE_MAKE_VERSION(1U, minor), slots.data());
        EXPECT_EQ(slots.at(entry.position) != nullptr, minor == entry.since)
            << entry.function << ", 1." << minor;
      }
    }
  });
}

}  // namespace
}  // namespace zemem::test
