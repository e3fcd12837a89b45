// Intel's driver is the judge of what a driver does: where both can answer, the simulator must agree.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

void answer(const std::string& question, std::uint64_t value) {
  std::printf("%s: %#jx\n", question.c_str(), static_cast<std::uintmax_t>(value));
}

void ask_allocation(const Gpu& gpu, const char* what, Kind kind, Bytes size, const Extras& extras = {}) {
  void* block = nullptr;
  const ze_result_t result = gpu.try_allocate(kind, size, &block, extras);
  answer(name_of(kind) + ", " + what, result);
  if (result == ZE_RESULT_SUCCESS) gpu.free(block);
}

void ask_limits(const Gpu& gpu, Kind kind) {
  const Bytes max = gpu.device_properties().maxMemAllocSize;
  ask_allocation(gpu, "one over the limit", kind, max + 1);
  ask_allocation(gpu, "the largest size", kind, SIZE_MAX);
  ask_allocation(gpu, "alignment 3", kind, 64, {.alignment = 3});
  if (kind != Kind::host) {
    ask_allocation(gpu, "relaxed, over the total", kind, 2 * gpu.total_memory(),
                   {.device_next = &relaxed_node});
    ask_allocation(gpu, "relaxed on the host's descriptor", kind, max + 1, {.host_next = &relaxed_node});
  }
  auto no_flag = relaxed_node;
  no_flag.flags = 0;
  ask_allocation(gpu, "a relaxed node with no flag", kind, 64,
                 {.device_next = &no_flag, .host_next = &no_flag});
  const ze_memory_compression_hints_ext_desc_t hint{ZE_STRUCTURE_TYPE_MEMORY_COMPRESSION_HINTS_EXT_DESC,
                                                    &no_flag,
                                                    ZE_MEMORY_COMPRESSION_HINTS_EXT_FLAG_UNCOMPRESSED};
  ask_allocation(gpu, "the same in second place", kind, 64, {.device_next = &hint, .host_next = &hint});
  const newer::Node unknown{0x7ffffff0, nullptr};
  ask_allocation(gpu, "an unknown node", kind, 64, {.device_next = &unknown, .host_next = &unknown});
}

void ask_queries(const Gpu& gpu, Kind kind) {
  const std::string name = name_of(kind) + ", ";
  constexpr Bytes size = 1000;
  void* block = gpu.allocate(kind, size);
  void* neighbour = gpu.allocate(kind, size);
  for (const Bytes at : {Bytes{0}, size - 1, size}) {
    const std::string where = name + "at " + std::to_string(at) + ", ";
    const Properties found = gpu.properties(offset(block, at));
    answer(where + "type", found.type);
    answer(where + "has the device", found.device == gpu.device);
    answer(where + "has the block's id", found.id == gpu.properties(block).id && at != size);
    void* base = nullptr;
    std::size_t length = 0;
    answer(where + "range", zeMemGetAddressRange(gpu.context, offset(block, at), &base, &length));
    answer(where + "is the base", base == block);
    answer(where + "size", length);
  }
  answer(name + "ids differ", gpu.properties(block).id != gpu.properties(neighbour).id);
  answer(name + "range with no outputs", zeMemGetAddressRange(gpu.context, block, nullptr, nullptr));

  ze_context_handle_t other = gpu.new_context();
  answer(name + "range through another context", zeMemGetAddressRange(other, block, nullptr, nullptr));
  answer(name + "free through another context", zeMemFree(other, neighbour));
  void* orphan = gpu.allocate(kind, size, {.context = other});
  REQUIRE_ZE(zeContextDestroy(other));
  answer(name + "size once its context is gone", gpu.range(orphan).size);
  answer(name + "free once its context is gone", zeMemFree(gpu.context, orphan));

  answer(name + "interior free", zeMemFree(gpu.context, offset(block, 8)));
  answer(name + "type after it", gpu.properties(block).type);
  answer(name + "second free", zeMemFree(gpu.context, block));
}

