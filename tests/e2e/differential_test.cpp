// A random correct program prints the same with the layer as without it.
#include <random>
#include <sstream>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

class RandomProgram {
 public:
  // Intel's driver here moves no bytes, and ignores alignment. Its discrete models crash or hang on such
  // submissions with no layer at all, so on those the commands are only recorded.
  RandomProgram(std::uint32_t seed, const std::string& model)
      : random_(seed), on_simulator_(model == "host"), submits_(on_simulator_ || model == "tgllp") {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      Tenant& tenant = tenants_[below(tenants_.size())];
      if (!tenant.gpu) tenant.gpu = std::make_unique<Gpu>();
      const std::uint64_t choice = tenant.blocks.size() < 2 ? 0 : below(400);
      if (choice < 130) {
        allocate(tenant);
      } else if (choice < 230) {
        release(tenant, below(tenant.blocks.size()), choice == 130);
      } else if (choice < 300) {
        query(tenant);
      } else if (choice < 399) {
        move_bytes(tenant);
      } else {
        close(tenant);
      }
    }
    for (Tenant& tenant : tenants_) close(tenant);
  }

 private:
  struct Block {
    void* pointer;
    Data expected;
  };
  struct Tenant {
    std::unique_ptr<Gpu> gpu;
    std::vector<Block> blocks;
    ze_command_list_handle_t recorded = nullptr;
  };

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  Bytes some_size() {
    if (below(5) == 0) return default_threshold - 2 + below(5);
    if (below(4) == 0) return (Bytes{2} << below(17)) - 1 + below(3);
    return 1 + below(Bytes{4} << below(16));
  }

  void allocate(Tenant& tenant) {
    Gpu& gpu = *tenant.gpu;
    const Kind kind = std::data(all_kinds)[below(3)];
    const Bytes size = some_size();
    const auto flag = [&] { return below(6) == 0 ? 1U << below(3) : 0; };
    const Extras extras{.alignment = below(3) == 0 ? Bytes{1} << below(on_simulator_ ? 22 : 13) : 0,
                        .device = gpu.devices[below(gpu.devices.size())],
                        .no_device = below(8) == 0,
                        .device_flags = flag(),
                        .host_flags = flag(),
                        .device_next = below(8) == 0 ? &relaxed_node : nullptr};
    void* pointer = nullptr;
    const ze_result_t result = gpu.try_allocate(kind, size, &pointer, extras);
    std::printf("allocate %s %zu: %#x\n", name_of(kind).c_str(), size, result);
    ASSERT_OK(result);
    EXPECT_EQ(address_of(pointer) % std::max<Bytes>(extras.alignment, 1), 0U);
    EXPECT_TRUE(ids_.insert(gpu.properties(pointer).id).second) << "an id recurs";
    const auto value = static_cast<std::uint8_t>(below(256));
    if (on_simulator_) gpu.fill(pointer, value, size);
    tenant.blocks.push_back({pointer, Data(size, value)});
  }

  void release(Tenant& tenant, std::size_t index, bool blocking) {
    Gpu& gpu = *tenant.gpu;
    std::swap(tenant.blocks[index], tenant.blocks.back());
    const auto& [pointer, expected] = tenant.blocks.back();
    if (on_simulator_) std::printf("bytes are right: %d\n", gpu.read(pointer, expected.size()) == expected);
    std::printf("free: %#x\n",
                blocking ? gpu.free_ext(pointer, blocking_free) : zeMemFree(gpu.context, pointer));
    std::printf("type afterwards: %d\n", gpu.properties(pointer).type);
    tenant.blocks.pop_back();
  }

  void query(const Tenant& tenant) {
    const Block& block = tenant.blocks[below(tenant.blocks.size())];
    const void* inside = offset(block.pointer, below(block.expected.size()));
    const Tenant& other = tenants_[below(tenants_.size())];
    const Gpu& gpu = other.gpu ? *other.gpu : *tenant.gpu;
    const Properties found = gpu.properties(inside);
    const Range range = gpu.range(inside);
    std::printf("query: type %d, page %zu, device %td, same id %d, is base %d, size %zu\n", found.type,
                found.page_size, std::ranges::find(gpu.devices, found.device) - gpu.devices.begin(),
                found.id == gpu.properties(block.pointer).id, range.base == address_of(block.pointer),
                range.size);
  }

  // A copy, a region copy or a fill that ends at the end of its blocks as often as not.
  void move_bytes(Tenant& tenant) {
    Gpu& gpu = *tenant.gpu;
    const std::size_t count = tenant.blocks.size();
    const std::size_t first = below(count);
    Block& to = tenant.blocks[first];
    const Block& from = tenant.blocks[(first + 1 + below(count - 1)) % count];
    const Bytes size = 1 + below(std::min(to.expected.size(), from.expected.size()));
    const auto start_in = [&](const Block& block) {
      return below(2) == 0 ? block.expected.size() - size : below(block.expected.size() - size + 1);
    };
    const Bytes to_start = start_in(to);
    const Bytes from_start = start_in(from);
    void* target = offset(to.pointer, to_start);
    const void* source = offset(from.pointer, from_start);

    const bool immediate = submits_ && below(2) == 0;
    if (tenant.recorded == nullptr) tenant.recorded = gpu.new_list();
    auto* list = immediate ? gpu.list() : tenant.recorded;
    const std::uint64_t form = below(3);
    ze_result_t result{};
    if (form == 0) {
      const Data bytes = pattern(size, below(1000));
      result = zeCommandListAppendMemoryFill(list, target, bytes.data(), 1, size, nullptr, 0, nullptr);
      std::memset(&to.expected[to_start], bytes[0], size);
      if (on_simulator_ && immediate) {
        gpu.write(target, bytes);
        std::memcpy(&to.expected[to_start], bytes.data(), size);
      }
    } else if (form == 1) {
      result = zeCommandListAppendMemoryCopy(list, target, source, size, nullptr, 0, nullptr);
      std::memcpy(&to.expected[to_start], &from.expected[from_start], size);
    } else {
      // Two rows, the second of which ends where the range does.
      const auto width = static_cast<std::uint32_t>(1 + below((size + 1) / 2));
      const auto pitch = static_cast<std::uint32_t>(size - width);
      const ze_copy_region_t box{0, 0, 0, width, pitch < width ? 1U : 2U, 0};
      result = zeCommandListAppendMemoryCopyRegion(list, target, &box, std::max(pitch, width), 0, source,
                                                   &box, std::max(pitch, width), 0, nullptr, 0, nullptr);
      for (Bytes row = 0; row < box.height; ++row) {
        std::memcpy(&to.expected[to_start + row * pitch], &from.expected[from_start + row * pitch], width);
      }
    }
    std::printf("move %zu by %zu: %#x\n", size, form, result);
    if (immediate) return;
    if (submits_) std::printf("execute: %#x\n", gpu.execute(list));
    REQUIRE_ZE(zeCommandListReset(list));
  }

  void close(Tenant& tenant) {
    while (!tenant.blocks.empty()) release(tenant, 0, false);
    tenant = {};
  }

  std::mt19937 random_;
  bool on_simulator_;
  bool submits_;
  std::array<Tenant, 3> tenants_;
  std::set<std::uint64_t> ids_;
};

