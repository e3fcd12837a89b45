#include "format/name_syntax.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace zemem {
namespace {

bool is_word_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') ||
         ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

}  // namespace

std::size_t operator_length(std::string_view name, std::size_t at) {
  constexpr std::string_view keyword = "operator";
  if (!name.substr(at).starts_with(keyword) || (at != 0 && is_word_letter(name[at - 1]))) return 0;
  const std::string_view rest = name.substr(at + keyword.size());
  if (rest.empty() || is_word_letter(rest[0])) return 0;
  if (rest.starts_with("()")) return keyword.size() + 2;
  const std::size_t signs = std::min(rest.find_first_not_of("<>=-"), rest.size());
  return keyword.size() + signs + (rest.substr(signs).starts_with(' ') ? 1 : 0);
}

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

std::vector<std::string_view> template_arguments(std::string_view unqualified_name) {
  const std::size_t open = unqualified_name.find_first_of("<(");
  if (open == std::string_view::npos || unqualified_name[open] != '<') return {};
  std::size_t close = open;
  for (int depth = 0; close < unqualified_name.size(); ++close) {
    depth +=
        static_cast<int>(unqualified_name[close] == '<') - static_cast<int>(unqualified_name[close] == '>');
    if (depth == 0) break;
  }
  auto arguments = split_outside_brackets(unqualified_name.substr(open + 1, close - open - 1), ", ");
  for (std::string_view& argument : arguments) argument = trimmed(argument);
  return arguments;
}

std::string without(std::string_view text, std::string_view noise) {
  std::string kept;
  for (std::size_t at = 0; (at = text.find(noise)) != std::string_view::npos;
       text.remove_prefix(at + noise.size()))
    kept += text.substr(0, at);
  return kept += text;
}

}  // namespace zemem
