// Several devices, drivers and contexts, and memory that the driver did not allocate.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

TEST(Devices, EachDeviceAndSubDeviceGetsItsOwnMemory) {
  const Environment two_by_two{{"ZEMEM_SIM_DEVICES", "2"},
                               {"ZEMEM_SIM_SUB_DEVICES", "2"},
                               {"CreateMultipleRootDevices", "2"},
                               {"CreateMultipleSubDevices", "2"}};
  for (const std::string model : {"host", "pvc"}) {
    EXPECT_SILENT(in_child({.model = model, .env = two_by_two}, [] {
      Gpu gpu;
      std::vector<ze_device_handle_t> all = gpu.devices;
      for (auto* root : gpu.devices) {
        gpu.device = root;
        for (auto* sub_device : gpu.sub_devices()) all.push_back(sub_device);
      }
      ASSERT_EQ(all.size(), 6U);
      for (auto* device : all) {
        for (const Kind kind : {Kind::device, Kind::shared}) {
          void* block = gpu.allocate(kind, 256, {.device = device});
          EXPECT_EQ(gpu.properties(block).device, device);
          gpu.free(block);
        }
      }
      EXPECT_EQ(gpu.stats().driver_allocations, 12U);
    }));
  }
}

TEST(Devices, OneOutsideTheContextIsRefusedAsTheDriverWould) {
  in_child({.env = {{"ZEMEM_SIM_DEVICES", "2"}}}, [] {
    Gpu gpu;
    const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t narrow = nullptr;
    ASSERT_OK(zeContextCreateEx(gpu.driver, &desc, 1, &gpu.devices[1], &narrow));
    void* block = nullptr;
    EXPECT_EQ(gpu.try_allocate(Kind::device, 256, &block, {.context = narrow}), ZE_RESULT_ERROR_DEVICE_LOST);
    block = gpu.allocate(Kind::device, 256, {.context = narrow, .device = gpu.devices[1]});
    EXPECT_TRUE(gpu.in_slab(block));
    EXPECT_OK(zeMemFree(narrow, block));
  });
}

TEST(Devices, SharedMemoryWithNoDeviceHasNoneAndIsNotSuballocatedOnADiscreteGpu) {
  for (const char* integrated : {"0", "1"}) {
    EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_INTEGRATED", integrated}}}, [&] {
      Gpu gpu;
      gpu.free(gpu.allocate(Kind::shared, 256));
      const std::array blocks{gpu.allocate(Kind::shared, 256, {.no_device = true}),
                              gpu.allocate(Kind::shared, 256, {.no_device = true})};
      EXPECT_TRUE(*integrated == '1' || gpu.facts(blocks[0]).id != gpu.facts(blocks[1]).id);
      for (void* block : blocks) {
        EXPECT_EQ(gpu.properties(block).type, ZE_MEMORY_TYPE_SHARED);
        EXPECT_EQ(gpu.properties(block).device, nullptr);
        gpu.free(block);
      }
    }));
  }
}

TEST(Drivers, TwoThatHandOutTheSameAddressesAreKeptApart) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    EXPECT_SILENT(in_child({.flags = {check}, .env = {{"ZEMEM_SIM_SAME_ADDRESSES", "1"}}, .drivers = 2}, [] {
      Gpu first(0);
      Gpu second(1);
      for (const Bytes size : {Bytes{256}, 1 * MiB}) {
        void* one = first.allocate(Kind::device, size - 1);
        void* other = second.allocate(Kind::device, size);
        ASSERT_EQ(one, other);
        first.fill(one, 1, size - 1);
        second.fill(other, 2, size);
        EXPECT_TRUE(first.read(one, size - 1) == Data(size - 1, 1));
        EXPECT_EQ(first.range(one).size, size - 1);
        EXPECT_EQ(second.properties(other).device, second.device);
        first.free(one);
        EXPECT_TRUE(second.read(other, size) == Data(size, 2));
        second.free(other);
      }
    }));
  }
}

TEST(Drivers, IntelsAndTheSimulatorEachGetTheirOwnCalls) {
  const std::string both = "libze_intel_gpu.so.1," + installed("lib/zemem/libzemem_simulator.so");
  EXPECT_SILENT(in_child({.model = "tgllp", .late_env = {{"ZE_ENABLE_ALT_DRIVERS", both}}}, [] {
    const std::array<Gpu, 2> gpus{Gpu(0), Gpu(1)};
    const std::array blocks{gpus[0].allocate(Kind::device, 256), gpus[1].allocate(Kind::device, 256)};
    for (std::size_t own = 0; own < 2; ++own) {
      const Gpu& gpu = gpus[own];
      EXPECT_EQ(gpu.properties(blocks[own]).device, gpu.device);
      EXPECT_EQ(gpu.properties(blocks[1 - own]).type, ZE_MEMORY_TYPE_UNKNOWN);
      // Only the simulator has this one, and both have the other.
      const bool is_simulator = std::string(gpu.device_properties().name) == "zemem simulator";
      EXPECT_EQ(gpu.extension(newer_extension::zeIntelMemMapDeviceMemToHost) != nullptr, is_simulator);
      EXPECT_NE(gpu.extension(newer_extension::zexMemGetIpcHandles), nullptr);
    }
    gpus[0].free(blocks[0]);
    gpus[1].free(blocks[1]);
  }));
}

