// Finding and opening an engine, and what that may and may not do to the program's process.
#include <sys/wait.h>

#include <csignal>

#include "kernels/module.hpp"

namespace zemem::test {
namespace {

Outcome info_with(const Environment& env) {
  return run_program({zemem_command(), "info", "--simulate"}, env);
}

// Runs one kernel, which sets a number in device memory to 4.
int* run_a_kernel(Gpu& gpu) {
  auto* numbers = static_cast<int*>(gpu.allocate(Kind::device, 8));
  gpu.write(numbers, Data{12, 0, 0, 0, 3, 0, 0, 0});
  launch(gpu, with_arguments(gpu.new_kernel("divide", gpu.new_module("", spirv_of("features"))), numbers));
  EXPECT_EQ(gpu.read(numbers, 1), Data{4});
  return numbers;
}

TEST(NoEngine, ARealModuleFailsWithOneMessageAndTheBuiltInKernelsStillRun) {
  const Environment none{{"ZEMEM_SIM_ENGINE", " None "}};
  const Outcome run = in_child({.env = none}, [] {
    Gpu gpu;
    for (int attempt = 0; attempt < 2; ++attempt) {
      const Built built = try_build(gpu, spirv_of("features"));
      EXPECT_EQ(built.result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
      EXPECT_HAS(built.log, "intel-opencl-rt");
    }
    const OnDevice byte(gpu, Data{0});
    EXPECT_OK(gpu.store(byte.pointer, 0, 5));
    EXPECT_EQ(byte.read(), Data{5});
  });
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run;
  EXPECT_TRUE(run.says("intel-opencl-rt") && run.says("pocl-cpu")) << run;
  EXPECT_HAS(info_with(none).out, "engine           none. Kernels need");
}

TEST(NoEngine, AWrongChoiceIsNamed) {
  const Outcome missing = info_with({{"ZEMEM_SIM_ENGINE", scratch("nothing")}});
  EXPECT_EQ(missing.status, 2);
  EXPECT_HAS(missing.err, "for ZEMEM_SIM_ENGINE: there is no such file");
  EXPECT_HAS(info_with({{"ZEMEM_SIM_ENGINE", "libm.so.6"}}).out,
             "Tried libm.so.6: it is not an OpenCL driver.");
}

using Engines = testing::TestWithParam<Engine>;
INSTANTIATE_TEST_SUITE_P(On, Engines, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(Engines, AreFoundInACondaEnvironmentOrChosenInAnyForm) {
  NEEDS(GetParam());
  const std::string prefix = prefix_of(GetParam());
  const std::string vendors = prefix + "/etc/OpenCL/vendors";
  const std::string icd = vendors + (GetParam() == Engine::intel ? "/intel-ocl-cpu.icd" : "/pocl.icd");
  const std::string library = read_file(icd).substr(0, read_file(icd).find('\n'));
  write_file(scratch("edited.icd"), ' ' + library + "\r\n\r\n");
  const std::vector<std::pair<std::string, std::string>> ways{{"CONDA_PREFIX", prefix},
                                                              {"OCL_ICD_VENDORS", vendors},
                                                              {"OCL_ICD_FILENAMES", "libm.so.6:" + library},
                                                              {"ZEMEM_SIM_ENGINE", prefix},
                                                              {"ZEMEM_SIM_ENGINE", library},
                                                              {"ZEMEM_SIM_ENGINE", scratch("edited.icd")}};
  for (const auto& way : ways) {
    const Outcome info = info_with({way, {"ASAN_OPTIONS", "detect_leaks=0"}});
    EXPECT_HAS(info.out, GetParam() == Engine::intel ? "engine           Intel" : "engine           Portable")
        << way.first;
    EXPECT_HAS(info.out, library);
    EXPECT_HAS(info.out, "not while kernels run");
  }
}

void on_signal(int /*number*/) {}

TEST_P(Engines, LeaveSignalsToTheProgram) {
  NEEDS(GetParam());
  in_child(on(GetParam(), {.layer = false}), [] {
    const auto handlers = [] {
      std::vector<void (*)(int)> all;
      for (int number = 1; number < NSIG; ++number) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        all.push_back(action.sa_handler);
      }
      return all;
    };
    std::signal(SIGTERM, on_signal);
    std::signal(SIGCHLD, SIG_IGN);
    const auto before = handlers();
    Gpu gpu;
    run_a_kernel(gpu);
    EXPECT_EQ(handlers(), before);

    // Any thread that does not block this signal would be ended by it, and the process with it.
    sigset_t user{};
    sigaddset(&user, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &user, nullptr);
    kill(getpid(), SIGUSR2);
    EXPECT_EQ(sigwaitinfo(&user, nullptr), SIGUSR2);
  });
}

TEST_P(Engines, LeaveTheHostToFaultOnDeviceMemoryAfterAKernel) {
  NEEDS(GetParam());
  const Outcome run = in_child(on(GetParam(), {.layer = false, .status = 128 + SIGSEGV}), [] {
    Gpu gpu;
    volatile int* number = run_a_kernel(gpu);
    std::signal(SIGSEGV, SIG_DFL);  // a sanitizer would catch it
    std::fputs("touching", stderr);
    *number = 1;
  });
  EXPECT_EQ(run.err, "touching");
}

// Intel's engine waits at exit for the kernel that is running, so here it ends a little later.
TEST_P(Engines, LetTheProgramExitWhileAKernelRunsAndMoreAreQueued) {
  NEEDS(GetParam());
  in_child(on(GetParam(), {.layer = false, .status = 7}), [] {
    Gpu gpu;
    auto* flag = new (gpu.allocate(Kind::host, 8)) std::atomic<int>(0);
    auto* module = gpu.new_module("", spirv_of("features"));
    auto* list = gpu.new_immediate_list();
    auto* first = with_arguments(gpu.new_kernel("await_host", module), flag, flag + 1);
    auto* later = gpu.new_kernel("count", module);
    for (int count = 0; count < 5000; ++count) {
      EXPECT_OK(
          zeCommandListAppendLaunchKernel(list, count == 0 ? first : later, &one_group, nullptr, 0, nullptr));
    }
    while (*flag != 1) usleep(1000);
    std::thread([flag] {
      usleep(50'000);
      *flag = 2;
    }).detach();
    std::exit(7);
  });
}

TEST_P(Engines, AreRefusedInAForkedChildWhichCanStillCopy) {
  NEEDS(GetParam());
  const Outcome run = in_child(on(GetParam(), {.layer = false}), [] {
    Gpu gpu;
    auto* kernel = gpu.new_kernel("count", gpu.new_module("", spirv_of("features")));
    launch(gpu, kernel);
    const pid_t child = fork();
    if (child == 0) {
      EXPECT_EQ(zeCommandListAppendLaunchKernel(gpu.list(), kernel, &one_group, nullptr, 0, nullptr),
                ZE_RESULT_ERROR_DEVICE_LOST);
      const Data data = pattern(2 * MiB, 1);
      EXPECT_TRUE(OnDevice(gpu, data).read() == data);
      std::exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    launch(gpu, kernel);
  });
  EXPECT_HAS(run.err, "kernel count did not run: the engine was opened before this process was forked");
}

}  // namespace
}  // namespace zemem::test
