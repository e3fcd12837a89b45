// How frames are named and folded.
#include "format/stack_text.hpp"

#include <gtest/gtest.h>

#include <random>

#include "diagnostics/python_code.hpp"
#include "format/block_purpose.hpp"
#include "format/call_name.hpp"
#include "format/function_name.hpp"
#include "format/kernel_name.hpp"
#include "format/user_frame.hpp"

namespace zemem {
namespace {

TEST(KernelName, IsTheAuthorsAndNeverAMangledType) {
  EXPECT_EQ(readable_kernel_name("blur"), "blur");
  EXPECT_EQ(readable_kernel_name("_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE_"), "main::lambda");
  EXPECT_EQ(readable_kernel_name("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZZ11buffer_readvENKUlRNS0_"
                                 "7handlerEE_clES4_E5ShiftEE"),
            "buffer_read::Shift");
  const std::string wrapped =
      "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ4blurvEUlNS0_2idILi1EEEE_EE";
  EXPECT_EQ(readable_kernel_name(wrapped), "blur::lambda");

  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = wrapped;
    damaged[4 + random() % (wrapped.size() - 4)] = wrapped[random() % wrapped.size()];
    if (round % 4 == 0) damaged.resize(4 + random() % (wrapped.size() - 4));
    EXPECT_FALSE(readable_kernel_name(damaged).starts_with("_ZTS")) << damaged;
  }
}

TEST(KernelName, KeepsItsOperationAndDataTypes) {
  const std::string indexers = "dpnp::offsets::TwoOffsets_StridedIndexer, dpnp::offsets::StridedIndexer";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dpnp::kernels::reduction_seq_krn<int, long, std::plus<long>, " + indexers + ">",
       "reduction_seq<int, long>"},
      {"dpnp::kernels::a_wrapper_krn<dpnp::kernels::abs_kernel<sycl::_V1::detail::half, std::complex<float>, "
       "(unsigned char)4> >",
       "abs<half, complex<float>>"},
      {"dpnp::sort_krn<dpnp::OneGroup<unsigned short, dpnp::Identity>, 128u>", "sort<unsigned short>"},
      {"app::Stencil<float, 3, " + indexers + ">", "app::Stencil<float, ...>"},
      {"app::solve<double, " + indexers + ">::lambda", "app::solve<double, ...>::lambda"},
      {"app::Stencil<float, 3>", "app::Stencil<float, 3>"}};
  for (const auto& [whole, brief] : cases) EXPECT_EQ(brief_kernel_name(whole), brief);
  EXPECT_EQ(readable_kernel_name("_ZTSN6Kokkos4Impl7WrapperIZ4blurvEUliE_NS_4SYCLEEE"), "blur::lambda");
  EXPECT_EQ(readable_kernel_name("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN6Kokkos4FillIdEEEE"),
            "Fill<double>");
}

TEST(FunctionName, LosesOnlyWhatSaysLittle) {
  const std::string arguments = "std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"main", "main"},
      {"<module>", "<module>"},
      {"outer.<locals>.inner", "outer.<locals>.inner"},
      {"unsigned int* sycl::_V1::malloc_device<unsigned int>", "sycl::malloc_device<unsigned int>"},
      {"Pool<" + arguments + " >::grow", "Pool<...>::grow"},
      {"bool operator< <" + arguments + " >", "operator< <...>"},
      {"Handle<" + arguments + " >::operator->", "Handle<...>::operator->"},
      {"__pyx_pf_5dpctl_6memory_6Memory_12copy", "dpctl.memory.Memory.copy"},
      {"__omp_offloading_fe00_98475e__ZN5image4blurEPfi_l17", "image::blur::omp_target"},
      {"__omp_offloading_fe00_98475e_MAIN___l5", "MAIN__::omp_target"},
      {"Handle<int>::operator unsigned long", "Handle<int>::operator unsigned long"},
      {"App::run() const::{lambda(int)#1}::operator()", "App::run() const::{lambda(int)#1}::operator()"},
      {"run(" + arguments + ")::{lambda()#2}::operator()", "run(...)::{lambda()#2}::operator()"}};
  for (const auto& [whole, brief] : cases) EXPECT_EQ(short_function_name(whole), brief);
}

