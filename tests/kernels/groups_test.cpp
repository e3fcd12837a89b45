// Each sub-group and group instruction against a plain model on the host. The kernels are in
// opencl/groups.cl.
#include <bit>
#include <numeric>
#include <random>

#include "kernels/module.hpp"
#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/operands.hpp"

namespace zemem::test {
namespace {

using Value = std::int64_t;
using Values = std::vector<Value>;
// Nothing where the result is undefined.
using Row = std::vector<std::optional<Value>>;

constexpr std::size_t row_length = 64;
constexpr Value untouched = -777;

// What one work item can see of the others.
struct Item {
  Values group;
  int index;
  int width;  // of a whole sub-group
  int last_row_start;

  int lane() const { return index % width; }
  Value x() const { return group[index]; }
  Values sub_group() const {
    const auto first = group.begin() + (index - lane());
    return {first, first + std::min<std::ptrdiff_t>(width, group.end() - first)};
  }
  int size() const { return static_cast<int>(sub_group().size()); }
  std::optional<Value> at(int other, Value more = 0) const {
    return other >= 0 && other < size() ? std::optional(sub_group()[other] + more) : std::nullopt;
  }
};

Values first(const Values& all, int count) { return {all.begin(), all.begin() + count}; }
Values where(Values all, auto keep) {
  std::erase_if(all, [&](Value x) { return !keep(x); });
  return all;
}
Value count(const Values& all, auto test) { return std::ranges::count_if(all, test); }
Value fold(const Values& all, Value start, auto combine) {
  return std::accumulate(all.begin(), all.end(), start, combine);
}
Value sum(const Values& all) { return fold(all, 0, std::plus()); }
Value product(const Values& all) { return fold(all, 1, std::multiplies<std::uint64_t>()); }
template <typename As>
Value least(const Values& all) {
  return fold(all, std::numeric_limits<As>::max(), [](Value a, Value b) { return std::min(As(a), As(b)); });
}
template <typename As>
Value greatest(const Values& all) {
  return fold(all, std::numeric_limits<As>::min(), [](Value a, Value b) { return std::max(As(a), As(b)); });
}
Value bits(int from, int end) { return (Value{1} << end) - (Value{1} << from); }

Row together(const Item& item) {
  const Values all = item.sub_group();
  const int lane = item.lane(), size = item.size(), width = item.width;
  const Values before = first(all, lane), through = first(all, lane + 1);
  const auto group_size = static_cast<int>(item.group.size());
  return {size,
          width,
          (group_size + width - 1) / width,
          item.index / width,
          lane,
          least<int>(all) > -45,
          greatest<int>(all) > 45,
          item.at(1),
          sum(all),
          least<int>(all),
          greatest<unsigned>(all),
          least<std::uint64_t>(all),
          greatest<int>(all),
          sum(all),
          least<int>(all),
          greatest<int>(all),
          sum(through),
          sum(before),
          least<int>(before),
          greatest<int>(through),
          item.at((lane * 3 + 1) % size),
          item.at(lane ^ 1),
          item.at(lane - 2),
          item.at(lane + 3),
          item.at(1),
          item.at(lane ^ 5),
          lane + 3 < width ? item.at(lane + 3) : item.at(lane + 3 - width, 100),
          lane >= 3 ? item.at(lane - 3) : item.at(lane - 3 + width, 100),
          bits(lane, lane + 1),
          bits(lane, size),
          bits(lane + 1, size),
          bits(0, lane + 1),
          bits(0, lane),
          least<int>(item.group) > -50,
          std::ranges::count(item.group, 7) != 0,
          item.group[item.last_row_start + 1],
          sum(item.group),
          least<int>(item.group),
          greatest<int>(first(item.group, item.index + 1)),
          sum(first(item.group, item.index))};
}

Row diverging(const Item& item) {
  const Values all = item.sub_group();
  const int lane = item.lane();
  Value rounds = 0;
  for (int round = 0; round < 3; ++round) {
    const auto takes_part = [&](Value x) { return round < (x & 3) && (x + round) % 3 != 0; };
    if (takes_part(item.x())) rounds = rounds * 1000 + sum(where(all, takes_part));
  }
  const auto stays = [](Value x) { return x % 3 != 0; };
  if (!stays(item.x())) return {rounds, item.size(), untouched};
  const Values active = where(all, stays), before = where(first(all, lane), stays),
               through = where(first(all, lane + 1), stays);
  std::uint64_t present = 0, odd = 0;
  Value cluster = 0;
  for (int other = 0; other < item.size(); ++other) {
    if (!stays(all[other])) continue;
    present |= 1ULL << other;
    odd |= (all[other] & 1) << other;
    if (other / 4 == lane / 4) cluster += all[other];
  }
  const auto is_odd = [](Value x) { return (x & 1) != 0; };
  const Value high = count(active, [](Value x) { return x > -45; });
  return {rounds,
          item.size(),
          before.empty(),
          1,
          greatest<int>(active) > 40,
          high == 0 || high == std::ssize(active),
          active[0],
          stays(all[0]) ? item.at(0) : std::nullopt,
          odd,
          is_odd(item.x()),
          odd >> 1 & 1,
          count(active, is_odd),
          count(through, is_odd),
          count(before, is_odd),
          std::countr_zero(present),
          std::bit_width(present) - 1,
          product(active),
          fold(active, 1, [](Value p, Value x) { return x < 0 ? -p : 2 * p; }),
          least<int>(through),
          greatest<unsigned>(before),
          fold(active, -1, std::bit_and()) | 0x55,
          fold(through, 0, std::bit_or()) & 0x3c,
          fold(before, 0, std::bit_xor()),
          least<int>(active) > -45,
          greatest<int>(active) > 45,
          count(active, [](Value x) { return x > 0; }) % 2,
          cluster};
}

Row lock_step(const Item& item) {
  Values all = item.sub_group();
  const Value scan = sum(first(all, item.lane() + 1));
  std::ranges::reverse(all);
  const Value chain =
      fold(all, all.size() == 1 ? 5 : 1, [](Value so_far, Value x) { return (so_far * 3 + x) % 1000; });
  return {all[item.lane()], scan, chain, all.size() == 1 ? chain : 5};
}

struct Shape {
  int x, y;
};

// Runs two groups, and compares each work item's row.
void expect_rows(Gpu& gpu, ze_kernel_handle_t kernel, int width, Shape shape, int only,
                 const std::function<Row(const Item&)>& model) {
  const int size = shape.x * shape.y;
  std::mt19937 random(size + width);
  std::vector<std::int32_t> inputs(2UL * size);
  for (std::int32_t& input : inputs) input = static_cast<int>(random() % 101) - 50;
  const OnDevice in(gpu, inputs);
  const OnDevice out(gpu, Values(inputs.size() * row_length, untouched));
  EXPECT_OK(zeKernelSetGroupSize(kernel, shape.x, shape.y, 1));
  launch(gpu, with_arguments(kernel, in.pointer, out.pointer, only), {1, 2, 1});
  const Values results = out.read();
  for (int id = 0; id < 2 * size; ++id) {
    const auto group = inputs.begin() + (id - id % size);
    const Item item{{group, group + size}, id % size, width, size - shape.x};
    if (only >= 0 && item.lane() != only) continue;
    const Row row = model(item);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const Value result = results[id * row_length + column];
      ASSERT_EQ(result, row[column].value_or(result))
          << "column " << column << " of item " << id << ", in groups of " << shape.x << 'x' << shape.y
          << " and sub-groups of " << width << ", used by lane " << only;
    }
  }
}

void check_instructions(const char* flags) {
  Gpu gpu;
  auto* module = gpu.new_module(flags, spirv_of("groups"));
  const std::map<std::string, Row (*)(const Item&)> models{
      {"together_", together}, {"diverging_", diverging}, {"lock_step_", lock_step}};
  // The kernels for 32 name no size.
  for (const int width : {8, 16, 32}) {
    for (const auto& [name, model] : models) {
      SCOPED_TRACE(name);
      auto* kernel = gpu.new_kernel((name + std::to_string(width)).c_str(), module);
      // Whole sub-groups, a partial one, a single item in the last, and rows that are no multiple of a
      // sub-group.
      for (const Shape shape : {Shape{64, 1}, Shape{5, 1}, Shape{33, 1}, Shape{13, 7}}) {
        for (const int only : {-1, 0}) expect_rows(gpu, kernel, width, shape, only, model);
      }
    }
  }
}

std::string with_opcode(spv::Op old_opcode, spv::Op new_opcode) {
  sim::ir::Module module = sim::ir::read_module(spirv_of("groups"));
  for (auto& [id, function] : module.functions) {
    sim::ir::for_each_instruction(
        function, [&](auto& in) { in.opcode = in.opcode == old_opcode ? new_opcode : in.opcode; });
  }
  return bytes_of(sim::ir::write_module(module));
}

using Groups = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, Groups, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(Groups, ComputeAsTheModelWhenOptimised) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] { check_instructions(""); }));
}