void ask_commands(Gpu& gpu, Kind kind) {
  const std::string name = name_of(kind) + ", ";
  ze_command_list_handle_t list = gpu.new_list();
  void* block = gpu.allocate(kind, 1000);
  const std::uint8_t value = 1;
  for (const Bytes size : {1000, 1001}) {
    answer(name + "fill of " + std::to_string(size),
           zeCommandListAppendMemoryFill(list, block, &value, 1, size, nullptr, 0, nullptr));
  }
  answer(name + "interior fill past the end",
         zeCommandListAppendMemoryFill(list, offset(block, 500), &value, 1, 501, nullptr, 0, nullptr));
  answer(name + "prefetch past the end", zeCommandListAppendMemoryPrefetch(list, block, 2000));
  answer(name + "advice",
         zeCommandListAppendMemAdvise(list, gpu.device, block, 1000, ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
  REQUIRE_ZE(zeCommandListReset(list));
  answer(name + "deferred free", gpu.free_ext(block, deferred_free));
  answer(name + "blocking free", gpu.free_ext(block, blocking_free));
  answer(name + "free with no policy", gpu.free_ext(gpu.allocate(kind, 64), 0));
  answer(name + "closing an allocation as if imported",
         zeMemCloseIpcHandle(gpu.context, gpu.allocate(kind, 64)));
}

void ask_about_plain_memory(Gpu& gpu) {
  alignas(4096) static std::array<std::uint8_t, 8192> plain{};
  ze_command_list_handle_t list = gpu.new_list();
  ze_ipc_mem_handle_t handle{};
  answer("plain, type", gpu.properties(plain.data()).type);
  answer("plain, free", zeMemFree(gpu.context, plain.data()));
  answer("null, free", zeMemFree(gpu.context, nullptr));
  answer("plain, IPC handle", zeMemGetIpcHandle(gpu.context, plain.data(), &handle));
  answer("plain, fill",
         zeCommandListAppendMemoryFill(list, plain.data(), plain.data(), 1, 8, nullptr, 0, nullptr));
  answer("plain, prefetch", zeCommandListAppendMemoryPrefetch(list, plain.data(), 8));
  answer("plain, advice",
         zeCommandListAppendMemAdvise(list, gpu.device, plain.data(), 8, ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
  void* imported = plain.data();
  answer("host pointer, import",
         gpu.try_allocate(Kind::host, plain.size(), &imported, {.host_flags = newer::use_host_pointer_flag}));
  answer("host pointer, stays", imported == plain.data());
  answer("host pointer, type", gpu.properties(plain.data()).type);
  answer("host pointer, free", zeMemFree(gpu.context, imported));

  void* shared = gpu.allocate(Kind::shared, 64, {.no_device = true});
  answer("shared with no device, type", gpu.properties(shared).type);
  answer("shared with no device, has none", gpu.properties(shared).device == nullptr);
  gpu.free(shared);
  void* function = nullptr;
  answer("an unknown extension", zeDriverGetExtensionFunctionAddress(gpu.driver, "zexNothing", &function));
}

void ask_everything() {
  Gpu gpu;
  answer("integrated", gpu.device_properties().flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
  answer("limit", gpu.device_properties().maxMemAllocSize);
  answer("total", gpu.total_memory());
  for (const Kind kind : all_kinds) {
    ask_limits(gpu, kind);
    ask_queries(gpu, kind);
    ask_commands(gpu, kind);
  }
  ask_about_plain_memory(gpu);
}

Environment simulator_shaped_like(const std::string& model) {
  const std::string total = model == "tgllp" ? "13743894528" : "27487789056";
  return {{"ZEMEM_SIM_TOTAL", total},
          {"ZEMEM_SIM_MAX_ALLOC_SIZE", model == "pvc" ? total : ""},
          {"ZEMEM_SIM_INTEGRATED", model == "tgllp" ? "1" : "0"},
          {"ZEMEM_SIM_FREE_POLICIES", "unreported"}};
}

void expect_same_answers(const std::string& model, const std::function<void()>& ask) {
  const Outcome intel = in_child({.model = model, .layer = false}, ask);
  const Outcome simulator = in_child({.env = simulator_shaped_like(model), .layer = false}, ask);
  EXPECT_NE(intel.out, "");
  EXPECT_EQ(intel.out, simulator.out);
}

using SimulatorConformance = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Intel, SimulatorConformance, testing::ValuesIn(intel_models), word_as_name);

TEST_P(SimulatorConformance, GivesIntelsAnswers) { expect_same_answers(GetParam(), ask_everything); }

TEST(SimulatorLimits, AreIntelsForSizesThatTakeGibibytes) {
  expect_same_answers("tgllp", [] {
    const Gpu gpu;
    const ze_memory_compression_hints_ext_desc_t second{ZE_STRUCTURE_TYPE_MEMORY_COMPRESSION_HINTS_EXT_DESC,
                                                        &relaxed_node,
                                                        ZE_MEMORY_COMPRESSION_HINTS_EXT_FLAG_UNCOMPRESSED};
    for (const Kind kind : all_kinds) {
      ask_allocation(gpu, "the limit itself", kind, default_max_alloc);
      ask_allocation(gpu, "relaxed on the device's descriptor", kind, 5 * GiB,
                     {.device_next = &relaxed_node});
      ask_allocation(gpu, "relaxed on the host's descriptor", kind, 5 * GiB, {.host_next = &relaxed_node});
      ask_allocation(gpu, "relaxed in second place", kind, 5 * GiB,
                     {.device_next = &second, .host_next = &second});
    }
  });
}

}  // namespace
}  // namespace zemem::test
