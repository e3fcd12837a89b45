// Every refused allocation says why.
#include <sys/resource.h>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

ze_result_t attempt(const Gpu& gpu, Bytes size, Kind kind = Kind::device, const Extras& extras = {}) {
  void* block = nullptr;
  const ze_result_t result = gpu.try_allocate(kind, size, &block, extras);
  if (result == ZE_RESULT_SUCCESS) gpu.free(block);
  return result;
}

TEST(Diagnosis, Exactly4GiBIsOverTheLimitAndNotOutOfMemory) {
  for (const char* model : {"host", "tgllp", "dg1", "dg2"}) {
    const Outcome run = in_child({.model = model}, [] {
      EXPECT_EQ(MARKED("call", attempt(Gpu(), 4 * GiB)), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    });
    EXPECT_EQ(run.ids(), Words{"over-max-alloc"}) << run;
    EXPECT_HAS(run.err,
               "zeMemAllocDevice of 4294967296 bytes (4 GiB) failed: ZE_RESULT_ERROR_UNSUPPORTED_SIZE");
    EXPECT_HAS(run.err, "8192 bytes over this device's maxMemAllocSize, 4294959104. It is not out of memory");
    EXPECT_HAS(run.err, "--relaxed");
    EXPECT_STACK(run, "over-max-alloc", "at", "call");
  }
}

TEST(Diagnosis, NamesTheDevicesOwnLimit) {
  const Outcome run =
      in_child({.env = {{"ZEMEM_SIM_MAX_ALLOC_SIZE", "1GiB"}}}, [] { attempt(Gpu(), 17 * GiB / 10); });
  EXPECT_HAS(run.finding("over-max-alloc").text, "maxMemAllocSize, 1073741824.");
  EXPECT_FALSE(run.says("4 GiB") || run.says("42949")) << run;
}

TEST(Diagnosis, DoesNotAdviseRelaxedLimitsForMoreThanTheDeviceHas) {
  for (const char* relaxed : {"--relaxed=off", "--relaxed"}) {
    const Outcome run = in_child({.flags = {relaxed}, .model = "tgllp"}, [] { attempt(Gpu(), 20 * GiB); });
    EXPECT_HAS(run.err, "no setting can make this fit");
    EXPECT_FALSE(run.says("--relaxed")) << run;
  }
}

TEST(Diagnosis, AMisspeltVariableGetsTheRightName) {
  for (const char* name : {"ZEMEM_RELAX", "ZEMEM_RELAXED_LIMITS", "zemem_relaxed"}) {
    const Outcome run = in_child({.model = "tgllp", .env = {{name, "1"}}}, [] { Gpu(); });
    EXPECT_HAS(run.err, name);
    EXPECT_HAS(run.err, "ZEMEM_RELAXED?");
  }
}

TEST(Diagnosis, ShowsTheHostsMemoryWhereTheDeviceIsEmpty) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_INTEGRATED", "1"}, {"ZEMEM_SIM_HOST_TOTAL", "512MiB"}}},
                               [] { EXPECT_NE(attempt(Gpu(), 1 * GiB), ZE_RESULT_SUCCESS); });
  const std::string text = run.finding("out-of-memory").text;
  EXPECT_HAS(text,
             "Ruled out: maxMemAllocSize (4294959104) and this process's live bytes (0 bytes of 16 GiB");
  EXPECT_HAS(text, "Host memory: ");
  EXPECT_HAS(text, " available");
}

TEST(Diagnosis, BlamesTheHostForMoreThanItHas) {
  // The device would have room for it, and no host has.
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_INTEGRATED", "1"},
                                        {"ZEMEM_SIM_TOTAL", "65536GiB"},
                                        {"ZEMEM_SIM_MAX_ALLOC_SIZE", "65536GiB"},
                                        {"ZEMEM_SIM_HOST_TOTAL", "512MiB"}}},
                               [] { EXPECT_NE(attempt(Gpu(), 32768 * GiB), ZE_RESULT_SUCCESS); });
  const std::string text = run.finding("out-of-memory").text;
  EXPECT_HAS(text, "The host is short of memory, and the driver backs device memory with it.");
  EXPECT_HAS(text, "Free host memory");
}

