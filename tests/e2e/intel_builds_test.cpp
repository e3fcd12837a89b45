// What particular builds of Intel's driver do with a pointer into the middle of an allocation, or with a wait
// on an immediate list. ZEMEM_SIM_INTEL_BUILD has the simulator do the same.
#include "e2e/blocking_free.hpp"

namespace zemem::test {
namespace {

using List = ze_command_list_handle_t;

Options on_build(const std::string& build, const std::string& check = "basic") {
  return {.flags = {"--check=" + check, "--guard=off"}, .env = {{"ZEMEM_SIM_INTEL_BUILD", build}}};
}

// Blocks that fill the start of a slab, so that a write to the slab's base changes one of them.
class Neighbours {
 public:
  Neighbours(Gpu& gpu, Kind kind) : gpu_(gpu) {
    for (void*& block : blocks_) gpu.write(block = gpu.allocate(kind, size), Data(size, 0));
    std::sort(blocks_.begin(), blocks_.end());
  }
  Neighbours(const Neighbours&) = delete;
  ~Neighbours() {
    for (void* block : blocks_) {
      EXPECT_TRUE(block == last() || gpu_.read(block, size) == Data(size, 0)) << "a neighbour was written";
      EXPECT_OK(zeMemFree(gpu_.context, block));
    }
  }
  void* last() const { return blocks_.back(); }

  static constexpr Bytes size = 256;

