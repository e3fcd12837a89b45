#include "format/call_name.hpp"

#include <algorithm>

#include "format/function_name.hpp"
#include "format/name_syntax.hpp"
#include "frameworks/table.hpp"

namespace zemem {
namespace {

// A package offers the functions of its private modules under its own name: jax._src.numpy is jax.numpy.
std::string public_path(std::string_view path, std::string_view separator) {
  std::string dotted;
  for (const std::string_view part : split_outside_brackets(path, separator)) {
    if (dotted.empty() || !part.starts_with('_')) dotted.append(part) += '.';
  }
  return dotted;
}

// "package.folder.function". A function's file is left out, since a package's __init__.py imports from it.
std::string python_call_name(std::string_view path, std::string_view function) {
  const std::size_t folder_end = path.rfind('/');
  if (folder_end == std::string_view::npos)
    return std::string(path.substr(0, path.find('.') + 1)).append(function);
  return public_path(path.substr(0, folder_end), "/").append(function);
}

// The user knows a decorator's wrapper by the name of the function that it wraps.
bool is_wrapper(const snapshot::Frame& frame) {
  return frame.function.find(".<locals>.") != std::string::npos;
}

}  // namespace

std::string call_name(const snapshot::Frame& frame) {
  if (const Framework* framework = owner_of(frame).framework) {
    for (const Framework::Call& call : framework->calls) {
      if (frame.function.starts_with(call.function)) return std::string(call.as_written);
    }
  }
  if (const std::string_view path = path_in_packages(frame.file); is_python_code(frame) && !path.empty())
    return python_call_name(path, frame.function);
  std::string name = short_function_name(frame.function);
  if (const std::size_t dot = name.rfind('.');
      frame.function.starts_with("__pyx_") && dot != std::string::npos)
    return public_path(std::string_view(name).substr(0, dot), ".") + name.substr(dot + 1);
  // All functions of a compiled module are called through one dispatcher, so only the module's name is known.
  if (const std::string_view path = path_in_packages(frame.library);
      !path.empty() && (name.empty() || starts_with_any(name, frameworks::pybind11.namespaces))) {
    name = path.substr(0, path.find('.', path.rfind('/') + 1));
    std::ranges::replace(name, '/', '.');
  }
  return name;
}

std::string users_call(const snapshot::Stack& stack, std::span<const FrameOwner> owners) {
  const std::size_t count = called_by_user(owners).size();
  const auto is_telling = [&](std::size_t depth) {
    const Framework* framework = owners[depth].framework;
    // Frames such as Python's own only pass a call on, and are skipped. std::vector and Cython wrappers are
    // not skipped, since the user does call them.
    const bool passes_on = framework->kind == Framework::Kind::test_runner ||
                           (framework->kind == Framework::Kind::support &&
                            framework != &frameworks::cxx_library && framework != &frameworks::cython);
    return !passes_on && !is_wrapper(stack[depth]) && !stack[depth].function.starts_with("__Pyx_");
  };
  for (std::size_t depth = count; depth-- > 0;) {
    if (is_telling(depth)) return call_name(stack[depth]);
  }
  return count == 0 ? "" : call_name(stack[count - 1]);
}

bool calls_library(std::span<const FrameOwner> owners) {
  return std::ranges::any_of(called_by_user(owners), [](const FrameOwner& owner) {
    return owner.framework->kind == Framework::Kind::library;
  });
}

}  // namespace zemem