TEST(Diagnosis, BlamesTheAddressSpaceWhereIntelsDriverRunsOutOfIt) {
  if (sanitized) GTEST_SKIP() << "a sanitizer needs more address space than the limit leaves";
  const Outcome run = in_child({.model = "tgllp"}, [] {
    const Gpu gpu;
    const Bytes mapped = std::stoull(read_file("/proc/self/statm")) * 4 * KiB;
    const rlimit limit{mapped + 1 * GiB, RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    EXPECT_NE(attempt(gpu, 2 * GiB), ZE_RESULT_SUCCESS);
  });
  EXPECT_HAS(run.finding("out-of-memory").text, "The process has run out of address space");
  EXPECT_HAS(run.finding("out-of-memory").text, "left of ulimit -v");
}

TEST(Diagnosis, OfAFullDeviceNamesTheHoldersAndTheLastCalls) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_TOTAL", "100MiB"}}}, [] {
    const Gpu gpu;
    std::vector<void*> blocks{MARKED("lesser", gpu.allocate(Kind::device, 20 * MiB))};
    for (int round = 0; round < 2; ++round)
      blocks.push_back(MARKED("greater", gpu.allocate(Kind::device, 30 * MiB)));
    blocks.push_back(gpu.allocate(Kind::device, 1 * KiB));
    EXPECT_EQ(attempt(gpu, 40 * MiB, Kind::device, {.alignment = 64}), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-memory"}) << run;
  EXPECT_HAS(run.err, "does not fit in the device's total memory: 82 MiB of 100 MiB in use");
  EXPECT_HAS(run.err, "alignment 64");
  EXPECT_HAS(run.err, "80 MiB requested, 82 MiB held, 2 MiB idle in pools, 4 driver allocations");
  // All four come from one line of the tests' wrapper, so its callers tell them apart.
  EXPECT_HAS(run.err, "Holder: ~80 MiB in ~4 blocks (estimated)");
  EXPECT_HAS(run.err, "20 MiB in 1 block via");
  EXPECT_LT(run.err.find("60 MiB in 2 blocks via"), run.err.find("20 MiB in 1 block via")) << run;
  EXPECT_HAS(run.err, run.place("greater"));
  EXPECT_HAS(run.err, "last calls: device 20 MiB, device 30 MiB, device 30 MiB, device 1 KiB");
}

TEST(Diagnosis, OwnsUpWhereThinlyUsedSlabsAreTheCause) {
  const auto ask_beside_thin_slabs = [](Bytes size) {
    const Gpu gpu;
    // Slabs may waste only a twentieth of the device, so it is a large one with 20 MiB left.
    void* ballast = gpu.allocate(Kind::device, 1004 * MiB);
    std::array<void*, 256> blocks{};
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 64 * KiB);
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      if (index % 16 != 0) gpu.free(blocks.at(index));
    }
    attempt(gpu, size);
    for (std::size_t index = 0; index < blocks.size(); index += 16) gpu.free(blocks.at(index));
    gpu.free(ballast);
  };
  const Environment small_device{{"ZEMEM_SIM_TOTAL", "1GiB"}};
  const std::map<std::string, Options> limits{
      {"out-of-memory", {.env = small_device}},
      {"over-budget", {.flags = {"--budget=1GiB"}}},
      {"overcommit", {.env = {{"ZEMEM_SIM_TOTAL", "1GiB"}, {"ZEMEM_SIM_OVERCOMMIT", "1"}}}}};
  for (const auto& [id, options] : limits) {
    const Outcome fitting = in_child(options, [&] { ask_beside_thin_slabs(19 * MiB); });
    EXPECT_HAS(fitting.finding(id).text, "It would fit but for the 15 MiB that zemem holds");
    EXPECT_HAS(fitting.finding(id).text, "--pool=off");
    const Outcome too_large = in_child(options, [&] { ask_beside_thin_slabs(19 * MiB + 1); });
    EXPECT_EQ(too_large.ids(), Words{id});
    EXPECT_FALSE(too_large.says("--pool=off")) << too_large;
  }
}