TEST_P(Groups, ComputeAsTheModelWithChecksAndNoOptimisation) {
  NEEDS(GetParam());
  EXPECT_SILENT(
      in_child(on(GetParam(), {.flags = {"--check=full"}}), [] { check_instructions("-ze-opt-disable"); }));
}

TEST_P(Groups, CopyBlocksAndRanges) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam(), {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("groups"));
    std::vector<std::int32_t> numbers(64);
    std::iota(numbers.begin(), numbers.end(), 0);
    const OnDevice in(gpu, numbers);
    const OnDevice out(gpu, Values(32 * row_length));
    auto* copies = with_arguments(gpu.new_kernel("copies", module), in.pointer, out.pointer, -1);
    EXPECT_OK(zeKernelSetGroupSize(copies, 32, 1, 1));
    launch(gpu, copies);
    const Values rows = out.read();
    for (Value id = 0; id < 32; ++id) {
      const auto row = rows.begin() + id * Value{row_length};
      EXPECT_EQ(Values(row, row + 3),
                (Values{id % 20 * 3, id / 16 * 4 + id % 16, id / 16 * 4 + id % 16 + 16}));
    }
    auto* write = with_arguments(gpu.new_kernel("block_write", module), in.pointer);
    EXPECT_OK(zeKernelSetGroupSize(write, 32, 1, 1));
    launch(gpu, write);
    std::iota(numbers.begin() + 32, numbers.end(), 100);
    EXPECT_EQ(in.read(), numbers);
  }));
}

