// What the simulator does that Intel's no-hardware mode cannot. Other tests rely on each of these.
#include <csignal>

#include "support/e2e.hpp"
#include "support/host_readable.hpp"

namespace zemem::test {
namespace {

Outcome on_simulator(const Environment& env, const std::function<void()>& body) {
  return in_child({.env = env, .layer = false}, body);
}

TEST(Simulator, KeepsDeviceMemoryFromTheHost) {
  in_child({.layer = false, .status = 128 + SIGSEGV}, [] {
    const Gpu gpu;
    std::signal(SIGSEGV, SIG_DFL);  // a sanitizer would catch it
    *static_cast<volatile char*>(gpu.allocate(Kind::device, 64)) = 1;
  });
}

TEST(Simulator, KeepsDeviceMemoryFromTheHostAfterCopiesExportsAndAHostMappingOfANeighbour) {
  on_simulator({}, [] {
    Gpu gpu;
    for (const Bytes size : {Bytes{64}, 4 * MiB}) {
      void* block = gpu.allocate(Kind::device, size);
      void* neighbour = gpu.allocate(Kind::device, size);
      char* mapped = nullptr;
      using Map = ze_result_t(ze_context_handle_t, void*, char**, void*);
      ASSERT_OK(gpu.extension<Map>("zeIntelMemMapDeviceMemToHost")(gpu.context, neighbour, &mapped, nullptr));
      gpu.fill(block, 5, size);
      gpu.copy(neighbour, block, size);
      EXPECT_FALSE(is_host_readable(address_of(block)));
      EXPECT_EQ(mapped[size - 1], 5);
      ze_ipc_mem_handle_t handle{};
      EXPECT_OK(zeMemGetIpcHandle(gpu.context, block, &handle));
      EXPECT_FALSE(is_host_readable(address_of(block)));
      gpu.free(neighbour);
      EXPECT_FALSE(is_host_readable(address_of(mapped)));
    }
  });
}

// Test label: threads
TEST(Simulator, RunsWorkAfterItsAppendHasReturned) {
  on_simulator({{"ZEMEM_SIM_DELAY", "60000000"}}, [] {
    Gpu gpu;
    auto* byte = static_cast<char*>(gpu.allocate(Kind::host, 1));
    auto* done = gpu.new_event();
    EXPECT_OK(zeCommandListAppendMemoryFill(gpu.new_immediate_list(), byte, "a", 1, 1, done, 0, nullptr));
    EXPECT_EQ(zeEventHostSynchronize(done, 1'000'000), ZE_RESULT_NOT_READY);
    EXPECT_EQ(*byte, 0);
    EXPECT_EQ(gpu.counters().commands_in_flight, 1U);
  });
}

// Short copies run in the caller and long ones on workers, and each takes over what the one before wrote.
// Test label: threads
TEST(Simulator, RunsShortAndLongWorkInOrderAcrossLists) {
  on_simulator({}, [] {
    Gpu gpu;
    constexpr Bytes size = 2 * MiB;
    const std::array lists{gpu.new_immediate_list(), gpu.new_immediate_list(), gpu.new_immediate_list()};
    const Data data = pattern(size, 1);
    const void* from = data.data();
    auto* gate = gpu.new_event();
    auto* before = gate;
    for (std::size_t step = 0; step < 20; ++step) {
      auto* list = lists[step % lists.size()];
      auto* after = gpu.new_event();
      void* to = gpu.allocate(Kind::device, size);
      EXPECT_OK(zeCommandListAppendMemoryCopy(list, to, from, size - 8, nullptr, 1, &before));
      EXPECT_OK(zeCommandListAppendMemoryCopy(list, offset(to, size - 8), offset(from, size - 8), 8, after, 0,
                                              nullptr));
      from = to;
      before = after;
    }
    EXPECT_OK(zeEventHostSignal(gate));
    EXPECT_OK(zeEventHostSynchronize(before, UINT64_MAX));
    EXPECT_TRUE(gpu.read(from, size) == data);
  });
}

// Test label: threads
TEST(Simulator, RunsWorkToItsEndBeforeAPlainFreeOfItsMemory) {
  on_simulator({{"ZEMEM_SIM_DELAY", "20000"}}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    EXPECT_OK(append_fill(gpu.new_immediate_list(), block, 64));
    gpu.free(block);
    EXPECT_EQ(gpu.counters().commands_in_flight, 0U);
    EXPECT_EQ(gpu.counters().faults, 0U);
  });
}

// With two drivers the loader stands between, and would answer UNINITIALIZED for an empty entry.
TEST(Simulator, RefusesWhatItLacksAsUnsupported) {
  for (const int drivers : {1, 2}) {
    const Outcome run = in_child({.drivers = drivers}, [] {
      Gpu gpu;
      const ze_sampler_desc_t desc{ZE_STRUCTURE_TYPE_SAMPLER_DESC};
      ze_sampler_handle_t sampler = nullptr;
      ze_pci_ext_properties_t pci{ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
      for (const ze_result_t result :
           {zeSamplerCreate(gpu.context, gpu.device, &desc, &sampler),
            zeDevicePciGetPropertiesExt(gpu.device, &pci), zeDeviceReserveCacheExt(gpu.device, 3, 4096)}) {
        EXPECT_EQ(result, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
      }
    });
    EXPECT_TRUE(run.err.starts_with("zemem simulator: zeSamplerCreate was refused: ")) << run;
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run;
  }
}

TEST(Simulator, CopiesRegionsAndImagesAndFillsPatterns) {
  on_simulator({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 8);
    const Data source{1, 2, 3, 4, 5, 6};
    const ze_copy_region_t from{1, 0, 0, 2, 2, 0};
    const ze_copy_region_t to{2, 0, 0, 2, 2, 0};
    const ze_image_desc_t desc{.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                               .type = ZE_IMAGE_TYPE_2D,
                               .format = {ZE_IMAGE_FORMAT_LAYOUT_16},
                               .width = 2,
                               .height = 2};
    ze_image_handle_t image = nullptr;
    ASSERT_OK(zeImageCreate(gpu.context, gpu.device, &desc, &image));
    const ze_image_region_t right_column{1, 0, 0, 1, 2, 1};
    Data column(4);
    auto* list = gpu.new_list();
    EXPECT_OK(zeCommandListAppendMemoryFill(list, block, "\x08\x09", 2, 8, nullptr, 0, nullptr));
    EXPECT_OK(zeCommandListAppendMemoryCopyRegion(list, block, &to, 4, 0, source.data(), &from, 3, 0, nullptr,
                                                  0, nullptr));
    EXPECT_OK(zeCommandListAppendImageCopyFromMemory(list, image, block, nullptr, nullptr, 0, nullptr));
    EXPECT_OK(
        zeCommandListAppendImageCopyToMemory(list, column.data(), image, &right_column, nullptr, 0, nullptr));
    EXPECT_EQ(gpu.read(block, 8), Data(8));
    EXPECT_OK(gpu.execute(list));
    EXPECT_EQ(gpu.read(block, 8), (Data{8, 9, 2, 3, 8, 9, 5, 6}));
    EXPECT_EQ(column, (Data{2, 3, 5, 6}));
    EXPECT_OK(zeImageDestroy(image));
  });
}

// Test label: threads
TEST(Simulator, HoldsWorkBehindAnEventAndWithOneEngineAllLaterWork) {
  for (const bool one_engine : {false, true}) {
    on_simulator({{"ZEMEM_SIM_ONE_ENGINE", one_engine ? "on" : "off"}}, [&] {
      Gpu gpu;
      auto* bytes = static_cast<char*>(gpu.allocate(Kind::host, 2));
      auto* gate = gpu.new_event();
      auto* queue = gpu.new_queue();
      auto* list = gpu.new_list();
      const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
      ze_fence_handle_t fence = nullptr;
      ASSERT_OK(zeFenceCreate(queue, &desc, &fence));
      EXPECT_OK(zeCommandListAppendMemoryFill(list, bytes, "a", 1, 1, nullptr, 1, &gate));
      EXPECT_OK(zeCommandListClose(list));
      EXPECT_OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
      EXPECT_OK(
          zeCommandListAppendMemoryFill(gpu.new_immediate_list(), bytes + 1, "b", 1, 1, nullptr, 0, nullptr));
      EXPECT_EQ(zeCommandQueueSynchronize(queue, 1000), ZE_RESULT_NOT_READY);
      EXPECT_EQ(zeFenceQueryStatus(fence), ZE_RESULT_NOT_READY);
      EXPECT_EQ(bytes[0], 0);
      EXPECT_EQ(bytes[1], one_engine ? 0 : 'b');
      std::thread releaser([&] { EXPECT_OK(zeEventHostSignal(gate)); });
      EXPECT_OK(zeFenceHostSynchronize(fence, UINT64_MAX));
      EXPECT_EQ(std::string(bytes, 2), "ab");
      releaser.join();
      EXPECT_OK(zeFenceDestroy(fence));
    });
  }
}

TEST(Simulator, CountsLimitsInRequestedBytes) {
  on_simulator(
      {{"ZEMEM_SIM_TOTAL", "1000"}, {"ZEMEM_SIM_HOST_TOTAL", "1k"}, {"ZEMEM_SIM_MAX_ALLOCATIONS", "4"}}, [] {
        const Gpu gpu;
        void* block = gpu.allocate(Kind::device, 999);
        EXPECT_EQ(gpu.try_allocate(Kind::shared, 2, &block), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        EXPECT_OK(gpu.try_allocate(Kind::shared, 1, &block));
        EXPECT_EQ(gpu.try_allocate(Kind::host, 1024, &block), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
        EXPECT_OK(gpu.try_allocate(Kind::host, 1023, &block));
        gpu.set("ZEMEM_SIM_OVERCOMMIT", "1");
        EXPECT_OK(gpu.try_allocate(Kind::device, 1000, &block));
        EXPECT_EQ(gpu.try_allocate(Kind::device, 1, &block), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        EXPECT_EQ(gpu.counters().bytes_live, 3023U);
      });
}

TEST(Simulator, HoldsMoreAllocationsThanAProcessMayHaveMappings) {
  on_simulator({}, [] {
    Gpu gpu;
    const std::size_t count = sanitized ? 70'000 : 1'000'000;
    for (std::size_t made = 0; made < count; ++made) gpu.allocate(Kind::device, 64);
    EXPECT_EQ(gpu.counters().allocations_live, count);
  });
}

TEST(Simulator, FailsOverlapsAndMisalignsOnRequest) {
  on_simulator({{"ZEMEM_SIM_FAIL_ALLOC", "2"},
                {"ZEMEM_SIM_OVERLAP_AT", "3"},
                {"ZEMEM_SIM_FAIL_CALL", "4"},
                {"ZEMEM_SIM_ALIGNMENT", "512"}},
               [] {
                 const Gpu gpu;
                 void* first = gpu.allocate(Kind::device, 4096, {.alignment = 4096});
                 EXPECT_EQ(address_of(first) % 1024, 512U);
                 void* second = nullptr;
                 EXPECT_EQ(gpu.try_allocate(Kind::device, 4096, &second),
                           ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
                 EXPECT_OK(gpu.try_allocate(Kind::device, 4096, &second));
                 EXPECT_TRUE(gpu.range(first).overlaps({address_of(second), 4096}));
                 EXPECT_EQ(zeMemFree(gpu.context, second), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
                 EXPECT_OK(zeMemFree(gpu.context, second));
                 EXPECT_EQ(gpu.range(first).size, 4096U);
               });
}

TEST(Simulator, FaultsOnFreedAndOnEvictedMemory) {
  on_simulator({{"ZEMEM_SIM_RESIDENCY", "yes"}}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    EXPECT_EQ(gpu.store(block, 0, 1), ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT_OK(zeContextMakeMemoryResident(gpu.context, gpu.device, block, 1));
    EXPECT_OK(gpu.store(block, 63, 1));
    EXPECT_OK(zeContextEvictMemory(gpu.context, gpu.device, block, 1));
    EXPECT_EQ(gpu.store(block, 63, 1), ZE_RESULT_ERROR_DEVICE_LOST);
    auto* list = gpu.new_list();
    EXPECT_OK(zeCommandListAppendMemoryFill(list, block, "a", 1, 1, nullptr, 0, nullptr));
    gpu.free(block);
    EXPECT_EQ(gpu.execute(list), ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT_EQ(gpu.counters().faults, 3U);
  });
}

TEST(Simulator, WrapsKernelOffsetsAt4GiBWithoutTheBuildFlag) {
  on_simulator({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 5 * GiB, {.device_next = &relaxed_node});
    EXPECT_OK(gpu.store(block, 4 * GiB, 1));
    const std::string flag = "-ze-opt-greater-than-4GB-buffer-required";
    auto* module = gpu.new_module(flag.c_str());
    auto* kernel = gpu.new_kernel("store", module);
    aim_store(kernel, block, 4 * GiB, 2);
    EXPECT_OK(zeCommandListAppendLaunchKernel(gpu.list(), kernel, &one_group, nullptr, 0, nullptr));
    EXPECT_EQ(gpu.read(block, 1), Data{1});
    EXPECT_EQ(gpu.read(offset(block, 4 * GiB), 1), Data{2});
    Data binary(100);
    std::size_t size = binary.size();
    EXPECT_OK(zeModuleGetNativeBinary(module, &size, binary.data()));
    EXPECT_EQ(std::string(binary.data(), binary.data() + size), flag);
  });
}

TEST(Simulator, ClonesChangesAndNestsRecordedLists) {
  SKIP_WITHOUT(newer::update_commands);
  on_simulator({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 2);
    auto* kernel = gpu.new_kernel("store");
    aim_store(kernel, block, 0, 7);
    std::array<ze_command_list_handle_t, 2> lists{gpu.new_list()};
    const newer::FlagsDesc id_desc{{newer::mutable_command_id_type}};
    const std::uint64_t second_byte = 1;
    newer::MutableArgumentDesc change{{newer::mutable_argument_type}, 0, 1, sizeof second_byte, &second_byte};
    EXPECT_OK(newer::next_command_id(lists[0], &id_desc, &change.command));
    EXPECT_OK(zeCommandListAppendLaunchKernel(lists[0], kernel, &one_group, nullptr, 0, nullptr));
    EXPECT_OK(newer::clone_list(lists[0], &lists[1]));
    const newer::FlagsDesc changes{{newer::mutable_commands_type, &change}};
    EXPECT_OK(newer::update_commands(lists[0], &changes));
    EXPECT_OK(newer::append_lists(gpu.list(), 2, lists.data(), nullptr, 0, nullptr));
    EXPECT_EQ(gpu.read(block, 2), (Data{7, 7}));
    EXPECT_OK(zeCommandListDestroy(lists[1]));
  });
}

TEST(Simulator, NamesABadSettingAndDoesNotStart) {
  for (const auto& setting : Environment{{"ZEMEM_SIM_TOTAL", "lots"},
                                         {"ZEMEM_SIM_DEVICES", "0"},
                                         {"ZEMEM_SIM_INTEGRATED", "2"},
                                         {"ZEMEM_SIM_TOTL", "1"}}) {
    const Outcome run = on_simulator({setting}, [] { EXPECT_EQ(zeInit(0), ZE_RESULT_ERROR_UNINITIALIZED); });
    EXPECT_TRUE(run.says("zemem simulator: ") && run.says(setting.first)) << run;
  }
}

}  // namespace
}  // namespace zemem::test
