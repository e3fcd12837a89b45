#include "format/function_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

namespace zemem {
namespace {

constexpr std::string_view ellipsis = "...";

bool is_word_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') ||
         ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

// The length of "operator<<", "operator()" or "operator " at this position, whose signs are no brackets and
// whose space follows no return type. 0 if there is none.
std::size_t operator_length(std::string_view name, std::size_t at) {
  constexpr std::string_view keyword = "operator";
  if (!name.substr(at).starts_with(keyword) || (at != 0 && is_word_letter(name[at - 1]))) return 0;
  const std::string_view rest = name.substr(at + keyword.size());
  if (rest.empty() || is_word_letter(rest[0])) return 0;
  if (rest.starts_with("()")) return keyword.size() + 2;
  const std::size_t signs = std::min(rest.find_first_not_of("<>=-"), rest.size());
  return keyword.size() + signs + (rest.substr(signs).starts_with(' ') ? 1 : 0);
}

struct Spellings {
  std::string whole;
  std::string hollow;  // with an ellipsis inside each outermost pair of brackets
};

Spellings without_return_type(std::string_view name) {
  Spellings spelt;
  int depth = 0;
  bool is_past_operator = false;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (const std::size_t length = operator_length(name, at)) {
      spelt.whole += name.substr(at, length);
      if (depth == 0) spelt.hollow += name.substr(at, length);
      is_past_operator |= depth == 0;
      at += length - 1;
      continue;
    }
    const char letter = name[at];
    // The other space outside brackets is that of "Owner::run() const::{lambda()#1}".
    if (letter == ' ' && depth == 0 && !is_past_operator && !name.substr(at).starts_with(" const") &&
        at + 1 < name.size()) {
      spelt = {};
      continue;
    }
    spelt.whole += letter;
    if ((letter == '>' || letter == ')') && depth > 0) --depth;
    if (depth == 0) spelt.hollow += letter;
    if ((letter == '<' || letter == '(') && depth++ == 0 && !name.substr(at).starts_with("()"))
      spelt.hollow += ellipsis;
  }
  return spelt;
}

std::string without(std::string_view text, std::string_view noise) {
  std::string kept;
  for (std::size_t at = 0; (at = text.find(noise)) != std::string_view::npos;
       text.remove_prefix(at + noise.size()))
    kept += text.substr(0, at);
  return kept += text;
}

// Splits where the separator is outside all brackets.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (const std::size_t length = operator_length(text, at)) {
      at += length - 1;
    } else if (std::string_view("<({").find(text[at]) != std::string_view::npos) {
      ++depth;
    } else if (std::string_view(">)}").find(text[at]) != std::string_view::npos) {
      --depth;
    } else if (depth == 0 && at >= start && text.substr(at).starts_with(separator)) {
      parts.push_back(text.substr(start, at - start));
      start = at + separator.size();
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

// The program's type in or among the template arguments of one of SYCL's. A lambda is the likeliest kernel.
std::optional<std::string_view> programs_type_in(std::string_view type, int depth = 0) {
  while (type.ends_with(' ')) type.remove_suffix(1);
  constexpr int deepest = 16;
  if (type.empty() || type.starts_with("std::") || type.starts_with('(') || depth > deepest)
    return std::nullopt;
  if (!type.starts_with("sycl::")) {
    constexpr std::array<std::string_view, 13> built_in{"true",   "false", "bool",    "char",   "short",
                                                        "int",    "long",  "float",   "double", "unsigned",
                                                        "signed", "void",  "_Float16"};
    const bool is_value = type[0] == '-' || (type[0] >= '0' && type[0] <= '9');
    const bool is_built_in = std::ranges::count(built_in, type.substr(0, type.find_first_of(" *"))) != 0;
    return is_value || is_built_in ? std::nullopt : std::optional(type);
  }
  std::optional<std::string_view> found;
  for (const std::string_view scope : split_outside_brackets(type, "::")) {
    const std::size_t open = scope.find_first_of("<(");
    if (open == std::string_view::npos || scope[open] != '<') continue;
    // A function's parameters may follow its template arguments.
    const std::string_view name = split_outside_brackets(scope, " ").front();
    const std::string_view arguments = name.substr(std::min(open + 1, name.size()));
    for (const std::string_view argument :
         split_outside_brackets(arguments.substr(0, arguments.rfind('>')), ", ")) {
      const auto inner = programs_type_in(argument, depth + 1);
      if (inner && inner->find("{lambda") != std::string_view::npos) return inner;
      if (!found) found = inner;
    }
  }
  return found;
}

// The demangler gives up on some of SYCL's longest names. A lambda is still there as "Z", and the length and
// name of its function.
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

}  // namespace

std::string readable_kernel_name(std::string_view symbol) {
  const std::string mangled(symbol);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  if (!demangled) return symbol.starts_with("_ZTS") ? name_from_local_scope(symbol) : mangled;
  const std::string type = without(without(demangled.get(), "typeinfo name for "), "(anonymous namespace)::");
  const auto scopes = split_outside_brackets(programs_type_in(type).value_or(type), "::");
  std::string name;
  for (std::size_t index = 0; index < scopes.size(); ++index) {
    const std::string_view scope = scopes[index];
    const bool is_lambda = scope.starts_with("{lambda") || scope.starts_with("$_");
    // The lambda that is given to submit() is no part of a name that anyone would use.
    if (is_lambda && index + 1 < scopes.size() && scopes[index + 1].starts_with("operator()")) {
      ++index;
      continue;
    }
    const std::size_t parameters =
        scope.starts_with("operator()") ? scope.find('(', scope.find(')')) : scope.find('(');
    const bool has_templates_first = scope.find('<') < parameters;
    if (!name.empty()) name += "::";
    name += is_lambda ? "lambda"
            : has_templates_first && parameters != std::string_view::npos
                ? std::string(scope.substr(0, scope.find('<'))) + "<...>"
                : std::string(scope.substr(0, parameters));
  }
  return short_function_name(name);
}

std::string short_function_name(std::string_view name) {
  std::string plain(name);
  for (const std::string_view noise : {"::_V1", "::__cxx11", "[abi:cxx11]"}) plain = without(plain, noise);
  // Only the name of a template has a return type; other names with spaces, as Python's may be, stay whole.
  Spellings spelt{plain, plain};
  if (plain.find_first_of("<(") != std::string::npos && !plain.starts_with('<') && !plain.starts_with('('))
    spelt = without_return_type(plain);
  if (spelt.whole.size() <= longest_function_name) return spelt.whole;
  std::string& hollow = spelt.hollow;
  if (hollow.size() > longest_function_name) {
    constexpr std::size_t head = longest_function_name / 3;
    hollow.replace(head, hollow.size() - longest_function_name + ellipsis.size(), ellipsis);
  }
  return hollow;
}

}  // namespace zemem
