// Modules and kernels in plain Level Zero, on both engines. The kernels are in opencl/.
#include <numeric>

#include "kernels/module.hpp"

namespace zemem::test {
namespace {

using Ints = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;

void check_arguments(Gpu& gpu, ze_module_handle_t module) {
  struct Mixed {
    char letter;
    alignas(16) std::array<float, 4> vector;
    std::array<short, 3> numbers;
    std::int32_t* target;
  };
  struct __attribute__((packed)) Packed {
    char letter;
    std::int64_t number;
  };
  const OnDevice out(gpu, Longs(10, -1));
  const OnDevice table(gpu, Ints{5, 6, 7000});
  auto* kernel =
      with_arguments(gpu.new_kernel("arguments", module), out.pointer, table.pointer, table.pointer, char{-3},
                     std::uint16_t{60000}, std::int64_t{1} << 40, 2.5, std::array{1, 2, 3, 0},
                     Mixed{1, {0, 0, 20}, {0, 0, 300}, table.pointer + 2}, Packed{0, -9}, 1);
  EXPECT_OK(zeKernelSetArgumentValue(kernel, 2, sizeof(void*), nullptr));
  EXPECT_OK(zeKernelSetArgumentValue(kernel, 10, sizeof(int), nullptr));
  EXPECT_EQ(zeKernelSetArgumentValue(kernel, 11, 1, "a"), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  EXPECT_EQ(zeKernelSetArgumentValue(kernel, 9, 10, "0123456789"),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
  launch(gpu, kernel);
  EXPECT_EQ(out.read(), (Longs{6, 1, -3, 60000, std::int64_t{1} << 40, 10, 3, 7321, -9, 0}));
}

void check_local_memory(Gpu& gpu, ze_module_handle_t module) {
  Ints start(16);
  std::iota(start.begin(), start.end(), 0);
  const OnDevice numbers(gpu, start);
  auto* kernel = with_arguments(gpu.new_kernel("reverse", module), numbers.pointer);
  ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  EXPECT_OK(zeKernelGetProperties(kernel, &properties));
  EXPECT_EQ(properties.numKernelArgs, 2U);
  EXPECT_EQ(properties.requiredGroupSizeX, 8U);
  EXPECT_EQ(zeKernelSetGroupSize(kernel, 4, 1, 1), ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
  EXPECT_OK(zeKernelSetGroupSize(kernel, 8, 1, 1));
  EXPECT_OK(zeKernelSetArgumentValue(kernel, 1, 1 * MiB, nullptr));
  EXPECT_EQ(zeCommandListAppendLaunchKernel(gpu.list(), kernel, &one_group, nullptr, 0, nullptr),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  EXPECT_OK(zeKernelSetArgumentValue(kernel, 1, 8 * sizeof(int), nullptr));
  launch(gpu, kernel, {2, 1, 1});
  EXPECT_EQ(numbers.read(), (Ints{7, 16, 25, 34, 43, 52, 61, 70, 95, 104, 113, 122, 131, 140, 149, 158}));
}

void check_geometry(Gpu& gpu, ze_module_handle_t module) {
  const OnDevice out(gpu, Ints(7));
  auto* kernel = with_arguments(gpu.new_kernel("geometry", module), out.pointer);
  std::uint32_t x = 0, y = 0, z = 0;
  EXPECT_OK(zeKernelSuggestGroupSize(kernel, 3000, 49, 5, &x, &y, &z));
  EXPECT_EQ(3000 % x + 49 % y + 5 % z, 0U);
  EXPECT_GT(x, 1U);
  EXPECT_OK(zeKernelSetGroupSize(kernel, x, y, z));
  EXPECT_EQ(zeKernelSetGroupSize(kernel, 1024, 2, 1), ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
  EXPECT_OK(zeKernelSetGroupSize(kernel, 4, 3, 2));
  EXPECT_OK(zeKernelSetGlobalOffsetExp(kernel, 100, 200, 300));
  launch(gpu, kernel, {5, 0, 1});
  launch(gpu, kernel, {5, 2, 1});
  EXPECT_EQ(out.read(), (Ints{240, 119, 205, 301, 4, 3, 2}));
}

// The counts are written by an earlier command of the same list, so they are not known at the append.
void check_indirect_launches(Gpu& gpu, ze_module_handle_t module) {
  const OnDevice out(gpu, Ints(7));
  const OnDevice counts(gpu, std::vector<std::uint32_t>(10));
  const std::array<std::uint32_t, 10> wanted{3, 1, 1, 2, 5, 1, 100, 1, 1, 2};
  auto* kernel = with_arguments(gpu.new_kernel("geometry", module), out.pointer);
  std::array kernels{kernel, kernel, kernel};
  const auto* groups = reinterpret_cast<const ze_group_count_t*>(counts.pointer);
  auto* list = gpu.new_list();
  EXPECT_OK(append_copy(list, counts.pointer, wanted.data(), sizeof wanted));
  EXPECT_OK(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
  EXPECT_OK(zeCommandListAppendLaunchKernelIndirect(list, kernel, groups + 2, nullptr, 0, nullptr));
  EXPECT_OK(zeCommandListAppendLaunchMultipleKernelsIndirect(list, 3, kernels.data(), counts.pointer + 9,
                                                             groups, nullptr, 0, nullptr));
  EXPECT_OK(gpu.execute(list));
  EXPECT_EQ(out.read()[0], 100 + 3 + 10);
}

void check_pointers_in_memory(Gpu& gpu, ze_module_handle_t module) {
  struct Link {
    void* next;
    std::int32_t value;
  };
  std::vector<void*> links{nullptr};
  for (int value = 1; value <= 3000; ++value) {
    const Link link{links.back(), value};
    links.push_back(gpu.allocate(all_kinds.begin()[value % 3], sizeof link + value % 50));
    gpu.copy(links.back(), &link, sizeof link);
  }
  const OnDevice sum(gpu, Longs(1));
  auto* kernel = with_arguments(gpu.new_kernel("follow", module), links.back(), sum.pointer);
  EXPECT_OK(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
  launch(gpu, kernel);
  EXPECT_EQ(sum.read(), Longs{3000 * 3001 / 2});
  for (; links.size() > 1; links.pop_back()) gpu.free(links.back());
}

void check_globals(Gpu& gpu, ze_module_handle_t module) {
  std::size_t size = 0;
  void* counters = nullptr;
  void* total = nullptr;
  EXPECT_EQ(zeModuleGetGlobalPointer(module, "nothing", &size, &total), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  ASSERT_OK(zeModuleGetGlobalPointer(module, "total", nullptr, &total));
  ASSERT_OK(zeModuleGetGlobalPointer(module, "counters", &size, &counters));
  EXPECT_EQ(size, 12U);
  gpu.fill(total, 1, 2);
  auto* kernel = gpu.new_kernel("count", module);
  launch(gpu, kernel);
  launch(gpu, kernel);
  EXPECT_EQ(gpu.read(counters, 12), (Data{10, 0, 0, 0, 20, 0, 0, 0, 32, 0, 0, 0}));
  EXPECT_EQ(gpu.read(total, 3), (Data{1 + 31 + 32, 1, 0}));
}

// The kernel cannot end before the host lets it, so all that the host sees until then is certain.
void check_work_in_flight(Gpu& gpu, ze_module_handle_t module) {
  auto* flag = new (gpu.allocate(Kind::host, sizeof(int))) std::atomic<int>(0);
  const OnDevice out(gpu, Ints(1));
  const OnDevice times(gpu, std::vector<ze_kernel_timestamp_result_t>(2));
  auto* kernel = with_arguments(gpu.new_kernel("await_host", module), flag, out.pointer);
  auto* list = gpu.new_immediate_list();
  auto* ended = gpu.new_event();
  auto* copied = gpu.new_event();
  std::int32_t result = 0;
  const std::size_t second = sizeof(ze_kernel_timestamp_result_t);
  std::uint64_t on_host = 0, before = 0, during = 0;
  EXPECT_OK(zeDeviceGetGlobalTimestamps(gpu.device, &on_host, &before));
  EXPECT_OK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, ended, 0, nullptr));
  EXPECT_OK(
      zeCommandListAppendQueryKernelTimestamps(list, 1, &ended, times.pointer, &second, nullptr, 0, nullptr));
  EXPECT_OK(zeCommandListAppendMemoryCopy(list, &result, out.pointer, sizeof result, copied, 0, nullptr));
  while (*flag != 1) EXPECT_EQ(zeEventHostSynchronize(ended, 1'000'000), ZE_RESULT_NOT_READY);

  ze_kernel_timestamp_result_t span{};
  EXPECT_EQ(zeEventQueryKernelTimestamp(ended, &span), ZE_RESULT_NOT_READY);
  EXPECT_EQ(zeEventQueryStatus(copied), ZE_RESULT_NOT_READY);
  EXPECT_EQ(out.read(), Ints{0});  // another list is not held up
  EXPECT_OK(zeDeviceGetGlobalTimestamps(gpu.device, &on_host, &during));
  *flag = 2;
  EXPECT_OK(zeEventHostSynchronize(copied, UINT64_MAX));
  EXPECT_EQ(result, 7);
  EXPECT_OK(zeEventQueryKernelTimestamp(ended, &span));
  EXPECT_TRUE(
      std::ranges::is_sorted(std::array{before, span.global.kernelStart, during, span.global.kernelEnd}));
  EXPECT_EQ(times.read()[1].context.kernelEnd, span.global.kernelEnd);
  gpu.free(flag);
}

void check_everything(Engine engine) {
  Gpu gpu;
  auto* module = gpu.new_module("-ze-opt-large-register-file", spirv_of("features"));
  for (auto* check : {check_arguments, check_local_memory, check_geometry, check_indirect_launches,
                      check_pointers_in_memory, check_globals, check_work_in_flight}) {
    check(gpu, module);
  }
  // A GPU gives some number for a division by zero, where the CPU would raise SIGFPE. PoCL prevents that
  // only with a signal handler of its own.
  const OnDevice numbers(gpu, Ints{1, engine == Engine::intel ? 0 : 1});
  launch(gpu, with_arguments(gpu.new_kernel("divide", module), numbers.pointer));
  launch(gpu, with_arguments(gpu.new_kernel("greet", module), 42));
  EXPECT_OK(gpu.store(numbers.pointer, 4, 9));
  EXPECT_EQ(numbers.read()[1], 9);
  EXPECT_EQ(gpu.counters().faults, 0U);
}

Longs constants_of(Gpu& gpu, const Built& built) {
  EXPECT_OK(built.result) << built.log;
  const OnDevice out(gpu, Longs(4));
  launch(gpu, with_arguments(gpu.new_kernel("constants", built.module), out.pointer));
  return out.read();
}

using LevelZeroKernels = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, LevelZeroKernels, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(LevelZeroKernels, ComputeTheSameWithNoLayerAndInBothModes) {
  NEEDS(GetParam());
  for (const Options& options : {Options{.layer = false}, Options{}, Options{.flags = {"--check=full"}}}) {
    const Outcome run = in_child(on(GetParam(), options), [] { check_everything(GetParam()); });
    EXPECT_EQ(run.out, "hello 42 from a kernel\n");
    // That is the launch with too much local memory.
    EXPECT_EQ(run.ids(), options.layer ? Words{"out-of-memory"} : Words{}) << run;
  }
}

TEST_P(LevelZeroKernels, TakeSpecializationConstantsAndKeepThemInANativeBinary) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    Gpu gpu;
    const std::int8_t narrow = -5;
    const std::int64_t wide = std::int64_t{7} << 32;
    const bool yes = true;
    std::array<std::uint32_t, 3> ids{1, 3, 4};
    std::array<const void*, 3> values{&narrow, &wide, &yes};
    const ze_module_constants_t constants{3, ids.data(), values.data()};
    const Built built = try_build(gpu, spirv_of("features"), {.constants = &constants});
    EXPECT_EQ(constants_of(gpu, built), (Longs{-5, 2, wide, 1}));

    std::size_t size = 0;
    ASSERT_OK(zeModuleGetNativeBinary(built.module, &size, nullptr));
    std::string binary(size, '\0');
    ASSERT_OK(zeModuleGetNativeBinary(built.module, &size, reinterpret_cast<std::uint8_t*>(binary.data())));
    const Built again = try_build(gpu, binary, {.format = ZE_MODULE_FORMAT_NATIVE});
    EXPECT_EQ(constants_of(gpu, again), (Longs{-5, 2, wide, 1}));
    EXPECT_EQ(try_build(gpu, binary.substr(0, size - 1), {.format = ZE_MODULE_FORMAT_NATIVE}).result,
              ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);

    ids[1] = 77;
    EXPECT_HAS(try_build(gpu, spirv_of("features"), {.constants = &constants}).log,
               "no specialization constant 77");
  }));
}

TEST_P(LevelZeroKernels, AreLinkedWithinAProgramAndNameWhatIsMissingOtherwise) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    Gpu gpu;
    const std::string caller = spirv_of("caller"), callee = spirv_of("callee");
    const Built alone = try_build(gpu, caller);
    EXPECT_EQ(alone.result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    EXPECT_HAS(alone.log, "triple");
    EXPECT_HAS(alone.log, "zeModuleDynamicLink");

    const std::array sizes{caller.size(), callee.size()};
    std::array inputs{reinterpret_cast<const std::uint8_t*>(caller.data()),
                      reinterpret_cast<const std::uint8_t*>(callee.data())};
    const ze_module_program_exp_desc_t program{ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, nullptr, 2,
                                               sizes.data(), inputs.data()};
    const Built linked = try_build(gpu, caller, {.next = &program});
    ASSERT_OK(linked.result) << linked.log;
    std::uint32_t count = 5;
    std::array<const char*, 5> names{};
    EXPECT_OK(zeModuleGetKernelNames(linked.module, &count, names.data()));
    EXPECT_EQ(Words(names.data(), names.data() + count), Words{"call"});
    const OnDevice number(gpu, Ints{0, 14, 5});
    launch(gpu, with_arguments(gpu.new_kernel("call", linked.module), number.pointer));
    EXPECT_EQ(number.read(), (Ints{42, 14, 5}));
  }));
}

TEST(LevelZeroModules, RefuseImagesAndAGpusBinaryByName) {
  NEEDS(Engine::intel);
  const Outcome run = in_child(on(Engine::intel), [] {
    Gpu gpu;
    const ze_kernel_desc_t desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "width"};
    ze_kernel_handle_t kernel = nullptr;
    EXPECT_EQ(zeKernelCreate(gpu.new_module("-g -ze-opt-disable", spirv_of("image")), &desc, &kernel),
              ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    const Built native = try_build(gpu, "\177ELF and more", {.format = ZE_MODULE_FORMAT_NATIVE});
    EXPECT_EQ(native.result, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    EXPECT_HAS(native.log, "native binary");
  });
  EXPECT_HAS(run.err, "kernel width cannot be created: images");
}

TEST(LevelZeroModules, PassOnTheFlagsThatChangeResults) {
  NEEDS(Engine::intel);
  in_child(on(Engine::intel), [] {
    Gpu gpu;
    const auto halved = [&](const char* flags) {
      const OnDevice number(gpu, std::vector{std::numeric_limits<float>::min()});
      launch(gpu, with_arguments(gpu.new_kernel("halve", gpu.new_module(flags, spirv_of("features"))),
                                 number.pointer));
      return number.read()[0];
    };
    EXPECT_GT(halved(""), 0);
    EXPECT_EQ(halved("-cl-denorms-are-zero"), 0);
  });
}

}  // namespace
}  // namespace zemem::test