TEST(Diagnosis, OfADriversAllocationLimitGivesTheCount) {
  const Outcome run = in_child({.flags = {"--check=off"}, .env = {{"ZEMEM_SIM_MAX_ALLOCATIONS", "5"}}}, [] {
    const Gpu gpu;
    for (int round = 0; round < 5; ++round) gpu.allocate(Kind::device, 1 * MiB);
    EXPECT_NE(attempt(gpu, 1 * MiB), ZE_RESULT_SUCCESS);
  });
  EXPECT_HAS(run.finding("out-of-memory").text, "allocation count (5 live)");
}

TEST(Diagnosis, OfAnyOtherRefusalRulesOutTheLimits) {
  const Outcome run = in_child({.model = "tgllp", .env = {{"CreateMultipleRootDevices", "2"}}}, [] {
    Gpu gpu;
    const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t narrow = nullptr;
    ASSERT_OK(zeContextCreateEx(gpu.driver, &desc, 1, gpu.devices.data(), &narrow));
    EXPECT_NE(attempt(gpu, 64, Kind::device, {.context = narrow, .device = gpu.devices.at(1)}),
              ZE_RESULT_SUCCESS);
    EXPECT_OK(zeContextDestroy(narrow));
  });
  EXPECT_HAS(run.finding("alloc-failed").text, "not for maxMemAllocSize");
}

TEST(Diagnosis, DoesNotFloodTheLogOfAProgramThatProbes) {
  const Outcome run = in_child({}, [] {
    const Gpu gpu;
    for (Bytes size = 5 * GiB; attempt(gpu, size) != ZE_RESULT_SUCCESS;) size -= 1 * MiB;
  });
  EXPECT_EQ(run.ids(), Words{"over-max-alloc"}) << run;
  EXPECT_HAS(run.err, "over-max-alloc was found 1025 times");
}

TEST(Diagnosis, IsAlsoTheLastErrorDescription) {
  SKIP_WITHOUT(newer::last_error);
  for (const char* model : {"host", "tgllp"}) {
    in_child({.model = model}, [] {
      const Gpu gpu;
      attempt(gpu, 4 * GiB);
      const char* text = "";
      EXPECT_OK(newer::last_error(gpu.driver, &text));
      EXPECT_HAS(text, "8192 bytes over this device's maxMemAllocSize");
    });
  }
}

TEST(Diagnosis, CountsWhatIsResidentOnOtherDevices) {
  const Environment two_devices{{"ZEMEM_SIM_DEVICES", "2"}, {"ZEMEM_SIM_TOTAL", "64MiB"}};
  const Outcome run = in_child({.flags = {"--log-level=info"}, .env = two_devices}, [] {
    const Gpu gpu;
    std::vector<void*> blocks;
    for (int round = 0; round < 10; ++round) {
      blocks.push_back(gpu.allocate(Kind::device, 4 * MiB));
      EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.devices.at(1), blocks.back(), 4 * MiB));
    }
    EXPECT_NE(attempt(gpu, 30 * MiB), ZE_RESULT_SUCCESS);
    EXPECT_OK(attempt(gpu, 30 * MiB, Kind::device, {.device = gpu.devices.at(1)}));
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), (Words{"peer-residency", "out-of-memory", "overcommit"})) << run;
  EXPECT_EQ(run.finding("peer-residency").severity, "note");
  EXPECT_HAS(run.finding("out-of-memory").text, "(40 MiB) are resident on devices other than their own");
  EXPECT_HAS(run.finding("overcommit").text, "40 MiB is other devices' memory");
}

}  // namespace
}  // namespace zemem::test
