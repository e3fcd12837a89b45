// What the stacks in findings show.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

TEST(Stacks, GroupLeaksByCallSiteLargestFirst) {
  const Outcome run = in_child({.flags = {"--check=full"}}, [] {
    const Gpu gpu;
    MARKED("one", gpu.allocate(Kind::device, 900));
    for (int round = 0; round < 10; ++round) MARKED("many", gpu.allocate(Kind::device, 100));
  });
  const std::vector<Finding> leaks = run.findings();
  ASSERT_EQ(leaks.size(), 2U) << run;
  EXPECT_HAS(leaks[0].text, "1000 bytes of device memory in 10 blocks on device 0");
  EXPECT_HAS(leaks[0].text, run.place("many"));
  EXPECT_HAS(leaks[1].text, run.place("one"));
}

TEST(Stacks, StartInTheProgramAndNotInALayerOrTheLoader) {
  const Outcome run = in_child({.env = {{"ZE_ENABLE_LAYERS", "validation,zemem"}}},
                               [] { Gpu().allocate(Kind::device, 1 * MiB); });
  EXPECT_HAS(run.finding("leak").text, "allocated at zemem::test::Gpu::try_allocate (gpu.cpp:");
}

TEST(Stacks, NameAStrippedAndUnloadedLibraryWithAnOffset) {
  const std::string library = scratch("libgone.so");
  run_program({"strip", "-o", library, test_file("libleaking_library.so")});
  const Outcome run = in_child({.flags = {"--check=full"}}, [&] {
    const Gpu keeps_the_loader_started;
    ASSERT_EQ(dlclose(dlopen(library.c_str(), RTLD_NOW)), 0);
    EXPECT_EQ(dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
  });
  EXPECT_HAS(run.finding("leak").text, "libgone.so+0x");
}

}  // namespace
}  // namespace zemem::test