TEST(FunctionName, IsShortWhateverItIsGiven) {
  const std::vector<std::string> pieces{"<",
                                        ">",
                                        "(",
                                        ")",
                                        " ",
                                        "operator",
                                        " const",
                                        "::",
                                        "::_V1",
                                        "a_long_name",
                                        "_",
                                        "5",
                                        "99999999999999999999",
                                        "_l",
                                        "_Z"};
  std::mt19937 random(5);
  for (int round = 0; round < 5000; ++round) {
    std::string name = std::array{"", "__pyx_pf_", "__omp_offloading_", "dpnp::"}[round % 4];
    for (unsigned count = random() % 60; count != 0; --count) name += pieces[random() % pieces.size()];
    ASSERT_LE(short_function_name(name).size(), longest_function_name) << name;
    ASSERT_LE(brief_kernel_name(name).size(), longest_function_name) << name;
  }
}

TEST(StackText, PutsTheUsersFramesFirstAndFoldsTheRest) {
  const snapshot::Stack stack{
      {"umfPoolMalloc", "", 0, "/opt/lib/libumf.so.1"},
      {"urUSMDeviceAlloc", "", 0, "/opt/lib/libur_loader.so.0"},
      {"float* sycl::_V1::malloc_device<float>", "", 0, "/app/libmodel.so"},
      {"load", "/app/model.cpp", 88, "/app/libmodel.so"},
      {"ffi_call", "", 0, "/usr/lib/libffi.so.8"},
      {"_call_function_pointer", "callproc.c", 923, "/env/lib/python3.12/lib-dynload/_ctypes.so"},
      {"step", "/app/train.py", 7},
      {"Module._call_impl", "/env/lib/python3.12/site-packages/torch/nn/modules/module.py", 1750},
      {"fit", "/env/lib/python3.12/site-packages/trainer/loop.py", 30},
      {"<module>", "/app/train.py", 40}};
  EXPECT_EQ(
      stack_lines(stack, Folding::runtime_frames),
      (std::vector<std::string>{"load (model.cpp:88), via sycl::malloc_device<float> [3 frames of SYCL]",
                                "from [2 frames of Python and libffi]", "from step (train.py:7)",
                                "from [2 frames of trainer and PyTorch]", "from <module> (train.py:40)"}));
  EXPECT_EQ(stack_lines(stack, Folding::none).size(), stack.size());
  EXPECT_EQ(brief_place(stack), "load (model.cpp:88) < step (train.py:7) < <module> (train.py:40)");
}

TEST(StackText, NamesAStackThatHasNoFrameOfTheUsers) {
  const snapshot::Stack stack{{"", "", 0, "libsycl.so.8"},
                              {"c10::xpu::XPUAllocator::allocate", "", 0, "libc10_xpu.so"},
                              {std::string(cut_mark)}};
  EXPECT_EQ(stack_lines(stack, Folding::runtime_frames),
            (std::vector<std::string>{"c10::xpu::XPUAllocator::allocate [2 frames of PyTorch and SYCL]",
                                      "(outer frames not recorded)"}));
}

using Lines = std::vector<std::string>;
const std::string packages = "/env/lib/python3.12/site-packages/";
const snapshot::Frame in_sycl{"sycl::_V1::malloc_device", "", 0, "/env/lib/libsycl.so.9"};
const snapshot::Frame in_dpnp{"ones", packages + "dpnp/dpnp_iface.py", 3385};

Lines folded(const snapshot::Stack& stack) { return stack_lines(stack, Folding::runtime_frames); }

TEST(StackText, GivesAPackagesUserTwoLinesAndNoneOfTheTestRunner) {
  snapshot::Stack stack{in_sycl, {"", "", 0, packages + "dpctl/memory/_memory.so"}, in_dpnp};
  for (std::uint32_t line = 1; line <= 6; ++line) stack.push_back({"f", "/app/test_f.py", line});
  stack.push_back({"pytest_pyfunc_call", packages + "_pytest/python.py", 187});
  for (const char* launcher : {"/env/bin/pytest", "<string>"}) {
    stack.push_back({"<module>", launcher, 10});
    EXPECT_EQ(folded(stack),
              (Lines{"f (test_f.py:1), via dpnp.ones [3 frames of dpnp, dpctl and SYCL]",
                     "from f (test_f.py:2) < f (test_f.py:3) < f (test_f.py:4) [and 2 more frames]"}));
    stack.pop_back();
  }
}

TEST(StackText, TakesAnInstalledTestOrProgramForTheUsers) {
  EXPECT_EQ(brief_place({in_sycl, in_dpnp, {"test_ones", packages + "dpnp/tests/test_ones.py", 4}}),
            "test_ones (test_ones.py:4), via dpnp.ones");
  EXPECT_EQ(
      brief_place(
          {in_sycl, in_dpnp, {"serve", packages + "server/main.py", 9}, {"<module>", "/env/bin/serve", 8}}),
      "serve (main.py:9), via dpnp.ones");
}

