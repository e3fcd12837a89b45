#include "format/user_frame.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "format/function_name.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

using enum RuntimeLibrary;

struct Sign {
  std::string_view text;
  RuntimeLibrary runtime;
};

// clang-format off
constexpr auto library_prefixes = std::to_array<Sign>({
    {"libsycl.so", sycl}, {"libsycl-", sycl}, {"libxpti", sycl},
    {"libur_", unified_runtime}, {"libpi_level_zero", unified_runtime}, {"libpi_unified", unified_runtime},
    {"libumf", umf},
    {"libomptarget", openmp}, {"libiomp5", openmp}, {"libomp.so", openmp}, {"libgomp", openmp},
    {"libc10", pytorch}, {"libtorch.so", pytorch}, {"libtorch_", pytorch}, {"libtorch-xpu", pytorch},
    {"libffi", libffi}, {"_cffi_backend", libffi},
    {"libstdc++", cxx}, {"libc++", cxx},
    {"libc.so", c}, {"libpthread", c}, {"ld-linux", c}});

// Headers, whose code ends up in the program's own files, and the sources of Python packages.
constexpr auto source_folders = std::to_array<Sign>({
    {"/include/sycl/", sycl}, {"/include/c++/", cxx}, {"/include/pybind11/", python},
    {"-packages/torch/", pytorch}, {"/include/c10/", pytorch}, {"/include/ATen/", pytorch}});

// For the same code in a program that has no line information.
constexpr auto namespaces = std::to_array<Sign>({
    {"sycl::", sycl}, {"std::", cxx}, {"pybind11::", python}, {"c10::", pytorch}});
// clang-format on

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

template <typename Test>
std::optional<RuntimeLibrary> find_sign(std::span<const Sign> signs, Test test) {
  const auto sign = std::ranges::find_if(signs, test, &Sign::text);
  return sign == signs.end() ? std::nullopt : std::optional(sign->runtime);
}

bool is_pythons_own(const snapshot::Frame& frame) {
  const bool is_in_standard_library =
      frame.library.empty() && (frame.file.starts_with("<frozen ") ||
                                ((has(frame.file, "/lib/python3.") || has(frame.file, "/lib64/python3.")) &&
                                 !has(frame.file, "-packages/")));
  return is_in_standard_library || is_python_binary(frame.library) || has(frame.library, "/lib-dynload/");
}

}  // namespace

std::string_view runtime_name(RuntimeLibrary runtime) {
  constexpr std::array<std::string_view, 9> names{"SYCL",   "Unified Runtime", "UMF",
                                                  "OpenMP", "PyTorch",         "Python",
                                                  "libffi", "the C++ library", "the C library"};
  return names.at(static_cast<std::size_t>(runtime));
}

bool is_python_binary(std::string_view path) {
  const std::string_view name = file_name(path);
  return name == "python" || name.starts_with("python3") || name.starts_with("libpython3");
}

std::optional<RuntimeLibrary> runtime_of(const snapshot::Frame& frame) {
  const std::string_view library = file_name(frame.library);
  if (const auto runtime =
          find_sign(library_prefixes, [&](auto prefix) { return library.starts_with(prefix); }))
    return runtime;
  if (is_pythons_own(frame)) return python;
  if (!frame.file.empty())
    return find_sign(source_folders, [&](auto folder) { return has(frame.file, folder); });
  const std::string function = short_function_name(frame.function);
  return find_sign(namespaces, [&](auto prefix) { return function.starts_with(prefix); });
}

std::size_t first_user_frame(const snapshot::Stack& stack) {
  auto own = std::ranges::find_if(stack, [](const snapshot::Frame& frame) {
    return !frame.file.empty() && !is_runtimes(frame) && !frame.library.starts_with("/usr/lib") &&
           !frame.library.starts_with("/lib");
  });
  if (own == stack.end())
    own = std::ranges::find_if(stack,
                               [](const auto& frame) { return !is_runtimes(frame) && !is_cut_mark(frame); });
  return own == stack.end() ? 0 : own - stack.begin();
}

}  // namespace zemem
