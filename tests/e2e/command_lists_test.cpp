// Full mode knows which blocks a recorded list names.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Options tracking_lists{.flags = {"--check=full"}};

ze_image_handle_t new_image_of_64_bytes(const Gpu& gpu) {
  const ze_image_desc_t desc{.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                             .type = ZE_IMAGE_TYPE_2D,
                             .format = {ZE_IMAGE_FORMAT_LAYOUT_32},
                             .width = 4,
                             .height = 4,
                             .depth = 1};
  ze_image_handle_t image = nullptr;
  REQUIRE_ZE(zeImageCreate(gpu.context, gpu.device, &desc, &image));
  return image;
}

// Each of them names the first 64 bytes of the block.
ze_result_t record(const std::string& command, ze_command_list_handle_t list, void* block,
                   ze_image_handle_t image) {
  static std::array<char, 64> ordinary;
  const ze_copy_region_t rows{0, 0, 0, 16, 4, 1};
  if (command == "copy") return append_copy(list, block, ordinary.data(), 64);
  if (command == "fill") return append_fill(list, block, 64);
  if (command == "region") {
    return zeCommandListAppendMemoryCopyRegion(list, block, &rows, 16, 0, ordinary.data(), &rows, 16, 0,
                                               nullptr, 0, nullptr);
  }
  if (command == "to_image")
    return zeCommandListAppendImageCopyFromMemory(list, image, block, nullptr, nullptr, 0, nullptr);
  return zeCommandListAppendImageCopyToMemory(list, block, image, nullptr, nullptr, 0, nullptr);
}

using RecordedCommand = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(A, RecordedCommand,
                         testing::Values("copy", "fill", "region", "to_image", "from_image"), word_as_name);

TEST_P(RecordedCommand, IsCheckedWhenRecordedAndWhenRunUntilTheListIsReset) {
  const Outcome run = in_child(tracking_lists, [] {
    Gpu gpu;
    auto* image = new_image_of_64_bytes(gpu);
    auto* list = gpu.new_list();
    void* block = gpu.allocate(Kind::device, 64);
    record(GetParam(), gpu.new_list(), offset(block, 1), image);
    EXPECT_OK(MARKED("recording", record(GetParam(), list, block, image)));
    gpu.free(block);
    // The block's memory may be long gone.
    gpu.trim();
    EXPECT_EQ(gpu.execute(list), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_OK(zeCommandListReset(list));
    EXPECT_OK(gpu.execute(list));
    EXPECT_EQ(gpu.counters().faults, 0U);
    EXPECT_OK(zeImageDestroy(image));
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "use-after-free"})) << run;
  EXPECT_STACK(run, "use-after-free", "recorded at", "recording");
}

TEST(CommandLists, ADestroyedOneLeavesNoHistoryToItsHandlesNextOwner) {
  EXPECT_SILENT(in_child(tracking_lists, [] {
    Gpu gpu;
    for (int round = 0; round < 4; ++round) {
      const ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
      ze_command_list_handle_t list = nullptr;
      ASSERT_OK(zeCommandListCreate(gpu.context, gpu.device, &desc, &list));
      void* block = gpu.allocate(Kind::device, 64);
      EXPECT_OK(append_fill(list, block, 64));
      EXPECT_OK(gpu.execute(list));
      gpu.free(block);
      EXPECT_OK(zeCommandListDestroy(list));
    }
  }));
}

TEST(CommandLists, AClonedOrNestedOneIsCheckedToo) {
  SKIP_WITHOUT(newer::append_lists);
  const Outcome run = in_child(tracking_lists, [] {
    Gpu gpu;
    auto* list = gpu.new_list();
    void* block = gpu.allocate(Kind::device, 64);
    EXPECT_OK(append_fill(list, block, 64));
    EXPECT_OK(zeCommandListClose(list));
    ze_command_list_handle_t clone = nullptr;
    ASSERT_OK(newer::clone_list(list, &clone));
    gpu.free(block);
    EXPECT_EQ(newer::append_lists(gpu.list(), 1, &clone, nullptr, 0, nullptr),
              ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_OK(zeCommandListDestroy(clone));
  });
  EXPECT_EQ(run.ids(), Words{"use-after-free"}) << run;
}

ze_kernel_handle_t idle_kernel_with(Gpu& gpu, void* argument) {
  auto* kernel = gpu.new_kernel("noop");
  REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 0, sizeof argument, &argument));
  return kernel;
}

ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel) {
  return zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr);
}

TEST(KernelArguments, AFreedOneOnlyGetsAWarningAndTheKernelRuns) {
  for (const bool is_recorded_first : {true, false}) {
    const Outcome run = in_child({.flags = {"--check=full", "--error-exitcode=9"}}, [&] {
      Gpu gpu;
      void* block = gpu.allocate(Kind::device, 64);
      auto* kernel = idle_kernel_with(gpu, offset(block, 8));
      auto* list = gpu.new_list();
      if (is_recorded_first) REQUIRE_ZE(launch(list, kernel));
      MARKED("free", gpu.free(block));
      EXPECT_OK(is_recorded_first ? gpu.execute(list) : launch(gpu.list(), kernel));
    });
    EXPECT_EQ(run.ids(), Words{"stale-argument"}) << run;
    EXPECT_EQ(run.finding("stale-argument").severity, "warning");
    EXPECT_STACK(run, "stale-argument", "freed at", "free");
  }
}

TEST(KernelArguments, OneThatWasSetAgainIsNotStale) {
  EXPECT_SILENT(in_child(tracking_lists, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    auto* kernel = idle_kernel_with(gpu, block);
    EXPECT_OK(launch(gpu.list(), kernel));
    gpu.free(block);
    EXPECT_OK(zeKernelSetArgumentValue(kernel, 0, sizeof block, nullptr));
    EXPECT_OK(launch(gpu.list(), kernel));
  }));
}

TEST(KernelArguments, OneThatWasChangedInTheListIsNotStale) {
  SKIP_WITHOUT(newer::update_commands);
  EXPECT_SILENT(in_child(tracking_lists, [] {
    Gpu gpu;
    const newer::FlagsDesc is_mutable{{newer::mutable_list_type}};
    const newer::FlagsDesc any_change{{newer::mutable_command_id_type}};
    auto* list = gpu.new_list(&is_mutable);
    std::uint64_t command = 0;
    ASSERT_OK(newer::next_command_id(list, &any_change, &command));
    void* block = gpu.allocate(Kind::device, 64);
    EXPECT_OK(launch(list, idle_kernel_with(gpu, block)));
    gpu.free(block);
    const void* none = nullptr;
    const newer::MutableArgumentDesc argument{{newer::mutable_argument_type}, command, 0, sizeof none, &none};
    const newer::FlagsDesc changes{{newer::mutable_commands_type, &argument}};
    EXPECT_OK(newer::update_commands(list, &changes));
    EXPECT_OK(gpu.execute(list));
  }));
}

TEST(KernelArguments, ThoseGivenWithTheLaunchAreChecked) {
  SKIP_WITHOUT(newer::launch_with_arguments);
  const Outcome run = in_child(tracking_lists, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    gpu.free(block);
    std::uint64_t number = 0;
    std::array<void*, 4> values{&number, &block, &number, &number};
    EXPECT_OK(newer::launch_with_arguments(gpu.list(), gpu.new_kernel("noop"), one_group, {1, 1, 1},
                                           values.data(), nullptr, nullptr, 0, nullptr));
  });
  EXPECT_EQ(run.ids(), Words{"stale-argument"}) << run;
}

}  // namespace
}  // namespace zemem::test
