// How frames are named and folded.
#include "format/stack_text.hpp"

#include <gtest/gtest.h>

#include <random>

#include "diagnostics/python_code.hpp"
#include "format/function_name.hpp"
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
      {"Handle<int>::operator unsigned long", "Handle<int>::operator unsigned long"},
      {"App::run() const::{lambda(int)#1}::operator()", "App::run() const::{lambda(int)#1}::operator()"},
      {"run(" + arguments + ")::{lambda()#2}::operator()", "run(...)::{lambda()#2}::operator()"}};
  for (const auto& [whole, brief] : cases) EXPECT_EQ(short_function_name(whole), brief);
}

TEST(FunctionName, IsShortWhateverItIsGiven) {
  const std::vector<std::string> pieces{"<",        ">",      "(",  ")",     " ",
                                        "operator", " const", "::", "::_V1", "a_long_name"};
  std::mt19937 random(5);
  for (int round = 0; round < 5000; ++round) {
    std::string name;
    for (unsigned count = random() % 60; count != 0; --count) name += pieces[random() % pieces.size()];
    ASSERT_LE(short_function_name(name).size(), longest_function_name) << name;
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
      {"fit", "/env/lib/python3.12/site-packages/trainer/loop.py", 30}};
  EXPECT_EQ(stack_lines(stack, Folding::runtime_frames),
            (std::vector<std::string>{
                "load (model.cpp:88)", "from [2 frames of Python and libffi]", "from step (train.py:7)",
                "from Module._call_impl (module.py:1750)", "from fit (loop.py:30)",
                "via sycl::malloc_device<float> [3 frames of SYCL, Unified Runtime and UMF]"}));
  EXPECT_EQ(stack_lines(stack, Folding::none).size(), stack.size());
  EXPECT_EQ(brief_place(stack), "load (model.cpp:88) < step (train.py:7) < fit (loop.py:30)");
}

TEST(StackText, NamesAStackThatHasNoFrameOfTheUsers) {
  const snapshot::Stack stack{{"", "", 0, "libsycl.so.8"},
                              {"c10::xpu::XPUAllocator::allocate", "", 0, "libc10_xpu.so"},
                              {std::string(cut_mark)}};
  EXPECT_EQ(stack_lines(stack, Folding::runtime_frames),
            (std::vector<std::string>{"c10::xpu::XPUAllocator::allocate [2 frames of PyTorch and SYCL]",
                                      "(outer frames not recorded)"}));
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