TEST(Contexts, TheDefaultOneIsPooledThoughItWasNeverCreated) {
  SKIP_WITHOUT(newer::default_context);
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    auto* context = newer::default_context(gpu.driver);
    ASSERT_NE(context, nullptr);
    void* block = gpu.allocate(Kind::device, 256, {.context = context});
    EXPECT_TRUE(gpu.in_slab(block));
    EXPECT_OK(zeMemFree(context, block));
  }));
}

TEST(Contexts, AHandleThatRecursStartsAfresh) {
  const Outcome run = in_child({}, [] {
    Gpu old;
    auto* handle = old.context;
    void* survivor = old.allocate(Kind::device, 256);
    EXPECT_OK(old.free_ext(old.allocate(Kind::device, 256), blocking_free));
    old.destroy_context();
    const Gpu gpu;
    ASSERT_EQ(gpu.context, handle);
    void* block = gpu.allocate(Kind::device, 256);
    EXPECT_TRUE(gpu.in_slab(block));
    EXPECT_NE(gpu.facts(block).id, gpu.facts(survivor).id);
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"leak"});
}

TEST(Contexts, ABlockOutlivesItsContextAndItsSlabGoesWithIt) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    Gpu doomed;
    const std::array blocks{doomed.allocate(Kind::device, 256), doomed.allocate(Kind::device, 256),
                            doomed.allocate(Kind::shared, 256), doomed.allocate(Kind::device, 1 * MiB)};
    for (void* block : blocks) doomed.write(block, pattern(256, address_of(block)));
    doomed.destroy_context();
    for (void* block : blocks) {
      EXPECT_EQ(gpu.range(block).base, address_of(block));
      EXPECT_EQ(gpu.read(block, 256), pattern(256, address_of(block)));
      gpu.free(block);
    }
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  });
  EXPECT_NE(run.finding("leak").text, "");
  for (const Finding& finding : run.findings()) EXPECT_EQ(finding.severity, "warning") << finding;
}

TEST(Contexts, AFreeThroughAnotherOneWorksAndIsReported) {
  for (const std::string model : {"host", "tgllp"}) {
    for (const Bytes size : {Bytes{256}, 1 * MiB}) {
      const Outcome run = in_child({.model = model}, [&] {
        const Gpu owner;
        const Gpu other;
        void* block = owner.allocate(Kind::device, size);
        EXPECT_EQ(other.range(block).size, size);
        EXPECT_OK(MARKED("free", zeMemFree(other.context, block)));
        EXPECT_EQ(owner.range(block).size, 0U);
      });
      EXPECT_EQ(run.ids(), Words{"context-mismatch"});
      EXPECT_TRUE(run.finding("context-mismatch").has(run.place("free"))) << run;
    }
  }
}

TEST(ForeignMemory, AnImportedHostPointerStaysWhereItIsEvenInsideLiveMemory) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    EXPECT_SILENT(in_child({.flags = {check}}, [] {
      Gpu gpu;
      alignas(4096) static std::array<std::uint8_t, 8192> plain{};
      void* live = gpu.allocate(Kind::host, 1 * MiB);
      for (void* memory : {static_cast<void*>(plain.data()), offset(live, 8192)}) {
        const newer::ExternalMemoryMapDesc map{{newer::external_memory_map_type}, memory, 4096};
        for (const Extras& extras :
             {Extras{.host_flags = newer::use_host_pointer_flag}, Extras{.host_next = &map}}) {
          std::memset(memory, 0, 8192);
          void* imported = memory;
          ASSERT_OK(gpu.try_allocate(Kind::host, 4096, &imported, extras));
          EXPECT_EQ(imported, memory);
          gpu.fill(imported, 7, 4096);
          gpu.free(imported);
          EXPECT_EQ(gpu.read(offset(memory, 4095), 2), (Data{7, 0}));
        }
      }
      gpu.fill(live, 1, 1 * MiB);
      gpu.free(live);
    }));
  }
}

TEST(ForeignMemory, ReservedVirtualMemoryWorksAlsoWhereABlockOnceWas) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    constexpr Bytes half = 2 * MiB;
    void* former = gpu.allocate(Kind::device, 100'000);
    gpu.free(former);
    gpu.trim();
    void* range = nullptr;
    ASSERT_OK(zeVirtualMemReserve(gpu.context, nullptr, 2 * half, &range));
    EXPECT_EQ(range, former);
    ze_physical_mem_desc_t desc{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, 0, half};
    ze_physical_mem_handle_t physical = nullptr;
    ASSERT_OK(zePhysicalMemCreate(gpu.context, gpu.device, &desc, &physical));
    for (void* start : {range, offset(range, half)}) {
      ASSERT_OK(zeVirtualMemMap(gpu.context, start, half, physical, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
    }
    gpu.fill(range, 5, half);
    EXPECT_TRUE(gpu.read(range, 2 * half) == Data(2 * half, 5));
    EXPECT_EQ(gpu.properties(range).type, ZE_MEMORY_TYPE_DEVICE);
    EXPECT_OK(zeVirtualMemUnmap(gpu.context, range, 2 * half));
    EXPECT_OK(zePhysicalMemDestroy(gpu.context, physical));
    EXPECT_OK(zeVirtualMemFree(gpu.context, range, 2 * half));
  }));
}

}  // namespace
}  // namespace zemem::test
