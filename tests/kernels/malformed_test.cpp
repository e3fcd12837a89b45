// Damaged SPIR-V, against the simulator's own reader and against the engines behind it.
#include <random>

#include "kernels/module.hpp"
#include "simulator/kernels/spirv.hpp"
#include "simulator/kernels/spirv_rewrite.hpp"

namespace zemem::test {
namespace {

// Changes a few words to the values that break parsers, or cuts the module short.
std::string damaged(std::string spirv, std::mt19937& random) {
  const std::size_t words = spirv.size() / 4;
  if (random() % 16 == 0) return spirv.substr(0, 24 + random() % (spirv.size() - 24));
  for (int changes = 1 + static_cast<int>(random() % 3); changes > 0; --changes) {
    char* const at = &spirv[random() % words * 4];
    std::uint32_t word = 0;
    std::memcpy(&word, at, sizeof word);
    const std::array<std::uint64_t, 7> choices{0,
                                               UINT32_MAX,
                                               random(),
                                               random() % 200,
                                               word ^ (1U << random() % 32),
                                               word + 0x10000,
                                               (word & 0xffff0000) | random() % 80};
    word = static_cast<std::uint32_t>(choices[random() % choices.size()]);
    std::memcpy(at, &word, sizeof word);
  }
  return spirv;
}

TEST(MalformedSpirv, IsReadOrRefusedAndWhatIsAddedToItReadsAgain) {
  const std::string whole = spirv_of("features");
  std::mt19937 random(1);
  int refused = 0;
  constexpr int rounds = 3000;
  for (int round = 0; round < rounds; ++round) {
    const std::string input = damaged(whole, random);
    sim::SpirvModule module;
    try {
      module = sim::read_spirv(std::as_bytes(std::span(input)));
    } catch (const sim::BuildFailure&) {
      ++refused;
      continue;
    }
    const std::array<std::uint64_t, 8> value{};
    for (const auto& [id, constant] : module.constants) {
      ASSERT_LE(constant.size, sizeof(std::uint64_t));
      sim::specialise(module, id, value.data());
    }
    try {
      const sim::SpirvWords longer = sim::with_global_locator(module, "locator");
      EXPECT_EQ(sim::read_spirv(std::as_bytes(std::span(longer))).kernels.size(), module.kernels.size() + 1)
          << round;
    } catch (const sim::BuildFailure&) {
      // A damaged bound makes the new ids clash with old ones.
    }
  }
  EXPECT_GT(refused, rounds / 10);
  EXPECT_LT(refused, rounds * 9 / 10);
}

using MalformedSpirvOnEngines = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, MalformedSpirvOnEngines, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(MalformedSpirvOnEngines, GetsABuildFailureWithALog) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    const Gpu gpu;
    const std::string whole = spirv_of("image");
    EXPECT_HAS(try_build(gpu, "junk" + whole.substr(4)).log, "does not begin with the magic number");
    std::mt19937 random(1);
    int refused_by_the_engine = 0;
    for (int round = 0; round < (GetParam() == Engine::intel ? 40 : 8); ++round) {
      const Built built = try_build(gpu, damaged(whole, random));
      if (built.result == ZE_RESULT_SUCCESS) {
        EXPECT_OK(zeModuleDestroy(built.module));
        continue;
      }
      EXPECT_EQ(built.result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
      EXPECT_NE(built.log, "");
      if (contains(built.log, " this module")) ++refused_by_the_engine;
    }
    EXPECT_GT(refused_by_the_engine, 0);
  }));
}

}  // namespace
}  // namespace zemem::test
