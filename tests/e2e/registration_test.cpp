// How the layer gets into a process, and what it brings with it.
#include <filesystem>
#include <sstream>

#include "intercept.hpp"
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

bool has_layer(const Gpu& gpu) { return gpu.extension<void()>("zememGetStats") != nullptr; }

// Intel's validation layer refuses these flags, and the simulator ignores them.
bool has_validation(const Gpu& gpu) {
  const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0xff};
  ze_context_handle_t context = nullptr;
  return zeContextCreate(gpu.driver, &desc, &context) == ZE_RESULT_ERROR_INVALID_ENUMERATION;
}

void use_one_pooled_block() {
  const Gpu gpu;
  void* block = gpu.allocate(Kind::device, 256);
  EXPECT_TRUE(gpu.in_slab(block));
  gpu.free(block);
}

Words output_words(const Words& command) {
  const Outcome run = run_program(command);
  EXPECT_EQ(run.status, 0) << run;
  Words words;
  std::istringstream text(run.out);
  for (std::string word; text >> word;) words.push_back(word);
  return words;
}

bool contains(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST(Registration, ZeEnableLayersIsAListAsPeopleTypeIt) {
  for (const char* list : {"zemem", "ZEMEM", " zemem , ", ",zemem", "zemem,zemem"}) {
    EXPECT_SILENT(in_child({.late_env = {{"ZE_ENABLE_LAYERS", list}}}, use_one_pooled_block)) << list;
  }
}

TEST(Registration, AnUnsetOrEmptyListTurnsTheLayerOff) {
  const auto body = [] { EXPECT_FALSE(has_layer(Gpu())); };
  EXPECT_SILENT(in_child({.layer = false}, body));
  EXPECT_SILENT(in_child({.late_env = {{"ZE_ENABLE_LAYERS", ""}}}, body));
}

TEST(Registration, AnUnknownOrMissingLayerIsNamedAndTheOthersRun) {
  for (const std::string name : {"zemme", "/no/such/layer.so"}) {
    const Outcome run = in_child({.late_env = {{"ZE_ENABLE_LAYERS", name + ",zemem"}}}, use_one_pooled_block);
    EXPECT_TRUE(run.says(name)) << run;
  }
}

TEST(Registration, TheFirstLayerIsNearestTheApplication) {
  const std::string other = test_file("libprinting_layer.so");
  const Outcome above =
      in_child({.late_env = {{"ZE_ENABLE_LAYERS", other + ",zemem"}}}, use_one_pooled_block);
  const Outcome below =
      in_child({.late_env = {{"ZE_ENABLE_LAYERS", "zemem," + other}}}, use_one_pooled_block);
  EXPECT_EQ(above.out, "saw 256\n");
  EXPECT_TRUE(below.out.starts_with("saw ") && below.out != above.out) << below;
}

TEST(Registration, IntelsValidationLayerRunsOnlyWhenAskedFor) {
  const auto expect_validation = [](Environment env, bool expected) {
    env["ZE_ENABLE_PARAMETER_VALIDATION"] = "1";
    in_child({.env = env}, [&] {
      use_one_pooled_block();
      EXPECT_EQ(has_validation(Gpu()), expected);
    });
  };
  expect_validation({}, false);
  expect_validation({{"ZE_ENABLE_LAYERS", "validation,zemem"}}, true);
  expect_validation({{"ZE_ENABLE_LAYERS", "zemem,validation"}}, true);
  expect_validation({{"ZE_ENABLE_VALIDATION_LAYER", "1"}}, true);
}

TEST(Registration, AChildProcessDoesNotTakeTheLayersSwitchForTheUsers) {
  in_child({.env = {{"ZE_ENABLE_PARAMETER_VALIDATION", "1"}}, .late_env = {{"STARTED_BY", "env"}}}, [] {
    use_one_pooled_block();
    EXPECT_FALSE(has_validation(Gpu()));
  });
}

TEST(Registration, ZelLibraryPathDoesNotKeepTheLayerOut) {
  Dl_info loader{};
  ASSERT_NE(dladdr(dlsym(RTLD_NEXT, "zeInit"), &loader), 0);
  const std::string folder = std::filesystem::path(loader.dli_fname).parent_path();
  EXPECT_SILENT(in_child({.env = {{"ZEL_LIBRARY_PATH", folder}}}, use_one_pooled_block));
}

TEST(Registration, ALibraryThatCallsZeInitFromItsConstructorGetsTheLayer) {
  const Outcome run = run_under_zemem({.flags = {"--log-level=info"}}, {test_file("links_owning_library")});
  EXPECT_EQ(run.summary().value_or(Summary{}).requests, 1U) << run;
}

TEST(Registration, EvalOfZememEnvIsAsGoodAsZememRun) {
  const std::string script = R"sh(eval "$("$0" env --simulate=tgllp --relaxed)"; "$1" 8147483648 >&2; echo $?
                                  unset ZE_ENABLE_LAYERS; "$1" 8147483648 >&2; echo $?)sh";
  const Outcome run = run_program({"sh", "-c", script, zemem_command(), installed("bin/levelZeroAlloc")},
                                  {{"LSAN_OPTIONS", "detect_leaks=0"}});
  EXPECT_EQ(run.out, "0\n1\n") << run;
}