 private:
  Gpu& gpu_;
  std::array<void*, 128> blocks_{};
};

List copy_only_list(const Gpu& gpu) {
  const ze_command_queue_desc_t desc{
      .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = 1, .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  List list = nullptr;
  REQUIRE_ZE(zeCommandListCreateImmediate(gpu.context, gpu.device, &desc, &list));
  return list;
}

// 22.43, 25.48 and 26.31.
using AnyBuild = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Intel, AnyBuild, testing::Values("24595", "36300", "39395"), word_as_name);

TEST_P(AnyBuild, KernelTimestampsLandInTheirOwnBlock) {
  for (const char* check : {"basic", "full"}) {
    EXPECT_SILENT(in_child(on_build(GetParam(), check), [] {
      Gpu gpu;
      std::array events{gpu.new_event(), gpu.new_event()};
      auto* kernel = gpu.new_kernel("store");
      void* target = gpu.allocate(Kind::device, 1);
      aim_store(kernel, target, 0, 1);
      std::array<ze_kernel_timestamp_result_t, 2> expected{};
      for (std::size_t index = 0; index < events.size(); ++index) {
        EXPECT_OK(
            zeCommandListAppendLaunchKernel(gpu.list(), kernel, &one_group, events.at(index), 0, nullptr));
        EXPECT_OK(zeEventQueryKernelTimestamp(events.at(index), &expected.at(index)));
      }
      constexpr Bytes size = sizeof expected[0];
      const auto holds = [&](void* block, Bytes at, std::size_t index) {
        return std::memcmp(gpu.read(offset(block, at), size).data(), &expected.at(index), size) == 0;
      };
      const Neighbours results(gpu, Kind::device);
      EXPECT_OK(zeCommandListAppendQueryKernelTimestamps(gpu.list(), 2, events.data(), results.last(),
                                                         nullptr, nullptr, 0, nullptr));
      EXPECT_TRUE(holds(results.last(), 0, 0) && holds(results.last(), size, 1));

      const Neighbours pooled_offsets(gpu, Kind::host);
      auto* offsets = static_cast<std::size_t*>(pooled_offsets.last());
      offsets[0] = 192;
      offsets[1] = 128;
      auto* recorded = gpu.new_list();
      EXPECT_OK(zeCommandListAppendQueryKernelTimestamps(recorded, 2, events.data(), results.last(), offsets,
                                                         nullptr, 0, nullptr));
      EXPECT_OK(gpu.execute(recorded));
      EXPECT_TRUE(holds(results.last(), 192, 0) && holds(results.last(), 128, 1));
      EXPECT_EQ(gpu.read(offset(results.last(), 160), size), Data(size, 0));
      gpu.free(target);
    }));
  }
}

TEST(Staging, TakesNoMemoryOfTheDevice) {
  Options options = on_build("24595");
  options.flags.emplace_back("--budget=2MiB");
  EXPECT_SILENT(in_child(options, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    auto* event = gpu.new_event();
    for (int lists = 0; lists < 50; ++lists) {
      ASSERT_OK(zeCommandListAppendQueryKernelTimestamps(gpu.new_list(), 1, &event, block, nullptr, nullptr,
                                                         0, nullptr));
    }
    gpu.free(block);
  }));
}

// The list and its clone take turns, command by command, so one is always ahead of the other.
TEST(Staging, IsNotMixedUpByAListAndItsClone) {
  SKIP_WITHOUT(newer::clone_list);
  EXPECT_SILENT(in_child(on_build("24595"), [] {
    Gpu gpu;
    std::array events{gpu.new_event(), gpu.new_event()};
    std::array<ze_kernel_timestamp_result_t, 2> expected{};
    const Neighbours results(gpu, Kind::host);
    auto* landed = static_cast<ze_kernel_timestamp_result_t*>(results.last());
    const ze_command_list_desc_t desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                      .flags = newer::cloneable_list_flag};
    std::array<List, 2> lists{};
    ASSERT_OK(zeCommandListCreate(gpu.context, gpu.device, &desc, lists.data()));
    for (std::size_t index = 0; index < events.size(); ++index) {
      EXPECT_OK(zeCommandListAppendLaunchKernel(gpu.list(), gpu.new_kernel("noop"), &one_group,
                                                events.at(index), 0, nullptr));
      EXPECT_OK(zeEventQueryKernelTimestamp(events.at(index), &expected.at(index)));
      EXPECT_OK(zeCommandListAppendQueryKernelTimestamps(lists[0], 1, &events.at(index), landed + index,
                                                         nullptr, nullptr, 0, nullptr));
    }
    EXPECT_OK(zeCommandListClose(lists[0]));
    ASSERT_OK(newer::clone_list(lists[0], &lists[1]));
    for (std::size_t head_start = 0; head_start < 12; ++head_start) {
      auto* gate = gpu.new_event();
      for (List list : lists) {
        std::array run{gpu.new_list(), list};
        EXPECT_OK(zeCommandListAppendWaitOnEvents(run[0], 1, &gate));
        for (std::size_t delay = 0; list == lists[1] && delay < head_start; ++delay)
          EXPECT_OK(zeCommandListAppendBarrier(run[0], nullptr, 0, nullptr));
        EXPECT_OK(zeCommandListClose(run[0]));
        EXPECT_OK(zeCommandQueueExecuteCommandLists(gpu.new_queue(), 2, run.data(), nullptr));
      }
      EXPECT_OK(zeEventHostSignal(gate));
      while (gpu.counters().commands_in_flight != 0) std::this_thread::yield();
      EXPECT_EQ(std::memcmp(landed, expected.data(), sizeof expected), 0) << head_start;
    }
    for (List list : lists) EXPECT_OK(zeCommandListDestroy(list));
  }));
}

TEST(MutableArgument, IsNeverAPooledBlockOfAnotherDevice) {
  SKIP_WITHOUT(newer::update_commands);
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_DEVICES", "2"}}}, [] {
    Gpu gpu;
    const Extras on_peer{.device = gpu.devices[1]};
    void* early = gpu.allocate(Kind::device, 256, on_peer);
    const newer::FlagsDesc is_mutable{{newer::mutable_list_type}};
    const newer::FlagsDesc any_change{{newer::mutable_command_id_type}};
    List list = gpu.new_list(&is_mutable);
    std::uint64_t command = 0;
    ASSERT_OK(newer::next_command_id(list, &any_change, &command));
    EXPECT_OK(zeCommandListAppendLaunchKernel(list, gpu.new_kernel("noop"), &one_group, nullptr, 0, nullptr));
    const auto change_to = [&](void* block) {
      const newer::MutableArgumentDesc argument{
          {newer::mutable_argument_type}, command, 0, sizeof block, &block};
      const newer::FlagsDesc changes{{newer::mutable_commands_type, &argument}};
      return newer::update_commands(list, &changes);
    };
    void* late = gpu.allocate(Kind::device, 256, on_peer);
    EXPECT_FALSE(gpu.in_slab(late));
    EXPECT_OK(change_to(late));
    EXPECT_EQ(change_to(early), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    gpu.free(early);
    gpu.free(late);
  });
  EXPECT_EQ(run.ids(), Words{"pooled-export"}) << run;
}

