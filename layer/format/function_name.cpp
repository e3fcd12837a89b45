#include "format/function_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "format/name_syntax.hpp"

namespace zemem {
namespace {

constexpr std::string_view ellipsis = "...";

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
    // A space outside brackets ends the return type, except in a name such as "Owner::run()
    // const::{lambda()#1}".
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

// Cython writes dpctl.memory.Memory.copy as __pyx_pf_5dpctl_6memory_6Memory_12copy: each scope has its length
// before it, and the function may have a serial number.
std::optional<std::string> from_cython(std::string_view name) {
  struct Form {
    std::string_view prefix;
    std::string_view suffix;
  };
  constexpr std::array<Form, 6> forms{{{"__pyx_f_"},
                                       {"__pyx_pf_"},
                                       {"__pyx_pw_"},
                                       {"__pyx_tp_new_"},
                                       {"__pyx_tp_dealloc_", ".__dealloc__"},
                                       {"__pyx_getprop_"}}};
  const auto* form =
      std::ranges::find_if(forms, [&](const Form& one) { return name.starts_with(one.prefix); });
  if (form == forms.end()) return std::nullopt;
  name.remove_prefix(form->prefix.size());
  std::string dotted;
  while (true) {
    std::size_t length = 0;
    name.remove_prefix(std::from_chars(name.data(), name.data() + name.size(), length).ptr - name.data());
    if (length == 0 || length + 1 >= name.size() || name[length] != '_') break;
    dotted.append(name.substr(0, length)) += '.';
    name.remove_prefix(length + 1);
  }
  return dotted.append(name).append(form->suffix);
}

// The compiler names a target region __omp_offloading_DEVICE_INODE_FUNCTION_lLINE.
std::optional<std::string> from_openmp(std::string_view name) {
  constexpr std::string_view prefix = "__omp_offloading_";
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  for (int field = 0; field < 2; ++field) name.remove_prefix(std::min(name.find('_') + 1, name.size()));
  const std::string function =
      without(demangled(name.substr(0, name.rfind("_l"))), "(anonymous namespace)::");
  return function.substr(0, function.rfind('(')) + "::omp_target";
}

}  // namespace

std::string symbols_name(const char* symbol) {
  if (symbol == nullptr) return {};
  // A version follows '@', and the compiler names the parts of a function "f.cold" or "f.part.0".
  std::string plain(symbol, std::strcspn(symbol, "@."));
  if (plain.empty()) return symbol;
  std::string name = demangled(plain);
  if (name == plain) return plain;
  constexpr std::string_view noise = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at != std::string::npos; --at) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

std::string demangled(std::string_view symbol) {
  std::string mangled(symbol);
  const std::unique_ptr<char, decltype(&std::free)> name(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  return name ? name.get() : mangled;
}

std::string short_function_name(std::string_view name) {
  std::string plain = from_cython(name).value_or(from_openmp(name).value_or(std::string(name)));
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
