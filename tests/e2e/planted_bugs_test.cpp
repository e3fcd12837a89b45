// Sixteen common bugs, each beside its corrected twin, for every size and kind of memory that it can have.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

struct Scene {
  Gpu& gpu;
  Kind kind;
  Bytes size;
  bool is_wrong;

  void* allocate() const { return MARKED("allocated at", gpu.allocate(kind, size)); }
  void free(void* block) const { MARKED("freed at", gpu.free(block)); }
  // The wrong program's call is refused with this result, and the twin's succeeds.
  void expect_refusal(ze_result_t result, ze_result_t refusal = ZE_RESULT_ERROR_INVALID_ARGUMENT) const {
    EXPECT_EQ(result, is_wrong ? refusal : ZE_RESULT_SUCCESS);
  }
  // One byte more for the wrong program.
  Bytes reach() const { return size + (is_wrong ? 1 : 0); }
};

void leak_at_exit(const Scene& scene) {
  void* block = scene.allocate();
  if (!scene.is_wrong) scene.free(block);
  scene.gpu.context = nullptr;
}

void leak_at_context_destroy(const Scene& scene) {
  void* block = scene.allocate();
  if (!scene.is_wrong) scene.free(block);
  scene.gpu.destroy_context();
}

void double_free(const Scene& scene) {
  void* block = scene.allocate();
  if (scene.is_wrong) scene.free(block);
  scene.expect_refusal(MARKED("at", zeMemFree(scene.gpu.context, block)));
}

void interior_free(const Scene& scene) {
  void* block = scene.allocate();
  scene.expect_refusal(MARKED("at", zeMemFree(scene.gpu.context, offset(block, scene.is_wrong ? 16 : 0))));
  if (scene.is_wrong) scene.free(block);
}

void foreign_free(const Scene& scene) {
  Data ordinary(scene.size);
  void* block = scene.allocate();
  scene.expect_refusal(MARKED("at", zeMemFree(scene.gpu.context, scene.is_wrong ? ordinary.data() : block)));
  if (scene.is_wrong) scene.free(block);
}

void free_through_another_context(const Scene& scene) {
  const Gpu other;
  void* block = scene.allocate();
  EXPECT_OK(MARKED("at", zeMemFree(scene.is_wrong ? other.context : scene.gpu.context, block)));
}

void copy_past_the_end(const Scene& scene) {
  void* block = scene.allocate();
  const Data source(scene.size + 1);
  scene.expect_refusal(MARKED("at", append_copy(scene.gpu.list(), block, source.data(), scene.reach())));
  scene.free(block);
}

void fill_past_the_end(const Scene& scene) {
  void* block = scene.allocate();
  scene.expect_refusal(MARKED("at", append_fill(scene.gpu.list(), block, scene.reach())));
  scene.free(block);
}

void overlapping_copy(const Scene& scene) {
  void* block = scene.allocate();
  EXPECT_OK(MARKED("at", append_copy(scene.gpu.list(), offset(block, 32), block, scene.is_wrong ? 33 : 32)));
  scene.free(block);
}

void copy_from_freed(const Scene& scene) {
  void* block = scene.allocate();
  Data target(scene.size);
  if (scene.is_wrong) scene.free(block);
  scene.expect_refusal(MARKED("at", append_copy(scene.gpu.list(), target.data(), block, scene.size)));
  if (!scene.is_wrong) scene.free(block);
}

void free_between_recording_and_executing(const Scene& scene) {
  void* block = scene.allocate();
  void* target = scene.gpu.allocate(Kind::host, scene.size);
  auto* list = scene.gpu.new_list();
  EXPECT_OK(MARKED("recorded at", append_copy(list, target, block, scene.size)));
  if (scene.is_wrong) scene.free(block);
  scene.expect_refusal(MARKED("at", scene.gpu.execute(list)));
  if (!scene.is_wrong) scene.free(block);
  scene.gpu.free(target);
}

void host_write_past_the_end(const Scene& scene) {
  auto* block = static_cast<char*>(scene.allocate());
  block[scene.reach() - 1] = 1;
  MARKED("at", scene.gpu.free(block));
}

void host_write_after_free(const Scene& scene) {
  auto* block = static_cast<char*>(scene.allocate());
  if (scene.is_wrong) scene.free(block);
  block[5] = 1;
  if (!scene.is_wrong) scene.free(block);
}

void request(const Scene& scene, Bytes size, std::size_t alignment, ze_result_t refusal) {
  void* block = &size;
  scene.expect_refusal(MARKED("at", scene.gpu.try_allocate(scene.kind, size, &block, {alignment})), refusal);
  EXPECT_EQ(block == nullptr, scene.is_wrong);
  if (!scene.is_wrong) scene.free(block);
}