TEST_P(AnyBuild, TheCountOfSeveralLaunchesComesFromItsOwnBlock) {
  EXPECT_SILENT(in_child(on_build(GetParam()), [] {
    Gpu gpu;
    const Neighbours count(gpu, Kind::host);
    auto* numbers = static_cast<std::uint32_t*>(count.last());
    std::fill_n(numbers, 4, 1);
    void* target = gpu.allocate(Kind::host, 1);
    gpu.fill(target, 0, 1);
    auto* kernel = gpu.new_kernel("store");
    aim_store(kernel, target, 0, 7);
    EXPECT_OK(zeCommandListAppendLaunchMultipleKernelsIndirect(
        gpu.list(), 1, &kernel, numbers, reinterpret_cast<ze_group_count_t*>(numbers + 1), nullptr, 0,
        nullptr));
    EXPECT_EQ(gpu.read(target, 1), Data{7});
    gpu.free(target);
  }));
}

TEST_P(AnyBuild, RegionAndImageCopiesOnACopyEngineUseTheirOwnBlocks) {
  EXPECT_SILENT(in_child(on_build(GetParam()), [] {
    Gpu gpu;
    List list = copy_only_list(gpu);
    const Neighbours from(gpu, Kind::host);
    const Neighbours to(gpu, Kind::device);
    const Data data = pattern(Neighbours::size, 1);
    gpu.write(from.last(), data);
    const ze_copy_region_t box{.width = 8, .height = 2, .depth = 1};
    EXPECT_OK(zeCommandListAppendMemoryCopyRegion(list, to.last(), &box, 16, 0, from.last(), &box, 8, 0,
                                                  nullptr, 0, nullptr));
    Data expected(24, 0);
    std::copy_n(data.begin(), 8, expected.begin());
    std::copy_n(data.begin() + 8, 8, expected.begin() + 16);
    EXPECT_EQ(gpu.read(to.last(), 24), expected);

    const ze_image_desc_t desc{.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                               .type = ZE_IMAGE_TYPE_2D,
                               .format = {ZE_IMAGE_FORMAT_LAYOUT_8},
                               .width = 16,
                               .height = 16,
                               .depth = 1};
    ze_image_handle_t image = nullptr;
    ASSERT_OK(zeImageCreate(gpu.context, gpu.device, &desc, &image));
    EXPECT_OK(zeCommandListAppendImageCopyFromMemory(list, image, from.last(), nullptr, nullptr, 0, nullptr));
    EXPECT_OK(zeCommandListAppendImageCopyToMemory(list, to.last(), image, nullptr, nullptr, 0, nullptr));
    EXPECT_EQ(gpu.read(to.last(), data.size()), data);
    EXPECT_OK(zeImageDestroy(image));
    EXPECT_OK(zeCommandListDestroy(list));
  }));
}

