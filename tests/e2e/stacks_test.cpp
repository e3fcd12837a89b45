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

TEST(Stacks, ALeakThatRepeatsGivesItsBytesTogether) {
  const Outcome run = in_child({}, [] {
    for (const Bytes size : {1 * MiB, 500 * MiB, 10 * MiB}) Gpu().allocate(Kind::device, size);
  });
  EXPECT_HAS(run.err, "leak was found 3 times in all, 511 MiB together");
}

TEST(Stacks, AreNamedOnAThreadWithASmallStack) {
  if (sanitized) GTEST_SKIP() << "a sanitizer needs a large stack itself";
  const Outcome run = in_child({.flags = {"--report=" + scratch("report.json")}, .model = "tgllp"}, [] {
    Gpu gpu;
    const auto ask_too_much = [](void* own) {
      void* block = nullptr;
      MARKED("request", static_cast<Gpu*>(own)->try_allocate(Kind::device, 4 * GiB, &block));
      return block;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    ASSERT_EQ(pthread_attr_setstacksize(&attributes, 32 * KiB), 0);
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, &attributes, ask_too_much, &gpu), 0);
    pthread_join(thread, nullptr);
  });
  EXPECT_STACK(run, "over-max-alloc", "at", "request");
}

TEST(Stacks, StartInTheProgramAndNotInALayerOrTheLoader) {
  const Outcome run = in_child({.env = {{"ZE_ENABLE_LAYERS", "validation,zemem"}}},
                               [] { Gpu().allocate(Kind::device, 1 * MiB); });
  EXPECT_HAS(run.finding("leak").text, "allocated at zemem::test::Gpu::try_allocate (gpu.cpp:");
}

TEST(Stacks, NameAStrippedAndUnloadedLibraryWithAnOffset) {
  const std::string library = scratch("libgone.so");
  run_program({"strip", "-o", library, test_file("libleaking_library.so")});
  const Outcome run = in_child({.flags = {"--check=full", "--frames=all"}}, [&] {
    const Gpu keeps_the_loader_started;
    ASSERT_EQ(dlclose(dlopen(library.c_str(), RTLD_NOW)), 0);
    EXPECT_EQ(dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
  });
  EXPECT_HAS(run.finding("leak").text, "libgone.so+0x");
}

}  // namespace
}  // namespace zemem::test
