// When modules are compiled and by which process, with scripted_engine.c as the witness and the culprit.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "kernels/module.hpp"

namespace zemem::test {
namespace {

// A line of the scripted engine's journal.
struct EngineBuild {
  pid_t worker = 0;
  pid_t compiler = 0;
  bool vectorises = false;
};

// The first is the check of known answers.
std::vector<EngineBuild> engine_builds() {
  std::istringstream journal(read_file(scratch("journal")));
  std::vector<EngineBuild> builds;
  for (EngineBuild build; journal >> build.worker >> build.compiler >> build.vectorises;)
    builds.push_back(build);
  return builds;
}

std::string real_engine() {
  const std::string icd = read_file(prefix_of(Engine::intel) + "/etc/OpenCL/vendors/intel-ocl-cpu.icd");
  return icd.substr(0, icd.find('\n'));
}

std::string scripted_engine() { return test_file("libscripted_engine.so"); }

Options scripted(const std::string& script, Environment env = {}) {
  env.insert({{"OCL_ICD_FILENAMES", scripted_engine() + ':' + real_engine()},
              {"REAL_ENGINE", real_engine()},
              {"ENGINE_JOURNAL", scratch("journal")},
              {"ENGINE_SCRIPT", script},
              {"XDG_CACHE_HOME", scratch("cache")},
              {"ASAN_OPTIONS", "detect_leaks=0"}});
  return {.env = env, .layer = false};
}

// Each flag makes it another build.
void build_and_run(Gpu& gpu, const char* flag = "") {
  const OnDevice<int> from(gpu, {1, 42}), to(gpu, {0});
  auto* kernel = gpu.new_kernel("shift", gpu.new_module(flag, spirv_of("no_lines")));
  launch(gpu, with_arguments(kernel, from.pointer, to.pointer));
  EXPECT_EQ(to.read(), std::vector{42});
}

void build_once() {
  Gpu gpu;
  build_and_run(gpu);
}

// False if that takes so long that it will never happen.
bool comes_true(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) usleep(10'000);
  return condition();
}

bool comes_to_an_end(pid_t process) {
  return comes_true([&] {
    const std::string status = read_file("/proc/" + std::to_string(process) + "/stat");
    return status.empty() || contains(status, ") Z ");
  });
}

class Builds : public testing::Test {
  void SetUp() override { NEEDS(Engine::intel); }
};

TEST_F(Builds, AreCachedByModuleOptionsAndTheEnginesVariables) {
  const auto builds_after = [](const Environment& env, const std::function<void()>& body) {
    EXPECT_SILENT(in_child(scripted("", env), body));
    return engine_builds().size();
  };
  EXPECT_EQ(builds_after({}, build_once), 2);
  EXPECT_EQ(builds_after({{"UNRELATED", "1"}}, build_once), 2);
  EXPECT_EQ(builds_after({},
                         [] {
                           Gpu gpu;
                           build_and_run(gpu, "-cl-mad-enable");
                           gpu.new_kernel("shift", gpu.new_module("", spirv_of("no_lines")));
                         }),
            3);
  const std::string other = spirv_with_kernel("other");
  EXPECT_EQ(builds_after({},
                         [&] {
                           Gpu gpu;
                           gpu.new_kernel("other", gpu.new_module("", other));
                         }),
            4);
  EXPECT_EQ(builds_after({{"CL_CONFIG_CPU_TARGET_ARCH", "corei7"}}, build_once), 6);
}

TEST_F(Builds, AreMadeAgainByAnEngineThatHasChanged) {
  const std::string copy = scratch("engine.so");
  run_program({"cp", scripted_engine(), copy});
  const Options options = scripted("", {{"OCL_ICD_FILENAMES", copy + ':' + real_engine()}});
  in_child(options, build_once);
  in_child(options, [&] { append_to_file(copy, "a new version"); });
  in_child(options, build_once);
  EXPECT_EQ(engine_builds().size(), 4);
}

TEST_F(Builds, AreKeptWhereTheSettingsSay) {
  for (const auto& off : {std::pair{"ZEMEM_SIM_CACHE", " Off"}, {"ZEMEM_SIM_CACHE_SIZE", "0"}})
    EXPECT_SILENT(in_child(scripted("", {off}), build_once));
  EXPECT_SILENT(in_child(scripted("", {{"ZEMEM_SIM_CACHE", scratch("journal/no folder")}}), build_once));
  in_child(scripted("", {{"ZEMEM_SIM_CACHE", std::filesystem::relative(scratch("named"))}}), [] {
    std::filesystem::create_directories(scratch("far/from/the/start"));
    std::filesystem::current_path(scratch("far/from/the/start"));
    build_once();
  });
  in_child(scripted("", {{"XDG_CACHE_HOME", ""}, {"HOME", scratch("home")}}), build_once);
  EXPECT_FALSE(std::filesystem::exists(scratch("cache")));
  EXPECT_TRUE(std::filesystem::exists(scratch("named/zemem-tally")));
  EXPECT_TRUE(std::filesystem::exists(scratch("home/.cache/zemem/zemem-tally")));
}

TEST_F(Builds, ShareAProcessUntilItHasGrown) {
  in_child(scripted("..g"), [] {
    Gpu gpu;
    for (const char* flag : {"", "-cl-mad-enable", "-cl-no-signed-zeros"}) build_and_run(gpu, flag);
  });
  const auto builds = engine_builds();
  EXPECT_EQ(builds.at(2).worker, builds.at(0).worker);
  EXPECT_NE(builds.at(3).worker, builds.at(2).worker);
}

TEST_F(Builds, AreTriedAgainAfterACrashAndAtLastWithoutTheVectoriser) {
  EXPECT_SILENT(in_child(scripted(".cc"), [] {
    Gpu gpu;
    build_and_run(gpu);
    build_and_run(gpu, "-cl-mad-enable");
  }));
  std::vector<bool> vectorised;
  for (const EngineBuild& build : engine_builds()) vectorised.push_back(build.vectorises);
  EXPECT_EQ(vectorised, (std::vector{true, true, true, false, true}));
}

TEST_F(Builds, ThatFailWithTheChecksAreMadeWithoutThemAndTheRunSaysSo) {
  Options options = scripted(".ccc");
  options.layer = true;
  options.flags = {"--check=full", "--kernel-checks=all"};
  const Outcome run = in_child(options, build_once);
  EXPECT_HAS(run.err, "such as shift, were not fully checked: the engine could not build the checks");
  EXPECT_EQ(run.ids(), Words{}) << run;
}

TEST_F(Builds, GoOnAfterTheEngineCrashesExitsOrLoops) {
  in_child(scripted(".cccel"), [] {
    Gpu gpu;
    for (const char* message : {" crashed on this module, with signal 11. It may be malformed.\nlast words",
                                " could not build this module.\ngiving up", " was stopped after too long"}) {
      const Built built = try_build(gpu, spirv_of("no_lines"));
      EXPECT_EQ(built.result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
      EXPECT_HAS(built.log, message);
    }
    build_and_run(gpu);
    kill(engine_builds().back().worker, SIGKILL);
    build_and_run(gpu, "-cl-mad-enable");
    kill(engine_builds().back().compiler, SIGKILL);
    build_and_run(gpu, "-cl-no-signed-zeros");
  });
}

TEST_F(Builds, LeaveTheProgramNoChildAndHoldNoneOfItsPipes) {
  for (const int adopts_orphans : {0, 1}) {
    in_child(scripted("", {{"ZEMEM_SIM_CACHE", "off"}}), [&] {
      prctl(PR_SET_CHILD_SUBREAPER, adopts_orphans);
      std::array<int, 2> ends{};
      ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
      build_once();
      EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1);
      close(ends[1]);
      char byte = 0;
      EXPECT_EQ(read(ends[0], &byte, 1), 0);
    });
  }
}

TEST_F(Builds, GoOnWhenTheProgramReplacesEveryDescriptor) {
  in_child(scripted(""), [] {
    Gpu gpu;
    build_and_run(gpu);
    const int file = open(scratch("own").c_str(), O_CREAT | O_RDWR, 0600);
    std::vector<int> replaced;
    for (int number = 3; number < 1024; ++number) {
      if (fcntl(number, F_GETFD) >= 0) replaced.push_back(dup2(file, number));
    }
    EXPECT_TRUE(comes_to_an_end(engine_builds().back().compiler));
    build_and_run(gpu, "-cl-mad-enable");
    for (const int number : replaced) EXPECT_EQ(write(number, "x", 1), 1);
    EXPECT_EQ(read_file(scratch("own")), std::string(replaced.size(), 'x'));
  });
}

TEST_F(Builds, RunSideBySideAndEndWithAKilledProgramWhoseForkLivesOn) {
  Options options = scripted(".h");
  options.status = 128 + SIGKILL;
  in_child(options, [] {
    Gpu gpu;
    std::thread([&] { try_build(gpu, spirv_of("no_lines"), {.flags = "-cl-mad-enable"}); }).detach();
    ASSERT_TRUE(comes_true([] { return engine_builds().size() == 2; }));
    build_and_run(gpu);
    const pid_t heir = fork();
    if (heir == 0) _exit(static_cast<int>(sleep(200)));
    write_file(scratch("heir"), std::to_string(heir));
    raise(SIGKILL);
  });
  EXPECT_EQ(engine_builds().size(), 3);
  for (const EngineBuild& build : engine_builds())
    EXPECT_TRUE(comes_to_an_end(build.worker) && comes_to_an_end(build.compiler));
  kill(std::stoi(read_file(scratch("heir"))), SIGKILL);
}

TEST_F(Builds, LeaveNoProcessForATestRunToWaitFor) {
  Options options = scripted("");
  options.layer = true;
  options.flags = {"--error-exitcode=1"};
  EXPECT_SILENT(in_child(options, build_once));
  EXPECT_EQ(kill(engine_builds().at(1).compiler, 0), -1);
}

TEST_F(Builds, PassOverAnEngineThatGivesAWrongAnswerAndRememberIt) {
  const auto info = [](const Environment& env) {
    return run_program({zemem_command(), "info", "--simulate"}, scripted("w", env).env).out;
  };
  const std::string alone = info({{"ZEMEM_SIM_ENGINE", scripted_engine()}});
  EXPECT_HAS(alone, "engine           none.");
  EXPECT_HAS(alone, "fmod(4.5, 1.25) in float gives 1.25 and not 0.75");
  EXPECT_HAS(alone, "Install intel-opencl-rt");
  EXPECT_HAS(info({}), real_engine());
  EXPECT_EQ(engine_builds().size(), 1);
}

using CachedBuilds = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, CachedBuilds, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(CachedBuilds, RunWithNoCompilerAndAreMadeAgainWhenDamaged) {
  NEEDS(GetParam());
  const Options options = on(GetParam(), {.env = {{"ZEMEM_SIM_CACHE", scratch("cache")}}, .layer = false});
  const auto starts_a_compiler = [] {
    sigset_t signals{};
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    build_once();
    sigpending(&signals);
    return sigismember(&signals, SIGCHLD) == 1;
  };
  in_child(options, [&] { EXPECT_TRUE(starts_a_compiler()); });
  in_child(options, [&] { EXPECT_FALSE(starts_a_compiler()); });
  EXPECT_SILENT(in_child(options, [&] {
    for (const auto& file : std::filesystem::directory_iterator(scratch("cache")))
      std::filesystem::resize_file(file, file.file_size() / 2);
    EXPECT_TRUE(starts_a_compiler());
  }));
}

}  // namespace
}  // namespace zemem::test
