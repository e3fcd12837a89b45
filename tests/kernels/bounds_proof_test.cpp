// A launch that is proved to stay in bounds runs with no checks, so a wrong proof would hide a bug.
#include "simulator/instrument/bounds_proof.hpp"

#include <random>

#include "kernels/module.hpp"
#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/instrument/pipeline.hpp"

namespace zemem::test {
namespace {

struct Indexing {
  int id, n, m, items;
  std::vector<std::int64_t> touched;

  void operator()(std::int64_t index) { touched.push_back(index); }
};

// clang-format off
// The indices of one work item, for each kernel of opencl/indices.cl.
const std::map<std::string, void (*)(Indexing&)> index_models{
    {"guarded", [](Indexing& a) { if (a.id < a.n && a.id >= a.m) a(a.id - a.m); }},
    {"either", [](Indexing& a) { if (a.id <= a.n && a.id > a.m) a(a.id + 1); }},
    {"unsigned_guard", [](Indexing& a) { if (unsigned(a.id + a.m) < unsigned(a.n)) a(a.id + a.m); }},
    {"rows", [](Indexing& a) { for (int k = 0; k < a.n; ++k) a(a.id * a.m + k); }},
    {"until_equal", [](Indexing& a) { for (int k = a.m; k < a.n; ++k) a(k); }},
    {"downwards", [](Indexing& a) { for (int k = a.n; k > a.m; --k) a(k - 1); }},
    {"halving", [](Indexing& a) { for (int k = a.n; k > 0; k >>= 1) a(a.id + k); }},
    {"two_counters", [](Indexing& a) { for (int k = 0; k < a.n; ++k) a(a.m + 2 * k); }},
    {"narrowed", [](Indexing& a) { a(std::uint8_t(a.id + a.m) + std::int8_t(a.n * 9)); }},
    {"wrapping", [](Indexing& a) { a(unsigned(a.id) * 0x40000000U + unsigned(a.m)); }},
    {"divided", [](Indexing& a) { if (a.m != 0) a((a.id + a.n) / a.m + (a.id + a.n) % a.m); }},
    {"masked", [](Indexing& a) { a(((a.id + a.m) & a.n) | (a.id << 1)); }},
    {"chosen", [](Indexing& a) { a(a.id % 2 != 0 ? a.n : a.m); }},
    {"of_group", [](Indexing& a) { a(a.id + a.items - a.n); }},
    // The array is misaligned if m has this bit, and -1 stands for that.
    {"vector", [](Indexing& a) { a((a.m & 8) != 0 ? -1 : 16 * (a.n & 1)); a(16 * (a.n & 1) + 15); }}};
// clang-format on

struct SignatureOnly : sim::KernelCode {
  bool run(const sim::Launch& /*launch*/, sim::Execution /*execution*/) const override { return false; }
  std::optional<Bytes> cost(const sim::Launch& /*launch*/) const override { return std::nullopt; }
};

sim::Argument argument_of(int value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {{bytes.begin(), bytes.end()}};
}

TEST(BoundsProof, HoldsOnlyForLaunchesThatStayInBounds) {
  const sim::ir::Module module = sim::ir::read_module(spirv_of("indices"));
  ASSERT_EQ(module.entry_points.size(), index_models.size());
  std::mt19937 random(1);
  const auto between = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (const sim::ir::EntryPoint& entry : module.entry_points) {
    const sim::BoundsProof proof(sim::flattened(sim::ir::prune(module, {entry})));
    const auto code = std::make_shared<SignatureOnly>();
    code->signature = sim::ir::signature_of(module, entry);
    int proved = 0;
    for (int round = 0; round < 1000; ++round) {
      const int group = between(1, 4), groups = between(1, 3), size = between(1, 40);
      Indexing model{0, between(-3, 20), between(-3, 10), group * groups};
      for (; model.id < model.items; ++model.id) index_models.at(entry.name)(model);
      const sim::Launch launch{code,
                               {{}, argument_of(model.n), argument_of(model.m)},
                               {unsigned(group), 1, 1},
                               {unsigned(groups), 1, 1}};
      if (!proof.holds(launch, [&](sim::ArgumentPointer) {
            return sim::ArgumentFacts{4096U + (model.m & 8), {0, Bytes(size)}};
          }))
        continue;
      ++proved;
      ASSERT_TRUE(std::ranges::all_of(model.touched, [&](auto index) { return index >= 0 && index < size; }))
          << entry.name << " with n = " << model.n << ", m = " << model.m << " and " << model.items
          << " items";
    }
    // Nothing ties the second counter to the loop's end.
    EXPECT_EQ(proved > 0, entry.name != "two_counters") << entry.name;
  }
}

TEST(BoundsProof, LeavesTheChecksInALargeLaunchThatGoesOneTooFar) {
  NEEDS(Engine::intel);
  static constexpr int count = 1 << 17;
  const Outcome run = in_child(on(Engine::intel, {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    const OnDevice bytes(gpu, Data(count - 1));
    auto* kernel = gpu.new_kernel("guarded", gpu.new_module("", spirv_of("indices")));
    EXPECT_OK(zeKernelSetGroupSize(kernel, 256, 1, 1));
    launch(gpu, with_arguments(kernel, bytes.pointer, count - 1, 0), {count / 256, 1, 1});
    EXPECT_TRUE(bytes.read() == Data(count - 1, 1));
    std::fputs("then ", stderr);
    launch(gpu, with_arguments(kernel, bytes.pointer, count, 0), {count / 256, 1, 1});
  });
  EXPECT_TRUE(run.err.starts_with(
      "then zemem: error[out-of-bounds]: kernel guarded writes 1 byte at offset 131071 of"))
      << run;
}

}  // namespace
}  // namespace zemem::test
