// Allocations over maxMemAllocSize, and kernels that can address them.
#include <iterator>
#include <sstream>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

constexpr const char* wide_flag = "-ze-opt-greater-than-4GB-buffer-required";

TEST(Relaxed, LetsTheProbePassOnIntelsDriver) {
  const Words probe{installed("bin/levelZeroAlloc"), "8147483648"};
  const Outcome refused = run_under_zemem({.model = "tgllp", .status = 1}, probe);
  EXPECT_EQ(refused.ids(), Words(3, "over-max-alloc")) << refused;
  EXPECT_HAS(refused.err, "4294959104");
  EXPECT_SILENT(run_under_zemem({.flags = {"--relaxed"}, .model = "tgllp"}, probe));
}

TEST(Relaxed, AddsTheDescriptorOnlyOverTheLimit) {
  EXPECT_SILENT(in_child({.flags = {"--relaxed"}}, [] {
    const Gpu gpu;
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {Bytes{64}, default_max_alloc, default_max_alloc + 1}) {
        void* block = gpu.allocate(kind, size);
        EXPECT_EQ(gpu.facts(block).relaxed, size > default_max_alloc);
        gpu.free(block);
      }
    }
  }));
}

// The structures are constants, so a write to any of them would crash.
TEST(Relaxed, NeverChangesTheCallersStructures) {
  static constexpr ze_device_mem_alloc_desc_t bare_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  static constexpr ze_device_mem_alloc_desc_t device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &relaxed_node};
  static constexpr ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, &relaxed_node};
  EXPECT_SILENT(in_child({.flags = {"--relaxed"}, .model = "tgllp"}, [] {
    const Gpu gpu;
    for (const auto* on_device : {&device, &bare_device}) {
      void* block = nullptr;
      ASSERT_OK(zeMemAllocShared(gpu.context, on_device, &host, 5 * GiB, 0, gpu.device, &block));
      gpu.free(block);
    }
  }));
}

