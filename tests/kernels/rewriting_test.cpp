// What the simulator does to a module before an engine builds it. The kernels are in opencl/rewriting.cl.
#include <filesystem>

#include "kernels/module.hpp"
#include "simulator/instrument/binary.hpp"

namespace zemem::test {
namespace {

using Numbers = std::vector<std::int32_t>;

ze_result_t try_kernel(ze_module_handle_t module, const char* name) {
  const ze_kernel_desc_t desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, name};
  ze_kernel_handle_t kernel = nullptr;
  const ze_result_t result = zeKernelCreate(module, &desc, &kernel);
  if (kernel != nullptr) REQUIRE_ZE(zeKernelDestroy(kernel));
  return result;
}

using Rewriting = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, Rewriting, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(Rewriting, KeepsCopiesApartAndLetsNoDivisionTrap) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam(), {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("rewriting"));
    const OnDevice numbers(gpu, Numbers{5, 0, INT32_MIN, -1});
    launch(gpu, with_arguments(gpu.new_kernel("divide_all", module), numbers.pointer));
    EXPECT_EQ(numbers.read()[1], 7);

    const OnDevice out(gpu, Numbers(6));
    auto* kernel =
        with_arguments(gpu.new_kernel("by_value", module), out.pointer, std::array{10, 20, 30, 40});
    EXPECT_OK(zeKernelSetGroupSize(kernel, 6, 1, 1));
    launch(gpu, kernel);
    EXPECT_EQ(out.read(), (Numbers{28, 50, 72, 94, 36, 58}));
  }));
}

TEST_P(Rewriting, GivesGroupsThatRunAtOnceTheirOwnLocalVariables) {
  NEEDS(GetParam());
  for (const char* checks : {"--kernel-checks=off", "--kernel-checks=all"}) {
    EXPECT_SILENT(in_child(on(GetParam(), {.flags = {"--check=full", checks}}), [] {
      Gpu gpu;
      const OnDevice strangers(gpu, Numbers(1));
      // PoCL gets this right for OpenCL C, so the module poses as SYCL's.
      sim::ir::Module module = sim::ir::read_module(spirv_of("rewriting"));
      module.source_language = {spv::SourceLanguageOpenCL_CPP, 100'000};
      auto* kernel =
          gpu.new_kernel("keep_number", gpu.new_module("", bytes_of(sim::ir::write_module(module))));
      EXPECT_OK(zeKernelSetGroupSize(kernel, 1, 1, 1));
      launch(gpu, with_arguments(kernel, strangers.pointer), {1000, 1, 1});
      EXPECT_EQ(strangers.read(), Numbers{0});
    }));
  }
}

TEST(Rewriting, SaysWhatItCannotCheckOrRunInAFunctionThatIsNotInlined) {
  NEEDS(Engine::intel);
  const Outcome run = in_child(on(Engine::intel, {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("rewriting"));
    const OnDevice numbers(gpu, Numbers{10, 55});
    launch(gpu, with_arguments(gpu.new_kernel("deep", module), numbers.pointer));
    EXPECT_EQ(numbers.read()[0], 55);
    EXPECT_EQ(try_kernel(module, "deep_sum"), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  });
  EXPECT_HAS(run.err, "some functions are called through pointers, or are too large to inline");
  EXPECT_HAS(run.err, "kernel deep_sum cannot be created: it works with its group in a function");
}

TEST(Rewriting, RefusesEsimdByName) {
  NEEDS(Engine::intel);
  const Outcome run = in_child(on(Engine::intel), [] {
    sim::ir::Module esimd = sim::ir::read_module(spirv_of("rewriting"));
    const auto entry = std::ranges::find(esimd.entry_points, "divide_all", &sim::ir::EntryPoint::name);
    esimd.function(entry->function).head.decorate({spv::DecorationVectorComputeFunctionINTEL});
    Gpu gpu;
    auto* module = gpu.new_module("", bytes_of(sim::ir::write_module(esimd)));
    EXPECT_EQ(try_kernel(module, "divide_all"), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT_OK(try_kernel(module, "by_value"));
  });
  EXPECT_HAS(run.err, "kernel divide_all cannot be created: it is written in ESIMD");
}

// The engine's code runs on this processor, so the test can call it.
TEST(Rewriting, GivesAFunctionsAddressIfTheFlagsAskForIt) {
  NEEDS(Engine::intel);
  EXPECT_SILENT(in_child(on(Engine::intel), [] {
    Gpu gpu;
    auto* module = gpu.new_module("-ze-take-global-address", spirv_of("callee"));
    void* address = nullptr;
    EXPECT_EQ(zeModuleGetFunctionPointer(module, "missing", &address), ZE_RESULT_ERROR_INVALID_FUNCTION_NAME);
    REQUIRE_ZE(zeModuleGetFunctionPointer(module, "triple", &address));
    EXPECT_EQ(reinterpret_cast<int (*)(int)>(address)(7), 21);
  }));
}

TEST(Rewriting, BuildsALargeModulesKernelsWhenTheyAreAskedFor) {
  NEEDS(Engine::intel);
  const std::string cache = scratch("cache");
  EXPECT_SILENT(in_child(on(Engine::intel, {.env = {{"ZEMEM_SIM_CACHE", cache}}}), [&] {
    const auto files = [&] {
      return std::ranges::count_if(std::filesystem::recursive_directory_iterator(cache),
                                   [](const auto& entry) { return entry.is_regular_file(); });
    };
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("groups"));
    EXPECT_OK(try_kernel(module, "block_write"));
    const auto before = files();
    for (const char* name : {"rotation", "block_write", "rotation"}) EXPECT_OK(try_kernel(module, name));
    EXPECT_EQ(files(), before + 1);
  }));
}

}  // namespace
}  // namespace zemem::test
