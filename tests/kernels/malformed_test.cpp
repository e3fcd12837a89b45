// Damaged SPIR-V, against the simulator's own reader and passes, and against the engines behind it.
#include <random>

#include "kernels/module.hpp"
#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/instrument/pipeline.hpp"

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

// Goes through all that the simulator does before an engine sees the module. False if it is refused.
bool is_rewritten(std::string input, const std::string& linked_with, std::mt19937& random) {
  namespace ir = sim::ir;
  try {
    const std::uint64_t value = random();
    if (random() % 16 == 0) ir::specialise(input, {{static_cast<std::uint32_t>(random() % 4), &value}});
    std::vector<ir::Module> inputs;
    inputs.push_back(ir::read_module(input));
    if (random() % 4 == 0) inputs.push_back(ir::read_module(linked_with));
    const ir::Module module = ir::link(std::move(inputs));
    for (const ir::EntryPoint& entry : module.entry_points) ir::signature_of(module, entry);
    const sim::RewriteOptions options{
        .checks = {random() % 4 != 0, random() % 2 == 0, random() % 2 == 0, random() % 2 == 0},
        .is_optimised = random() % 2 == 0,
        .names_local_variables = random() % 2 == 0};
    sim::rewrite(module, module.entry_points, ir::symbols_of(module, random() % 2 == 0), options);
    return true;
  } catch (const sim::BuildFailure&) {
    return false;
  }
}

// Only the first kernel that has this in its name, so that most damage hits code that the passes read.
std::string with_one_kernel(const std::string& spirv, const std::string& name) {
  const sim::ir::Module module = sim::ir::read_module(spirv);
  const auto entry =
      std::ranges::find_if(module.entry_points, [&](const auto& one) { return contains(one.name, name); });
  return bytes_of(sim::ir::write_module(sim::ir::prune(module, {*entry})));
}

// ZEMEM_FUZZ_ROUNDS makes it longer, which is best done under AddressSanitizer.
TEST(MalformedSpirv, IsRewrittenOrRefused) {
  const char* wanted = std::getenv("ZEMEM_FUZZ_ROUNDS");
  const int rounds = wanted != nullptr ? std::atoi(wanted) : 100;
  const std::string other = spirv_of("callee"), groups = spirv_of("groups");
  std::mt19937 random(1);
  for (const std::string& whole :
       {spirv_of("features"), spirv_of("bugs"), with_one_kernel(groups, "lock_step"),
        with_one_kernel(groups, "diverging"), with_one_kernel(groups, "copies")}) {
    int rewritten = 0;
    for (int round = 0; round < rounds; ++round)
      rewritten += is_rewritten(damaged(whole, random), other, random) ? 1 : 0;
    EXPECT_GT(rewritten, rounds / 20);
    EXPECT_LT(rewritten, rounds * 9 / 10);
  }
}

// The simulator passes this damage on to the engine.
std::string with_unknown_instruction(const std::string& spirv) {
  sim::ir::Module module = sim::ir::read_module(spirv);
  std::vector<sim::ir::Instruction>& code =
      module.function(module.entry_points.at(0).function).blocks[0].body;
  code.insert(code.end() - 1, {static_cast<spv::Op>(60000)});
  return bytes_of(sim::ir::write_module(module));
}

using MalformedSpirvOnEngines = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, MalformedSpirvOnEngines, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(MalformedSpirvOnEngines, GetsABuildFailureWithALog) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    const Gpu gpu;
    const std::string whole = spirv_of("no_lines");
    EXPECT_HAS(try_build(gpu, "junk" + whole.substr(4)).log, "does not begin with the magic number");
    std::mt19937 random(1);
    int refused_by_the_engine = 0;
    for (int round = 0; round < (GetParam() == Engine::intel ? 40 : 8); ++round) {
      const Built built =
          try_build(gpu, round == 0 ? with_unknown_instruction(whole) : damaged(whole, random));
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
