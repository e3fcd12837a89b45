// The Nth driver call fails, for every N that a scenario reaches.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// Only one call fails in a run, so a call that fails must say why and then work.
void persist(const std::function<ze_result_t()>& call) {
  const ze_result_t result = call();
  if (result == ZE_RESULT_SUCCESS) return;
  EXPECT_TRUE(result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
      << std::hex << result;
  REQUIRE_ZE(call());
}

void run_scenario(Gpu& gpu) {
  const ze_command_queue_desc_t desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  ze_command_list_handle_t list = nullptr;
  persist([&] { return zeCommandListCreateImmediate(gpu.context, gpu.device, &desc, &list); });
  const auto copy = [&](void* to, const void* from, Bytes size) {
    persist([&] { return zeCommandListAppendMemoryCopy(list, to, from, size, nullptr, 0, nullptr); });
  };

  std::vector<std::pair<void*, Data>> blocks;
  const auto allocate = [&](Kind kind, Bytes size) {
    void* block = nullptr;
    persist([&] { return gpu.try_allocate(kind, size, &block); });
    copy(block, blocks.emplace_back(block, pattern(size, blocks.size())).second.data(), size);
    return block;
  };
  const auto check_and_free_last = [&](std::uint32_t policy) {
    void* block = blocks.back().first;
    Data found(blocks.back().second.size());
    copy(found.data(), block, found.size());
    EXPECT_TRUE(found == blocks.back().second);
    persist([&] {
      EXPECT_EQ(gpu.range(block).size, found.size()) << "a failed free must leave the block live";
      return policy == 0 ? zeMemFree(gpu.context, block) : gpu.free_ext(block, policy);
    });
    blocks.pop_back();
  };

  void* resident = allocate(Kind::device, 256);
  allocate(Kind::device, 300);
  allocate(Kind::device, default_threshold + 1);
  persist([&] { return zeContextMakeMemoryResident(gpu.context, gpu.device, resident, 256); });
  EXPECT_EQ(gpu.facts(resident).resident_on, 1U);
  allocate(Kind::host, 256);
  allocate(Kind::shared, 256);
  allocate(Kind::host, default_threshold + 1);
  for (int count = 0; count < 3; ++count) check_and_free_last(0);
  gpu.trim();
  allocate(Kind::host, 256);
  persist([&] { return zeContextEvictMemory(gpu.context, gpu.device, resident, 256); });
  EXPECT_EQ(gpu.facts(resident).resident_on, 0U);
  for (const std::uint32_t policy : {0U, blocking_free, deferred_free, blocking_free})
    check_and_free_last(policy);
  EXPECT_OK(zeCommandListDestroy(list));
}

using DriverFailure = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Check, DriverFailure, testing::Values("basic", "full"), word_as_name);

TEST_P(DriverFailure, AtAnyCallLeavesNoLeakAndNoDamage) {
  int failing_call = 1;
  for (; !HasFailure(); ++failing_call) {
    SCOPED_TRACE("driver call " + std::to_string(failing_call));
    const Environment env{{"ZEMEM_SIM_FAIL_CALL", std::to_string(failing_call)}};
    const Outcome run = in_child({.flags = {"--check=" + GetParam()}, .env = env}, [] {
      Gpu gpu;
      run_scenario(gpu);
      EXPECT_EQ(gpu.stats().requested_bytes, 0U);
      gpu.destroy_context();
      // A slab that the driver would not take back is still the layer's to account for and to release.
      EXPECT_EQ(gpu.stats().held_bytes, gpu.counters().bytes_live);
      gpu.trim();
      EXPECT_EQ(gpu.counters().allocations_live, 0U);
      EXPECT_EQ(gpu.counters().faults, 0U);
      std::printf("%zu", gpu.counters().injected_failures);
    });
    for (const Finding& finding : run.findings()) EXPECT_EQ(finding.severity, "failure") << finding;
    if (run.out == "0") break;
  }
  EXPECT_GT(failing_call, 20);
}

}  // namespace
}  // namespace zemem::test
