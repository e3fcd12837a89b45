#include "format/kernel_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "format/function_name.hpp"
#include "format/name_syntax.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr int deepest_type = 16;

bool is_built_in(std::string_view type) {
  constexpr std::array<std::string_view, 10> words{"bool",  "char",   "short",    "int",    "long",
                                                   "float", "double", "unsigned", "signed", "_Float16"};
  return std::ranges::count(words, type.substr(0, type.find_first_of(" *"))) != 0;
}

bool is_value(std::string_view argument) {
  return argument == "true" || argument == "false" || argument.find_first_of("(-0123456789") == 0;
}

bool wraps_kernels(std::string_view type) {
  return std::ranges::any_of(frameworks::all, [&](const Framework* framework) {
    return framework->runs_users_kernels && starts_with_any(type, framework->namespaces);
  });
}

// Finds a type that the program defined, in the template arguments of a runtime's type or nested in them. A
// lambda is preferred, as it is most likely the kernel.
std::optional<std::string_view> programs_type_in(std::string_view type, int depth = 0) {
  if (type.empty() || type == "void" || type.starts_with("std::") || is_value(type) || is_built_in(type) ||
      depth > deepest_type) {
    return std::nullopt;
  }
  if (!wraps_kernels(type)) return type;
  std::optional<std::string_view> found;
  for (const std::string_view scope : split_outside_brackets(type, "::")) {
    for (const std::string_view argument : template_arguments(scope)) {
      const auto inner = programs_type_in(argument, depth + 1);
      if (inner && inner->find("{lambda") != std::string_view::npos) return inner;
      if (!found) found = inner;
    }
  }
  return found;
}

// The demangler fails on some of SYCL's longest names. A lambda can still be found in the mangled name, as
// "Z" followed by the length and the name of its enclosing function.
std::string name_from_local_scope(std::string_view symbol) {
  for (std::size_t at = 0; (at = symbol.find('Z', at + 1)) != std::string_view::npos;) {
    const std::string_view rest = symbol.substr(at + 1);
    std::size_t length = 0;
    const std::size_t digits =
        std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr - rest.data();
    if (length != 0 && length < rest.size() - digits)
      return std::string(rest.substr(digits, length)) + "::lambda";
  }
  return "lambda";
}

std::string_view last_scope(std::string_view type) { return split_outside_brackets(type, "::").back(); }

// The data types among the template arguments. If there are none, those of the first argument that contains
// some.
std::vector<std::string_view> data_types_of(std::string_view scope, int depth = 0) {
  const std::vector<std::string_view> arguments = template_arguments(scope);
  std::vector<std::string_view> types;
  for (const std::string_view argument : arguments) {
    const std::string_view name = last_scope(argument);
    if (is_built_in(argument) || name == "half" || name == "bfloat16" || name.starts_with("complex<"))
      types.push_back(name);
  }
  for (const std::string_view argument : arguments) {
    if (types.empty() && depth < deepest_type) types = data_types_of(last_scope(argument), depth + 1);
  }
  return types;
}

std::string with_data_types_only(std::string_view scope, bool is_librarys) {
  std::string_view operation = scope.substr(0, scope.find('<'));
  if (operation.size() == scope.size()) return std::string(scope);
  for (const std::string_view suffix : {"_krn", "_kernel"}) {
    if (is_librarys && operation.ends_with(suffix)) operation.remove_suffix(suffix.size());
  }
  constexpr std::size_t most_types = 4;
  std::vector<std::string_view> types = data_types_of(scope);
  types.resize(std::min(types.size(), most_types));
  // The user wrote the other template arguments too, and may want to see them.
  if (types.empty() || (!is_librarys && types.size() < template_arguments(scope).size()))
    types.emplace_back("...");
  return fmt::format("{}<{}>", operation, fmt::join(types, ", "));
}

// A library tells the variants of one kernel apart by putting its name into "..._wrapper<name>".
std::string_view unwrapped(std::string_view name) {
  for (int depth = 0; depth < deepest_type; ++depth) {
    const std::string_view scope = last_scope(name);
    const std::vector<std::string_view> arguments = template_arguments(scope);
    if (arguments.empty() || author_of_kernel(arguments[0]) == nullptr ||
        lowercase(scope.substr(0, scope.find('<'))).find("wrapper") == std::string::npos) {
      break;
    }
    name = arguments[0];
  }
  return name;
}

}  // namespace

std::string whole_kernel_name(std::string_view symbol) {
  const std::string plain = demangled(symbol);
  if (plain == symbol) return symbol.starts_with("_ZTS") ? name_from_local_scope(symbol) : plain;
  const std::string type = without(without(plain, "typeinfo name for "), "(anonymous namespace)::");
  std::string_view own = programs_type_in(type).value_or(type);
  // A library's kernel on built-in types contains no type of the program's, but may still be inside SYCL's
  // wrapper.
  if (const auto arguments = template_arguments(last_scope(own));
      !arguments.empty() && starts_with_any(own, frameworks::sycl.namespaces)) {
    const auto inner = std::ranges::find_if(arguments, author_of_kernel);
    if (inner != arguments.end()) own = *inner;
  }
  const auto scopes = split_outside_brackets(own, "::");
  std::string name;
  for (std::size_t index = 0; index < scopes.size(); ++index) {
    const std::string_view scope = scopes[index];
    const bool is_lambda = scope.starts_with("{lambda") || scope.starts_with("$_");
    // The lambda that is passed to submit() is left out, since nobody thinks of it as part of the kernel's
    // name.
    if (is_lambda && index + 1 < scopes.size() && scopes[index + 1].starts_with("operator()")) {
      ++index;
      continue;
    }
    if (!name.empty()) name += "::";
    if (is_lambda) {
      name += "lambda";
    } else if (const auto arguments = template_arguments(scope); !arguments.empty()) {
      name += fmt::format("{}<{}>", scope.substr(0, scope.find('<')), fmt::join(arguments, ", "));
    } else {
      name += scope.substr(0, scope.find('(', scope.starts_with("operator()") ? scope.find(')') : 0));
    }
  }
  return name;
}

const Framework* author_of_kernel(std::string_view whole_name) {
  const auto* author = std::ranges::find_if(frameworks::all, [&](const Framework* framework) {
    return starts_with_any(whole_name, framework->kernel_namespaces);
  });
  return author == frameworks::all.end() ? nullptr : *author;
}

std::string brief_kernel_name(std::string_view whole_name) {
  const bool is_librarys = author_of_kernel(whole_name) != nullptr;
  if (!is_librarys && without(whole_name, "::_V1").size() <= longest_function_name)
    return short_function_name(whole_name);
  std::vector<std::string> scopes;
  for (const std::string_view scope : split_outside_brackets(unwrapped(whole_name), "::")) {
    // A library's namespaces are dropped, except that a lambda needs the name of its enclosing function.
    if (is_librarys && scope != "lambda") scopes.clear();
    scopes.push_back(with_data_types_only(scope, is_librarys));
  }
  return short_function_name(fmt::to_string(fmt::join(scopes, "::")));
}

}  // namespace zemem