void size_0(const Scene& scene) {
  request(scene, scene.is_wrong ? 0 : scene.size, 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
}

void alignment_3(const Scene& scene) {
  request(scene, scene.size, scene.is_wrong ? 3 : 4, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
}

void size_over_the_limit(const Scene& scene) {
  request(scene, scene.size + (scene.is_wrong ? default_max_alloc : 0), 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
}

enum class FoundIn { basic_mode, basic_mode_if_pooled, full_mode };

struct Bug {
  const char* name;
  void (*plant)(const Scene&);
  const char* id;
  const char* says;
  Words stacks;  // each is also the label of a MARKED line
  FoundIn found_in = FoundIn::basic_mode;
  bool touches_from_host = false;
};

#define BUG(function, ...) \
  Bug { #function, function, __VA_ARGS__ }
const std::vector<Bug> bugs{
    BUG(leak_at_exit, "leak", "still live at exit", {"allocated at"}),
    BUG(leak_at_context_destroy, "leak", "still live at zeContextDestroy", {"allocated at"}),
    BUG(double_free, "double-free", "freed already", {"at", "freed at", "allocated at"}),
    BUG(interior_free, "interior-free", "16 bytes into", {"at", "allocated at"}),
    BUG(foreign_free, "foreign-free", "not a Level Zero allocation", {"at"}),
    BUG(free_through_another_context, "context-mismatch", "another context", {"at", "allocated at"}),
    BUG(copy_past_the_end, "out-of-bounds", "1 byte past its end", {"at", "allocated at"}),
    BUG(fill_past_the_end, "out-of-bounds", "1 byte past its end", {"at", "allocated at"}),
    BUG(overlapping_copy, "copy-overlap", "33 bytes at offset 32", {"at", "allocated at"}),
    BUG(copy_from_freed, "use-after-free", "at offset 0 of a freed", {"at", "freed at", "allocated at"},
        FoundIn::basic_mode_if_pooled),
    BUG(free_between_recording_and_executing, "use-after-free", "freed since then",
        {"at", "recorded at", "freed at", "allocated at"}, FoundIn::full_mode),
    BUG(host_write_past_the_end, "overrun", "right after the end", {"at", "allocated at"}, FoundIn::full_mode,
        true),
    BUG(host_write_after_free, "write-after-free", "at offset 5", {"freed at", "allocated at"},
        FoundIn::full_mode, true),
    BUG(size_0, "bad-size", "of 0 bytes", {"at"}),
    BUG(alignment_3, "bad-alignment", "alignment 3", {"at"}),
    BUG(size_over_the_limit, "over-max-alloc", "4294959104", {"at"}),
};
#undef BUG

constexpr Bytes pooled_size = 100;
constexpr Bytes unpooled_size = 128 * KiB;

class PlantedBug : public testing::TestWithParam<Bug> {
 protected:
  static void for_each_block(const std::function<void(Kind, Bytes)>& visit) {
    for (const Kind kind : all_kinds) {
      if (kind == Kind::device && GetParam().touches_from_host) continue;
      for (const Bytes size : {pooled_size, unpooled_size}) {
        SCOPED_TRACE(name_of(kind) + " memory, " + std::to_string(size) + " bytes");
        visit(kind, size);
      }
    }
  }

  static void plant(Kind kind, Bytes size, bool is_wrong) {
    Gpu gpu;
    GetParam().plant({gpu, kind, size, is_wrong});
  }
};
INSTANTIATE_TEST_SUITE_P(Of16, PlantedBug, testing::ValuesIn(bugs),
                         [](const auto& bug) { return std::string(bug.param.name); });

TEST_P(PlantedBug, IsFoundWithItsLinesInFullMode) {
  const Bug& bug = GetParam();
  for_each_block([&](Kind kind, Bytes size) {
    const Outcome run =
        in_child({.flags = {"--check=full"}, .model = "tgllp"}, [&] { plant(kind, size, true); });
    EXPECT_EQ(run.ids(), Words{bug.id}) << run;
    EXPECT_HAS(run.finding(bug.id).text, bug.says);
    for (const std::string& label : bug.stacks) EXPECT_STACK(run, bug.id, label, label);
    if (bug.stacks.size() > 1) {
      EXPECT_HAS(run.finding(bug.id).text, std::to_string(size) + "-byte " + name_of(kind) + " block");
    }
  });
}

TEST_P(PlantedBug, HasASilentTwinAndIsFoundInBasicModeIfItCanBe) {
  const Bug& bug = GetParam();
  const auto twins = [] { for_each_block([](Kind kind, Bytes size) { plant(kind, size, false); }); };
  EXPECT_SILENT(in_child({.model = "tgllp"}, twins));
  EXPECT_SILENT(in_child({.flags = {"--check=full"}}, twins));
  // Here the layer says once that the driver's copies do not execute.
  EXPECT_EQ(in_child({.flags = {"--check=full"}, .model = "tgllp"}, twins).ids(), Words{});

  if (bug.found_in == FoundIn::full_mode) return;
  for (const auto& [kind, size] : {std::pair{Kind::device, pooled_size}, {Kind::host, unpooled_size}}) {
    if (size == unpooled_size && bug.found_in == FoundIn::basic_mode_if_pooled) continue;
    const Outcome run = in_child({.model = "tgllp"}, [kind = kind, size = size] { plant(kind, size, true); });
    EXPECT_EQ(run.ids(), Words{bug.id}) << run;
    if (bug.stacks[0] != "at") continue;
    EXPECT_STACK(run, bug.id, "at", "at");
  }
}

}  // namespace
}  // namespace zemem::test
