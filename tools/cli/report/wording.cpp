#include "cli/report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::size_t characters_in(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

}  // namespace

std::string shortened(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  std::size_t end = most - 3;
  while (end > 0 && continues_character(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

std::string shown(std::string_view text, std::size_t most) { return printable(shortened(text, most)); }

std::string command_line(std::span<const std::string> arguments, std::size_t most) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : arguments) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      line += word;
      continue;
    }
    // Inside $'...' a shell reads the escapes that printable() writes.
    const std::string escaped = printable(word);
    line += escaped == word ? "'" : "$'";
    for (const char letter : escaped)
      line += letter != '\'' ? std::string(1, letter) : escaped == word ? R"('\'')" : R"(\')";
    line += '\'';
  }
  return shortened(line, most);
}

std::string memory_name(std::string_view kind, snapshot::DeviceIndex device) {
  return fmt::format("{} memory{}", shown(kind, 20), device ? fmt::format(" on device {}", *device) : "");
}

std::string moment_of(const snapshot::Process& process) {
  static const std::map<std::string_view, std::string_view> occasions{
      {"exit", "at exit"},           {"finding", "at a finding"},         {"growth", "as memory grew"},
      {"periodic", "while running"}, {"abort", "as the program aborted"}, {"request", "on request"},
      {"terminate", "at SIGTERM"}};
  const auto known = occasions.find(process.reason);
  const std::string occasion = known != occasions.end() ? std::string(known->second)
                                                        : fmt::format("at '{}'", shown(process.reason, 40));
  return fmt::format("{}, after {}", occasion, seconds_text(process.seconds));
}

bool is_final(const snapshot::Process& process) {
  return process.reason == "exit" || process.reason == "abort" || process.reason == "terminate";
}

bool is_same_process(const snapshot::Process& one, const snapshot::Process& other) {
  // An older zemem worked out the start anew for each report, so its value could differ by a second.
  const auto [earlier, later] = std::minmax(one.started, other.started);
  return one.pid == other.pid && one.host == other.host && one.rank == other.rank &&
         (earlier == later || earlier == later - 1);
}

std::string growth_text(const Amount& before, const Amount& after) {
  const auto [low, high] = std::minmax(before.bytes, after.bytes);
  if (low == high) return "0";
  return fmt::format("{}{}{}", before.estimated || after.estimated ? "~" : "",
                     high == after.bytes ? '+' : '-', brief_size(high - low));
}

std::string seconds_text(double seconds) { return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 3 : 1); }

std::string percent(double share) {
  return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

std::string percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : percent(static_cast<double>(part) / static_cast<double>(whole));
}

std::string unlisted_text(const snapshot::OmittedFindings& omitted) {
  return fmt::format("{} was found at {}{}, which the report counts but does not list", shown(omitted.id, 40),
                     counted(omitted.places, "more place"),
                     omitted.bytes > 0 ? fmt::format(" ({})", brief_size(omitted.bytes)) : "");
}

std::string more_line(std::uint64_t all, std::size_t listed, std::string_view noun) {
  return all > listed ? fmt::format("  and {}\n", counted(all - listed, fmt::format("more {}", noun))) : "";
}

std::string number_ranges(std::vector<std::int64_t> numbers) {
  constexpr std::size_t most_ranges = 12;
  std::ranges::sort(numbers);
  std::vector<std::string> ranges;
  auto first = numbers.begin();
  while (first != numbers.end() && ranges.size() < most_ranges) {
    auto last = first;
    while (last + 1 != numbers.end() && (last[1] == *last || last[1] - 1 == *last)) ++last;
    ranges.push_back(*first == *last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  const std::string rest = first == numbers.end() ? "" : fmt::format(" and {} more", numbers.end() - first);
  return fmt::format("{}{}", fmt::join(ranges, ", "), rest);
}

std::string location_of(const snapshot::Frame& frame) {
  if (!frame.file.empty() && frame.line == 0) return std::string(file_name(frame.file));
  if (!frame.file.empty()) return fmt::format("{}:{}", file_name(frame.file), frame.line);
  if (is_remark(frame)) return "";
  return fmt::format("{}{}{:#x}", file_name(frame.library), frame.library.empty() ? "" : "+",
                     frame.offset.value);
}

std::string line_text(const CallPath& shared_path) {
  if (shared_path.empty()) return "(no stack)";
  return describe(*shared_path[0]) + (shared_path.size() > 1 ? " < " + describe(*shared_path[1]) : "");
}

std::string caller_text(const CallPath& caller) {
  return "via " + (caller.empty() ? "(no further caller)" : describe(*caller.front()));
}

std::size_t unqualified_start(std::string_view name) {
  std::size_t start = 0;
  std::size_t depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (std::string_view("<({[").find(name[at]) != std::string_view::npos) ++depth;
    if (std::string_view(">)}]").find(name[at]) != std::string_view::npos && depth > 0) --depth;
    if (depth > 0 || !name.substr(at).starts_with("::")) continue;
    const std::string_view rest = name.substr(at + 2);
    if (!rest.empty() && !rest.starts_with('{') && !rest.starts_with('$') && !rest.starts_with("operator()"))
      start = at + 2;
  }
  return start;
}

std::string labelled_stack(std::string_view label, std::span<const snapshot::Stack> stacks,
                           snapshot::StackIndex index) {
  constexpr std::size_t most_lines = 32;
  if (!index) return "";
  const std::vector<std::string> lines = stack_lines(stacks[*index], Folding::runtime_frames);
  std::string text;
  for (const std::string& line : leading(lines, most_lines))
    text += text.empty() ? fmt::format("  {} {}\n", shown(label, 40), line) : fmt::format("    {}\n", line);
  return lines.size() > most_lines ? text + "  " + more_line(lines.size(), most_lines, "frame") : text;
}

void hide_if_empty(std::vector<Row>& rows, std::size_t column) {
  if (std::all_of(rows.begin() + 1, rows.end(), [&](const Row& row) { return row[column].empty(); }))
    rows.front()[column].clear();
}

std::string table_lines(std::string_view alignment, std::span<const Row> rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), characters_in(row[column]));
    }
  }
  std::string lines;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - characters_in(row[column]), ' ');
      line += "  " + (alignment[column] == '<' ? row[column] + padding : padding + row[column]);
    }
    lines += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return lines;
}

}  // namespace zemem::cli::reports
