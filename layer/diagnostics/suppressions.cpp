#include "diagnostics/suppressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "format/call_name.hpp"
#include "format/function_name.hpp"
#include "format/stack_text.hpp"
#include "support/no_cancellation.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr std::size_t most_complaints = 10;

// Whether the pieces between the stars occur in the text, in order. Nothing else is special, because
// C++ names are full of brackets.
bool occurs_in(std::string_view pattern, std::string_view text) {
  while (!pattern.empty()) {
    const std::string_view piece = pattern.substr(0, pattern.find('*'));
    const std::size_t at = text.find(piece);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + piece.size());
    pattern.remove_prefix(std::min(piece.size() + 1, pattern.size()));
  }
  return true;
}

// Each way in which a frame can be named, the last two being those of the log.
std::array<std::string, 6> spellings_of(const snapshot::Frame& frame) {
  return {fmt::format("{} ({})", frame.function, place_of(frame)),
          frame.library,
          frame.file.empty() ? "" : fmt::format("{}:{}", frame.file, frame.line),
          short_function_name(frame.function),
          describe(frame),
          call_name(frame)};
}

// The log puts three dots where it has shortened a name.
std::string with_stars_for_dots(std::string_view text) {
  std::string pattern;
  for (std::size_t dots = 0; (dots = text.find("...")) != std::string_view::npos;
       text.remove_prefix(dots + 3))
    pattern.append(text.substr(0, dots)) += '*';
  return pattern.append(text);
}

// People paste lines of the log. So the words that the log puts around a frame are dropped, and a chain of
// frames, "load (model.cpp:88) < main (app.cpp:19)" or "load, via dpnp.ones", gives a pattern for each.
std::vector<std::string> patterns_in(std::string_view text) {
  // "at", and labels such as "allocated at".
  const std::size_t second_word = text.find(' ') + 1;
  if (text.substr(second_word).starts_with("at ")) text.remove_prefix(second_word);
  for (const std::string_view label : {"at ", "from ", "via "}) {
    if (text.starts_with(label)) text.remove_prefix(label.size());
  }
  // A count of frames in brackets. No name ends so, apart from "operator new []".
  if (text.ends_with(']') && !text.ends_with("[]") && text.rfind(" [") != std::string_view::npos &&
      text.substr(text.rfind(" [")).find(" frame") != std::string_view::npos) {
    text = text.substr(0, text.rfind(" ["));
  }
  std::vector<std::string> patterns;
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const std::size_t link = rest.starts_with(" < ") ? 3 : rest.starts_with(", via ") ? 6 : 0;
    if (at < start || (link == 0 && !rest.empty())) continue;
    const std::string_view part = trimmed(text.substr(start, at - start));
    if (!part.empty()) patterns.push_back(with_stars_for_dots(part));
    start = at + link;
  }
  if (patterns.empty()) throw BadValue("the pattern is empty; * matches everything");
  return patterns;
}

FindingId parse_id(const std::string& name) {
  const auto distance = [&](const FindingKind& kind) { return edit_distance(name.substr(0, 64), kind.name); };
  const auto* nearest = std::ranges::min_element(finding_kinds, {}, distance);
  if (nearest->name != name) {
    throw BadValue(fmt::format("'{}' is not a finding id. Did you mean {}?", printable(name.substr(0, 64)),
                               nearest->name));
  }
  return static_cast<FindingId>(nearest - finding_kinds.begin());
}

}  // namespace

Suppressions::Rule Suppressions::parse_rule(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) {
    throw BadValue(fmt::format("'{}' is not finding-id:pattern", printable(line.substr(0, 64))));
  }
  // A comment may follow a rule. No name has a space before a #, but a lambda's has a # in it.
  std::string_view pattern = line.substr(colon + 1);
  pattern = trimmed(pattern.substr(0, std::min(pattern.find(" #"), pattern.find("\t#"))));
  if (pattern.size() >= 2 && pattern.front() == '"' && pattern.back() == '"') {
    pattern = pattern.substr(1, pattern.size() - 2);
  }
  if (pattern.empty()) throw BadValue("the pattern is empty; * matches everything");

  std::string name = lowercase(trimmed(line.substr(0, colon)));
  std::ranges::replace(name, '_', '-');
  return {name == "*" ? std::nullopt : std::optional(parse_id(name)), patterns_in(pattern)};
}

Suppressions Suppressions::parse(std::string_view text, std::string_view source) {
  Suppressions parsed;
  if (text.find('\0') != std::string_view::npos) {
    parsed.complaints_.push_back(
        fmt::format("{} holds zero bytes, as UTF-16 does; save it as UTF-8", printable(source)));
    return parsed;
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());

  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    if (line.empty() || line.starts_with('#')) continue;
    try {
      parsed.rules_.push_back(parse_rule(line));
      parsed.rules_.back().source = fmt::format("{}:{}: {}", printable(source), number, printable(line));
    } catch (const BadValue& bad) {
      if (parsed.complaints_.size() == most_complaints) continue;
      parsed.complaints_.push_back(fmt::format("{}:{}: {}", printable(source), number, bad.what()));
    }
  }
  return parsed;
}

Suppressions Suppressions::load(const std::string& path) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const NoCancellation no_cancellation;
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  std::string text(largest_file + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));

  const char* cause = nullptr;
  if (!file || std::ferror(file.get()) != 0) {
    cause = std::strerror(errno);
  } else if (text.size() > largest_file) {
    cause = "it is larger than 1 MiB";
  } else {
    return parse(text, path);
  }
  Suppressions none;
  none.complaints_.push_back(fmt::format("cannot read the suppressions file {}: {}", printable(path), cause));
  return none;
}

bool Suppressions::silences(FindingId id, std::span<const snapshot::Frame> frames) {
  std::vector<std::string> names;
  for (const snapshot::Frame& frame : frames)
    std::ranges::move(spellings_of(frame), std::back_inserter(names));
  const auto matches = [&](const std::string& pattern) {
    return pattern == "*" ||
           std::ranges::any_of(names, [&](const auto& name) { return occurs_in(pattern, name); });
  };
  bool is_silenced = false;
  for (Rule& rule : rules_) {
    if ((!rule.id || *rule.id == id) && std::ranges::all_of(rule.patterns, matches))
      is_silenced = rule.has_matched = true;
  }
  return is_silenced;
}

std::vector<std::string> Suppressions::unused_rules() const {
  std::vector<std::string> unused;
  for (const Rule& rule : rules_) {
    if (!rule.has_matched) unused.push_back(rule.source);
  }
  return unused;
}

}  // namespace zemem