TEST(StackText, NamesTheCallThatAnAssertionMakesForTheUser) {
  EXPECT_EQ(brief_place({in_sycl,
                         in_dpnp,
                         {"assert_raises", packages + "numpy/testing/_private/utils.py", 9},
                         {"test_ones", "/app/test_ones.py", 4}}),
            "test_ones (test_ones.py:4), via dpnp.ones");
}

TEST(StackText, FoldsAStrippedLibraryUnlessItIsAllThereIs) {
  snapshot::Stack stack{
      in_sycl, {"", "", 0, "/opt/libsolver.so.2", {0x12}}, {"solve", "", 0, "/opt/libsolver.so.2", {0x34}}};
  EXPECT_EQ(folded(stack).front(), "libsolver.so.2+0x12, via sycl::malloc_device [1 frame of SYCL]");
  stack.push_back({"main", "/app/main.cpp", 3, "/app/main"});
  EXPECT_EQ(folded(stack), Lines{"main (main.cpp:3), via solve [3 frames of libsolver.so.2 and SYCL]"});
}

TEST(StackText, FoldsEachKindOfLibrary) {
  const std::vector<std::pair<snapshot::Frame, std::string>> cases{
      {{"oneapi::mkl::blas::gemm", "", 0, "/opt/libmkl_sycl_blas.so.5"}, "oneMKL"},
      {{"dnnl_memory_create", "", 0, "/opt/libdnnl.so.3"}, "oneDNN"},
      {{"xla::RunAsync", "", 0, "/app/main"}, "XLA"},
      {{"View", "/app/tpl/kokkos/core/src/Kokkos_View.hpp", 5, "/app/main"}, "Kokkos"},
      {{"pybind11::cpp_function::dispatcher", "", 0, "/app/ext.so"}, "pybind11"},
      {{"__Pyx_PyObject_Call", "/app/ext.cpp", 9, "/app/ext.so"}, "Cython"},
      {{"testing::Test::Run", "", 0, "/app/main"}, "GoogleTest"}};
  for (const auto& [frame, name] : cases)
    EXPECT_TRUE(
        folded({frame, {"main", "/app/main.cpp", 3, "/app/main"}}).front().ends_with(" of " + name + ']'))
        << name;
}

TEST(StackText, ShowsAFrameworksFramesToItsOwnDeveloper) {
  const snapshot::Frame view{"View", "/src/kokkos/core/src/Kokkos_View.hpp", 5, "/src/kokkos/build/tests"};
  EXPECT_EQ(
      brief_place({in_sycl, view, {"test", "/src/kokkos/core/unit_test/TestView.hpp", 7, view.library}}),
      "View (Kokkos_View.hpp:5) < test (TestView.hpp:7)");
  EXPECT_EQ(brief_place({in_sycl, {"ones", "/src/dpnp/dpnp/dpnp_iface.py", 3385}}),
            "ones (dpnp_iface.py:3385)");
}

TEST(BlockPurpose, ASlabIsKnownOnlyByItsPoolsOwnFrames) {
  const snapshot::Frame user{"main", "/app/main.cpp", 3, "/app/main"};
  const auto owner = [](const snapshot::Stack& stack) {
    return slab_owner(stack) ? slab_owner(stack)->name : "";
  };
  const snapshot::Frame bucket{"bucket_get_free_chunk", "", 0, "/env/lib/libumf.so.1"};
  const snapshot::Frame torch{"c10::xpu::XPUCachingAllocator::DeviceCachingAllocator::malloc", "", 0,
                              "libc10_xpu.so"};
  EXPECT_EQ(owner({bucket, in_sycl, user}), "SYCL");
  EXPECT_EQ(owner({bucket, in_sycl, torch, user}), "PyTorch");
  EXPECT_EQ(owner({in_sycl, {"bucket_sort", "/app/sort.cpp", 5, "/app/main"}, user}), "");
}

TEST(PythonLineTable, GivesNoLinePastItsEndWhateverItHolds) {
  std::mt19937 random(7);
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::uint8_t> table(random() % 24);
    for (std::uint8_t& byte : table) byte = random();
    for (const unsigned version : {10, 11}) ASSERT_EQ(line_in_python_table(table, version, 1, 10'000), 0U);
  }
}

}  // namespace
}  // namespace zemem