TEST_P(AnyBuild, AnImageOverAPooledBlockShowsThatBlockOrIsRefused) {
  const bool is_right = GetParam() == "39395";
  const Outcome run = in_child(on_build(GetParam()), [&] {
    Gpu gpu;
    const auto pixels_over = [&](void* block) {
      const newer::PitchedImageDesc pitched{{newer::pitched_image_type}, block};
      const ze_image_desc_t desc{ZE_STRUCTURE_TYPE_IMAGE_DESC, &pitched, 0,  ZE_IMAGE_TYPE_2D,
                                 {ZE_IMAGE_FORMAT_LAYOUT_8},   16,       16, 1};
      ze_image_handle_t image = nullptr;
      gpu.write(block, pattern(256, 1));
      Data pixels;
      if (zeImageCreate(gpu.context, gpu.device, &desc, &image) != ZE_RESULT_SUCCESS) return pixels;
      pixels.resize(256);
      EXPECT_OK(zeCommandListAppendImageCopyToMemory(gpu.list(), pixels.data(), image, nullptr, nullptr, 0,
                                                     nullptr));
      EXPECT_OK(zeImageDestroy(image));
      return pixels;
    };
    const Neighbours pooled(gpu, Kind::device);
    EXPECT_EQ(pixels_over(pooled.last()), is_right ? pattern(256, 1) : Data{});
    void* later = gpu.allocate(Kind::device, 256);
    EXPECT_EQ(pixels_over(later), pattern(256, 1));
    gpu.free(later);
  });
  EXPECT_EQ(run.ids(), is_right ? Words{} : Words{"pooled-export"}) << run;
}

TEST(IntelsDriver, TakesTheStagedFormOfAQueryOfTimestamps) {
  EXPECT_SILENT(in_child({.model = "tgllp"}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::host, 256);
    auto* event = gpu.new_event();
    auto* list = gpu.new_list();
    const std::uint64_t before = gpu.stats().driver_allocations;
    EXPECT_OK(zeCommandListAppendQueryKernelTimestamps(list, 1, &event, block, nullptr, nullptr, 0, nullptr));
    EXPECT_EQ(gpu.stats().driver_allocations, before + 1);
    EXPECT_OK(gpu.execute(list));
    gpu.free(block);
  }));
}

// Suite label: threads
TEST(BlockingFree, NeverWaitsForAListWhileAnotherThreadAppendsToIt) {
  SKIP_WITHOUT(newer::list_synchronize);
  EXPECT_SILENT(in_child(on_build("39395"), [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    void* other = gpu.allocate(Kind::device, 256);
    auto* list = gpu.new_immediate_list();
    auto* gate = gpu.new_event();
    EXPECT_OK(zeCommandListAppendMemoryFill(list, block, "\1", 1, 256, nullptr, 1, &gate));
    std::jthread appender([&] {
      for (int round = 0; round < 5; ++round) {
        while (gpu.counters().waiting_threads == 0) std::this_thread::yield();
        EXPECT_OK(append_fill(list, other, 256));
      }
      EXPECT_OK(zeEventHostSignal(gate));
    });
    EXPECT_OK(gpu.free_ext(block, blocking_free));
    appender.join();
    EXPECT_EQ(gpu.counters().faults, 0U);
    EXPECT_OK(gpu.free_ext(other, blocking_free));
  }));
}

TEST(BlockingFree, WorksWhileAListCapturesAGraph) {
  SKIP_WITHOUT(newer::default_context);
  EXPECT_SILENT(in_child(on_build("39395"), [] {
    Gpu gpu;
    auto* list = gpu.new_immediate_list();
    void* unused = gpu.allocate(Kind::device, 256);
    void* block = gpu.allocate(Kind::device, 256);
    auto* begin_capture = gpu.extension(newer_extension::zeCommandListBeginGraphCaptureExp);
    EXPECT_OK(begin_capture(gpu.new_immediate_list(), nullptr));
    EXPECT_OK(gpu.free_ext(unused, blocking_free));

    auto* gate = gpu.new_event();
    EXPECT_OK(zeCommandListAppendMemoryFill(list, block, "\1", 1, 256, nullptr, 1, &gate));
    EXPECT_OK(begin_capture(list, nullptr));
    expect_blocking_free_to_wait(gpu, block, gate);
  }));
}

}  // namespace
}  // namespace zemem::test