void expect_same_lines(const std::string& bare, const std::string& layered) {
  std::istringstream left(bare);
  std::istringstream right(layered);
  std::string without;
  std::string with;
  for (int line = 1; std::getline(left, without) && std::getline(right, with); ++line) {
    ASSERT_EQ(without, with) << "at line " << line;
    ASSERT_NE(with, "bytes are right: 0") << "at line " << line;
  }
  EXPECT_EQ(bare.size(), layered.size());
  EXPECT_NE(bare, "");
}

void expect_no_difference(const std::string& model, const Environment& env, std::uint32_t seed, int steps) {
  const auto program = [&](bool is_pooled) {
    return [=] {
      RandomProgram(seed, model).run(steps);
      if (!is_pooled) return;
      const zemem_stats_t stats = Gpu().stats();
      EXPECT_GT(stats.pooled_requests, stats.requests / 10) << "too little was pooled to prove anything";
    };
  };
  const Outcome bare = in_child({.model = model, .env = env, .layer = false}, program(false));
  std::vector<Words> modes{{"--check=basic"}, {"--check=full", "--guard=off"}};
  if (model == "host") modes.push_back({"--check=full", "--guard=after"});
  for (const Words& flags : modes) {
    SCOPED_TRACE(flags.back() + ", seed " + std::to_string(seed));
    // No guarded block is pooled.
    const Outcome layered =
        in_child({.flags = flags, .model = model, .env = env}, program(flags.back() != "--guard=after"));
    expect_same_lines(bare.out, layered.out);
    EXPECT_EQ(layered.ids(), Words{}) << layered.err;
  }
}

using DifferentialOnSimulator = testing::TestWithParam<std::uint32_t>;
INSTANTIATE_TEST_SUITE_P(Seed, DifferentialOnSimulator, testing::Range(0U, 4U));

TEST_P(DifferentialOnSimulator, GivesTheSameResultsAndBytes) {
  const std::uint32_t seed = GetParam();
  const Environment env{{"ZEMEM_SIM_INTEGRATED", std::to_string(seed % 2)},
                        {"ZEMEM_SIM_DEVICES", std::to_string(1 + seed / 2)}};
  expect_no_difference("host", env, seed, 3000);
}

using DifferentialOnIntel = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Model, DifferentialOnIntel, testing::ValuesIn(intel_models), word_as_name);

TEST_P(DifferentialOnIntel, GivesTheSameResults) { expect_no_difference(GetParam(), {}, 7, 500); }

}  // namespace
}  // namespace zemem::test