TEST_P(Groups, KeepLockStepOnABufferThatTheyUpdate) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    Gpu gpu;
    const OnDevice row(gpu, std::vector<std::int32_t>(33, 6));
    auto* kernel =
        with_arguments(gpu.new_kernel("common_address", gpu.new_module("", spirv_of("groups"))), row.pointer);
    EXPECT_OK(zeKernelSetGroupSize(kernel, 32, 1, 1));
    launch(gpu, kernel);
    std::vector<std::int32_t> expected(33, 42);
    expected[0] = 7;
    EXPECT_EQ(row.read(), expected);

    kernel = with_arguments(gpu.new_kernel("reverse_in_place", gpu.new_module("", spirv_of("groups"))),
                            row.pointer);
    EXPECT_OK(zeKernelSetGroupSize(kernel, 32, 1, 1));
    launch(gpu, kernel);
    std::swap(expected[0], expected[31]);
    EXPECT_EQ(row.read(), expected);
  }));
}

TEST_P(Groups, HaveTheInstructionsOfTheKhronosExtensions) {
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    Gpu gpu;
    const std::map<spv::Op, std::function<Value(const Values&)>> scans{
        {spv::OpGroupIMulKHR, [](const Values& all) { return static_cast<std::int32_t>(product(all)); }},
        {spv::OpGroupBitwiseAndKHR, [](const Values& all) { return fold(all, -1, std::bit_and()); }},
        {spv::OpGroupBitwiseOrKHR, [](const Values& all) { return fold(all, 0, std::bit_or()); }},
        {spv::OpGroupBitwiseXorKHR, [](const Values& all) { return fold(all, 0, std::bit_xor()); }}};
    for (const auto& scan : scans) {
      auto* kernel =
          gpu.new_kernel("any_opcode", gpu.new_module("", with_opcode(spv::OpGroupIAdd, scan.first)));
      expect_rows(gpu, kernel, 32, {40, 1}, -1,
                  [&](const Item& item) { return Row{scan.second(first(item.group, item.index + 1))}; });
    }
    auto* module =
        gpu.new_module("", with_opcode(spv::OpGroupNonUniformShuffleDown, spv::OpGroupNonUniformRotateKHR));
    expect_rows(gpu, gpu.new_kernel("rotation", module), 32, {64, 1}, -1,
                [](const Item& item) { return Row{item.at((item.lane() + 3) % 32)}; });
  }));
}

}  // namespace
}  // namespace zemem::test
