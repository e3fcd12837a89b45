#include "format/function_name.hpp"

#include <algorithm>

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

}  // namespace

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
