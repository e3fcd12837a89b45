#include "format/user_frame.hpp"

#include <algorithm>

#include "format/function_name.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

using snapshot::Frame;

template <typename Test>
const Framework* find_framework(Test test) {
  const auto* found = std::ranges::find_if(frameworks::all, [&](const Framework* one) { return test(*one); });
  return found == frameworks::all.end() ? nullptr : *found;
}

FrameOwner folded_as(const Framework* framework) {
  return framework == nullptr ? FrameOwner{} : FrameOwner{framework, framework->name, true};
}

bool is_pythons_own(const Frame& frame) {
  const bool is_in_standard_library =
      frame.library.empty() && path_in_packages(frame.file).empty() &&
      (frame.file.starts_with("<frozen ") || contains_any(frame.file, {"/lib/python3.", "/lib64/python3."}));
  return is_in_standard_library || is_python_binary(frame.library) ||
         contains_any(frame.library, frameworks::python.sources);
}

// `pytest --pyargs` runs the tests that were installed with a package, and those are then the user's lines.
bool is_test_file(std::string_view path) {
  const std::string_view name = file_name(path);
  return (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py") ||
         name == "conftest.py";
}

FrameOwner owner_of_installed(std::string_view path) {
  // A package may also have a folder "name.libs" beside its own, or be the single file "name.py".
  const std::string_view package = path.substr(0, path.find_first_of("/."));
  const std::string_view subpackage = path.substr(0, path.find('/', package.size() + 1));
  const Framework* known = find_framework([&](const Framework& one) {
    return std::ranges::count(one.packages, package) + std::ranges::count(one.packages, subpackage) != 0;
  });
  return known != nullptr ? folded_as(known) : FrameOwner{&frameworks::other_package, package, true};
}

// The script that pip writes for a command: PREFIX/bin/NAME, which calls a package in PREFIX/lib.
bool is_console_script(const Frame& frame, const Frame& called) {
  const std::size_t bin = frame.file.rfind("/bin/");
  return frame.function == "<module>" && bin != std::string::npos && !frame.file.ends_with(".py") &&
         !path_in_packages(called.file).empty();
}

void fold_launchers(const snapshot::Stack& stack, std::span<FrameOwner> owners) {
  bool is_outside_runner = false;
  for (std::size_t depth = 1; depth < stack.size(); ++depth) {
    const Framework* called = owners[depth - 1].framework;
    is_outside_runner |= called != nullptr && called->kind == Framework::Kind::test_runner;
    // A runner starts its workers with `python -c`.
    if (is_console_script(stack[depth], stack[depth - 1]) ||
        (is_outside_runner && stack[depth].file == "<string>"))
      owners[depth] = folded_as(&frameworks::python);
  }
}

// A stripped library still has names for the functions that it exports. Those frames are folded with its
// nameless ones.
void fold_stripped_libraries(const snapshot::Stack& stack, std::span<FrameOwner> owners) {
  for (std::size_t nameless = 0; nameless < stack.size(); ++nameless) {
    const std::string& library = stack[nameless].library;
    if (owners[nameless].framework != nullptr || !stack[nameless].function.empty() ||
        !stack[nameless].file.empty() || file_name(library).find(".so") == std::string_view::npos) {
      continue;
    }
    for (std::size_t depth = 0; depth < stack.size(); ++depth) {
      if (owners[depth].framework == nullptr && stack[depth].library == library && stack[depth].file.empty())
        owners[depth] = {&frameworks::stripped_library, file_name(library), true};
    }
  }
}

void unfold(std::span<FrameOwner> owners, const Framework* framework) {
  for (FrameOwner& owner : owners) owner.is_folded = owner.is_folded && owner.framework != framework;
}

void unfold_checkouts(const snapshot::Stack& stack, std::span<FrameOwner> owners) {
  const auto has_user_frame_in = [&](std::string_view folder) {
    for (std::size_t depth = 0; depth < stack.size(); ++depth) {
      if (owners[depth].framework == nullptr && stack[depth].file.starts_with(folder)) return true;
    }
    return false;
  };
  for (std::size_t depth = 0; depth < stack.size(); ++depth) {
    if (!owners[depth].is_folded) continue;
    const std::string_view file = stack[depth].file;
    for (const std::string_view folder : owners[depth].framework->checkout_folders) {
      const std::size_t at = file.rfind(folder);
      if (at != std::string_view::npos && at != 0 && has_user_frame_in(file.substr(0, at + 1)))
        unfold(owners, owners[depth].framework);
    }
  }
}

}  // namespace

std::string_view path_in_packages(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const std::size_t at = path.rfind(folder); at != std::string_view::npos)
      return path.substr(at + folder.size());
  }
  return {};
}

bool is_python_binary(std::string_view path) {
  const std::string_view name = file_name(path);
  return name == "python" || name.starts_with("python3") || name.starts_with("libpython3");
}

bool is_python_code(const Frame& frame) {
  return frame.library.empty() &&
         (frame.file.ends_with(".py") || frame.file.starts_with('<') || frame.function == "<module>");
}

FrameOwner owner_of(const Frame& frame) {
  const std::string_view library = file_name(frame.library);
  if (const Framework* known =
          find_framework([&](const Framework& one) { return starts_with_any(library, one.libraries); }))
    return folded_as(known);
  if (is_pythons_own(frame)) return folded_as(&frameworks::python);
  if (const std::string_view path = path_in_packages(frame.library); !path.empty())
    return owner_of_installed(path);
  if (const std::string_view path = path_in_packages(frame.file); !path.empty() && !is_test_file(path))
    return owner_of_installed(path);

  const std::string function = frame.file.empty() ? short_function_name(frame.function) : "";
  return folded_as(find_framework([&](const Framework& one) {
    return starts_with_any(frame.function, one.generated) || starts_with_any(function, one.namespaces) ||
           contains_any(frame.file, one.sources);
  }));
}

std::vector<FrameOwner> owners_of(const snapshot::Stack& stack) {
  std::vector<FrameOwner> owners;
  owners.reserve(stack.size());
  for (const Frame& frame : stack) owners.push_back(owner_of(frame));
  fold_launchers(stack, owners);
  fold_stripped_libraries(stack, owners);
  unfold_checkouts(stack, owners);
  // If the whole program is an installed package, or is stripped, its frames are shown, as there are no
  // better ones.
  for (const Framework* program : {&frameworks::other_package, &frameworks::stripped_library}) {
    const std::size_t called = called_by_user(owners).size();
    if (called == stack.size() || is_cut_mark(stack[called])) unfold(owners, program);
  }
  return owners;
}

std::span<const FrameOwner> called_by_user(std::span<const FrameOwner> owners) {
  return {owners.begin(), std::ranges::find(owners, false, &FrameOwner::is_folded)};
}

std::size_t first_user_frame(const snapshot::Stack& stack, std::span<const FrameOwner> owners) {
  for (const bool needs_source : {true, false}) {
    for (std::size_t depth = 0; depth < stack.size(); ++depth) {
      const Frame& frame = stack[depth];
      const bool has_source = !frame.file.empty() && !starts_with_any(frame.library, {"/usr/lib", "/lib"});
      if (!owners[depth].is_folded && !is_cut_mark(frame) && (has_source || !needs_source)) return depth;
    }
  }
  return 0;
}

}  // namespace zemem