TEST(Relaxed, SaysSoWhereTheDriverLacksTheExtension) {
  const Outcome run = in_child({.flags = {"--relaxed"}, .env = {{"ZEMEM_SIM_RELAXED_LIMITS", "off"}}}, [] {
    void* block = nullptr;
    EXPECT_EQ(Gpu().try_allocate(Kind::device, 5 * GiB, &block), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  });
  EXPECT_HAS(run.err, "--relaxed has no effect");
  EXPECT_HAS(run.finding("over-max-alloc").text, "lacks ZE_experimental_relaxed_allocation_limits");
}

TEST(SmallOffsets, AKernelReachesAllOfALargeBlockOrThereIsAWarning) {
  const auto run = [](const char* relaxed, std::uint8_t expected) {
    return in_child({.flags = {relaxed}}, [&] {
      Gpu gpu;
      MARKED("module", gpu.new_module());
      void* block = MARKED("block", gpu.allocate(Kind::device, 5 * GiB, {.device_next = &relaxed_node}));
      EXPECT_OK(gpu.store(block, 4 * GiB + 1, 7));
      EXPECT_EQ(gpu.read(offset(block, 4 * GiB + 1), 1), Data{expected});
      gpu.free(block);
    });
  };
  EXPECT_SILENT(run("--relaxed", 7));
  const Outcome wrong = run("--relaxed=off", 0);
  EXPECT_EQ(wrong.ids(), Words{"small-offsets"}) << wrong;
  EXPECT_STACK(wrong, "small-offsets", "module created at", "module");
  EXPECT_STACK(wrong, "small-offsets", "allocated at", "block");
}

// One module from each text, or a program of them all.
struct Build {
  Words inputs;
  std::vector<const char*> flags;  // one for each input; none for a program without any
  bool is_program = false;
  ze_module_format_t format = ZE_MODULE_FORMAT_IL_SPIRV;

  // Gives the native binary. `meanwhile` runs while the module lives.
  std::string run(
      const Gpu& gpu, const std::function<void()>& meanwhile = [] {}) const {
    std::vector<std::size_t> sizes;
    std::vector<const std::uint8_t*> starts;
    for (const std::string& input : inputs) {
      sizes.push_back(input.size());
      starts.push_back(reinterpret_cast<const std::uint8_t*>(input.data()));
    }
    std::vector<const char*> own_flags = flags;
    const ze_module_program_exp_desc_t program{ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
                                               nullptr,
                                               static_cast<std::uint32_t>(inputs.size()),
                                               sizes.data(),
                                               starts.data(),
                                               flags.empty() ? nullptr : own_flags.data()};
    const ze_module_desc_t desc{
        ZE_STRUCTURE_TYPE_MODULE_DESC,  is_program ? &program : nullptr, format, sizes[0], starts[0],
        is_program ? nullptr : flags[0]};
    ze_module_handle_t module = nullptr;
    REQUIRE_ZE(zeModuleCreate(gpu.context, gpu.device, &desc, &module, nullptr));
    EXPECT_EQ(own_flags, flags);
    std::size_t size = 0;
    REQUIRE_ZE(zeModuleGetNativeBinary(module, &size, nullptr));
    std::string binary(size, '\0');
    REQUIRE_ZE(zeModuleGetNativeBinary(module, &size, reinterpret_cast<std::uint8_t*>(binary.data())));
    meanwhile();
    REQUIRE_ZE(zeModuleDestroy(module));
    return binary;
  }
};

TEST(BuildFlag, IsAddedOnceBesideTheCallersOwn) {
  EXPECT_SILENT(in_child({.flags = {"--relaxed"}}, [] {
    const Gpu gpu;
    const std::string flag = wide_flag;
    EXPECT_EQ((Build{{"a"}, {nullptr}}.run(gpu)), flag);
    EXPECT_EQ((Build{{"a"}, {"-g"}}.run(gpu)), "-g " + flag);
    EXPECT_EQ((Build{{"a"}, {wide_flag}}.run(gpu)), flag);
    EXPECT_EQ((Build{{"a", "b"}, {"-g", "-O2"}, true}.run(gpu)),
              " -cl-intel-greater-than-4GB-buffer-required -g\n-O2");
  }));
}

// Intel's compiler answers the flag with 64-bit address arithmetic, which is longer. So a module must get as
// much longer as one with the flag by hand, whichever way it is built.
TEST(BuildFlag, TakesEffectInIntelsCompilerForEveryWayOfBuilding) {
  const std::string one = spirv_with_kernel("one");
  const std::string two = spirv_with_kernel("two");
  const std::vector<Build> builds{{{one}, {wide_flag}},
                                  {{one}, {""}},
                                  {{one}, {}, true},
                                  {{one, two}, {}, true},
                                  {{one, two}, {"", "-ze-opt-large-register-file"}, true},
                                  {{one, two}, {wide_flag, wide_flag}, true}};
  const auto sizes_with = [&](const char* relaxed) {
    std::istringstream printed(in_child({.flags = {relaxed}, .model = "tgllp"}, [&] {
                                 const Gpu gpu;
                                 for (const Build& build : builds)
                                   std::printf("%zu\n", build.run(gpu).size());
                               }).out);
    return std::vector<std::size_t>(std::istream_iterator<std::size_t>(printed), {});
  };
  const auto narrow = sizes_with("--relaxed=off");
  const auto wide = sizes_with("--relaxed");
  ASSERT_EQ(narrow.size(), builds.size());
  ASSERT_EQ(wide.size(), builds.size());
  ASSERT_GT(narrow[0], narrow[1]);
  for (std::size_t index = 1; index < builds.size(); ++index)
    EXPECT_GE(wide[index], narrow[index] + (narrow[0] - narrow[1]) * builds[index].inputs.size()) << index;
}

TEST(SmallOffsets, WarnsOnIntelsDriverUnlessItForcesTheFlag) {
  const std::string spirv = spirv_with_kernel("one");
  const auto ids = [&](const char* model, const char* flags) {
    return in_child({.model = model},
                    [&] {
                      const Gpu gpu;
                      Build{{spirv}, {flags}}.run(gpu, [&] {
                        gpu.free(gpu.allocate(Kind::device, 5 * GiB, {.device_next = &relaxed_node}));
                      });
                    })
        .ids();
  };
  EXPECT_EQ(ids("tgllp", ""), Words{"small-offsets"});
  EXPECT_EQ(ids("tgllp", wide_flag), Words{});
  EXPECT_EQ(ids("pvc", ""), Words{});
}

TEST(SmallOffsets, ANativeBinaryCannotBeMendedAndIsWarnedOfInEitherOrder) {
  const Build native{{"binary"}, {""}, false, ZE_MODULE_FORMAT_NATIVE};
  const Outcome run = in_child({.flags = {"--relaxed"}}, [&] {
    const Gpu gpu;
    native.run(gpu, [&] { gpu.free(gpu.allocate(Kind::device, default_max_alloc)); });
    gpu.free(gpu.allocate(Kind::device, 5 * GiB));
    void* block = MARKED("block", gpu.allocate(Kind::device, 5 * GiB));
    native.run(gpu);
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"small-offsets"}) << run;
  EXPECT_HAS(run.err, "A native binary cannot be mended");
  EXPECT_STACK(run, "small-offsets", "allocated at", "block");
}

}  // namespace
}  // namespace zemem::test
