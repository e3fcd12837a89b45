// Physical memory, images and opened IPC handles are counted like blocks.
#include "e2e/other_memory.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

namespace zemem::test {
namespace {

bool would_fit(const Gpu& gpu, Bytes size) {
  ze_bool_t fits = 0;
  EXPECT_OK(gpu.extension<ze_result_t(ze_device_handle_t, std::size_t, ze_bool_t*)>("zememWouldFit")(
      gpu.device, size, &fits));
  return fits != 0;
}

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
    EXPECT_OK(create_physical(gpu, GiB, pieces, newer::physical_on_host_flag));
    destroy_all(gpu, pieces);
    EXPECT_TRUE(would_fit(gpu, GiB));
    EXPECT_EQ(gpu.stats().held_bytes, 10 * GiB);
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"over-budget"}) << run;
  const Finding finding = run.finding("over-budget");
  EXPECT_HAS(finding.text, "zePhysicalMemCreate of 1073741824 bytes (1 GiB) failed");
  EXPECT_HAS(finding.line_with("Holder: 10 GiB"), run.place("block"));
  EXPECT_HAS(finding.line_with("Holder: 4 GiB"), run.place("piece"));
  EXPECT_HAS(finding.line_with("Holder: 4 GiB"), "physical");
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
  EXPECT_HAS(run.finding("out-of-memory").line_with("Holder: 16 GiB"), run.place("piece"));
  EXPECT_EQ(
      nlohmann::json::parse(read_file(report))["devices"][0]["memory"]["kinds"]["physical"]["peak_held"],
      16 * GiB);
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

}  // namespace
}  // namespace zemem::test