TEST(Registration, AProcessWithoutLevelZeroGetsNoCxxRuntimeAndNoMessage) {
  const Outcome run = run_under_zemem({.flags = {"--log-level=trace"}}, {"cat", "/proc/self/maps"});
  EXPECT_TRUE(contains(run.out, "libzemem_preload.so"));
  for (const char* library : {"libstdc++", "libgcc_s", "libzemem_layer", "libze_loader"}) {
    EXPECT_FALSE(contains(run.out, library)) << library;
  }
  EXPECT_SILENT(run);
}

TEST(Registration, TheLayerAndTheSimulatorExportOnlyTheirEntryPoints) {
  for (const std::string library : {"layer", "simulator"}) {
    const Words symbols =
        output_words({"nm", "-Dj", "--defined-only", installed("lib/zemem/libzemem_" + library + ".so")});
    EXPECT_NE(std::ranges::find(symbols, "zeGetMemProcAddrTable"), symbols.end());
    for (const std::string& symbol : symbols) {
      const bool is_layer_entry = symbol.starts_with("zelLoader") || symbol.starts_with("zememLayer");
      const bool is_opencl_entry = symbol.starts_with("cl") && contains(symbol, "Layer");
      EXPECT_TRUE(symbol.ends_with("ProcAddrTable") ||
                  (library == "layer" ? is_layer_entry : is_opencl_entry))
          << symbol;
    }
  }
}

TEST(Registration, TheLayerBorrowsNeitherTheLoaderNorALogger) {
  const std::string layer = installed("lib/zemem/libzemem_layer.so");
  const Words symbols = output_words({"nm", "-Dj", "--undefined-only", layer});
  EXPECT_FALSE(symbols.empty());
  for (const std::string& symbol : symbols) {
    // These two variables are the preload's.
    if (symbol == "zememPreloadFacts" || symbol == "zememBeforeBareExit") continue;
    EXPECT_FALSE(symbol.starts_with("ze") || contains(symbol, "spdlog") || contains(symbol, "3fmt"))
        << symbol;
  }
  for (const std::string& word : output_words({"readelf", "--dynamic", layer})) {
    for (const char* library : {"libze_loader", "libspdlog", "libfmt"}) {
      EXPECT_FALSE(contains(word, library)) << word;
    }
  }
}

TEST(Registration, LibunwindNeverCapturesExceptionHandling) {
  const Outcome run = run_under_zemem({.late_env = {{"LD_DEBUG", "bindings"}, {"LD_BIND_NOW", "1"}}},
                                      {test_file("reopens_loader")});
  int of_the_layer = 0;
  std::istringstream lines(run.err);
  for (std::string line; std::getline(lines, line);) {
    if (!contains(line, "`_Unwind_")) continue;
    const std::string user = line.substr(0, line.find(" to "));
    of_the_layer += contains(user, "libzemem_layer") ? 1 : 0;
    EXPECT_EQ(contains(line, "libunwind"), contains(user, "libunwind")) << line;
  }
  EXPECT_GT(of_the_layer, 0);
}

class Refill : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(By, Refill, testing::Values("zesInit", "zeInitDrivers", "stub"), word_as_name);

TEST_P(Refill, OfTheLoadersTableLetsNoFreePassTheLayerBy) {
  if (GetParam() != "stub") {
    SKIP_WITHOUT(newer::init_drivers);
  }
  // The sanitizers refuse RTLD_DEEPBIND.
  for (const std::string& use :
       sanitized ? Words{"linked", "opened"} : Words{"linked", "opened", "deep_bound"}) {
    // With two drivers the loader writes entries of its own.
    for (const int drivers : {1, 2}) {
      Options options = intercepted({});
      options.drivers = drivers;
      const Outcome run = run_under_zemem(
          options, {test_file("initialises_late_" + use), test_file("libintercepting_layer.so"), GetParam()});
      EXPECT_EQ(run.out, "free: 0\nneighbour: intact\nfree gave 0\n") << use << ", " << drivers;
      EXPECT_SILENT(run);
    }
  }
}

TEST(SymbolicLoader, HasItsRefillsHiddenToo) {
  const Outcome run =
      run_under_zemem({.flags = {"--log-level=info"}}, {test_file("has_loader_with_called_getter")});
  EXPECT_EQ(run.out, "hidden\n");
  EXPECT_HAS(run.err, "pooling up to 64 KiB");
}

TEST(SymbolicLoader, WhoseRefillsCannotBeHiddenGetsNoPoolUnasked) {
  const Words program{test_file("has_loader_with_inlined_getter")};
  const Outcome run = run_under_zemem({.flags = {"--log-level=info"}}, program);
  EXPECT_EQ(run.out, "exposed\n");
  EXPECT_HAS(run.err, "no pooling (with this loader, a free could pass the layer by");
  EXPECT_HAS(run_under_zemem({.flags = {"--log-level=info", "--pool=on"}}, program).err,
             "pooling up to 64 KiB");
}

}  // namespace
}  // namespace zemem::test
