#include "cli/report/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "cli/report/wording.hpp"
#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

// The call sites of one report at one moment.
struct Side {
  std::map<std::string, std::vector<snapshot::Site>> by_memory;
  std::uint64_t omitted_sites = 0;
  Bytes requested = 0;
  bool has_estimates = false;
};

Side side_of(const snapshot::Report& report, Moment moment,
             const std::optional<ProfileChoice::Memory>& memory, bool keep_apart) {
  Side side;
  for (const snapshot::Profile& profile : report.profiles) {
    if (&profile != find_profile(report, profile.device, moment) ||
        (memory && memory->device != profile.device))
      continue;
    std::vector<snapshot::Site>& sites = side.by_memory[keep_apart ? memory_of(report, profile) : "all"];
    sites.insert(sites.end(), profile.sites.begin(), profile.sites.end());
    side.omitted_sites += profile.omitted_sites;
    side.requested += std::min(profile.requested, ~side.requested);
    side.has_estimates |= std::ranges::any_of(profile.sites, &snapshot::Site::estimated);
  }
  return side;
}

// The two programs may have been built in different folders and from edited source. So lines are paired
// within a function, which is known by its name and its file's name.
std::string function_key(const SourceLine& line) {
  if (line.shared_path.empty()) return "";
  const snapshot::Frame& frame = *line.shared_path.front();
  if (frame.function.empty()) return location_of(frame);
  // The sites of one line may be in several instances of a template, so its arguments are left out.
  return frame.function.substr(0, frame.function.find('<')) + '\0' +
         std::string(file_name(frame.file.empty() ? frame.library : frame.file));
}

// Where a line is in its function: its number or, without debug information, its offset.
std::uint64_t position_of(const SourceLine& line) {
  if (line.shared_path.empty()) return 0;
  const snapshot::Frame& frame = *line.shared_path.front();
  return frame.file.empty() ? frame.offset.value : frame.line;
}

struct FunctionLines {
  std::multimap<std::uint64_t, SourceLine> before;
  std::multimap<std::uint64_t, SourceLine> after;
};

// Lines at the same position are a pair. If that leaves the same number on both sides, and the two reports
// may come from different builds, those have moved and are paired in order.
void pair_up(FunctionLines lines, const std::string& memory, bool may_have_moved,
             std::vector<Change>& changes) {
  std::vector<SourceLine> gone;
  for (auto& [position, line] : lines.before) {
    if (auto same = lines.after.extract(position)) {
      changes.push_back({memory, std::move(line), std::move(same.mapped()), may_have_moved});
    } else {
      gone.push_back(std::move(line));
    }
  }
  const bool have_moved = may_have_moved && gone.size() == lines.after.size();
  auto partner = gone.begin();
  for (auto& [position, line] : lines.after)
    changes.push_back(
        {memory, have_moved ? std::move(*partner++) : SourceLine{}, std::move(line), may_have_moved});
  for (; partner != gone.end(); ++partner) changes.push_back({memory, std::move(*partner), {}});
}

// Each as a line of its own. `depth` is where the paths of the two reports part, at the latest.
std::vector<SourceLine> callers_at(const SourceLine& line, std::size_t depth) {
  if (line.shared_path.empty()) return {};
  if (depth < line.shared_path.size()) return {{{line.shared_path[depth]}, {}, line.amount}};
  if (line.callers.empty()) return {{{}, {}, line.amount}};
  std::vector<SourceLine> callers;
  callers.reserve(line.callers.size());
  for (const Caller& caller : line.callers)
    callers.push_back({caller.frame != nullptr ? CallPath{caller.frame} : CallPath{}, {}, caller.amount});
  return callers;
}

bool is_same_process(const snapshot::Report& one, const snapshot::Report& other) {
  return one.process.pid == other.process.pid && one.process.host == other.process.host;
}

}  // namespace

std::string Change::growth_text() const {
  const Bytes low = std::min(before.amount.bytes, after.amount.bytes);
  const Bytes high = std::max(before.amount.bytes, after.amount.bytes);
  if (low == high) return "0";
  return fmt::format("{}{}{}", before.amount.estimated || after.amount.estimated ? "~" : "",
                     high == after.amount.bytes ? '+' : '-', brief_size(high - low));
}

std::string Change::former_location() const {
  if (before.shared_path.empty() || after.shared_path.empty() || position_of(before) == position_of(after))
    return "";
  return "was " + shown(location_of(*before.shared_path.front()), 120);
}

std::vector<Change> Change::by_caller() const {
  const auto is_same_function = [](const snapshot::Frame* one, const snapshot::Frame* other) {
    return function_key({{one}}) == function_key({{other}});
  };
  const CallPath& other =
      before.shared_path.empty() || after.shared_path.empty() ? path() : before.shared_path;
  const auto depth = std::ranges::mismatch(path(), other, is_same_function).in1 - path().begin();
  std::map<std::string, FunctionLines> functions;
  for (const SourceLine& line : callers_at(before, depth))
    functions[function_key(line)].before.emplace(position_of(line), line);
  for (const SourceLine& line : callers_at(after, depth))
    functions[function_key(line)].after.emplace(position_of(line), line);
  std::vector<Change> changes;
  for (auto& [key, lines] : functions) pair_up(std::move(lines), "", may_have_moved, changes);
  if (changes.size() == 1) return {};
  std::ranges::stable_sort(changes, std::greater{}, &Change::growth);
  return changes;
}

std::string Change::text() const {
  return line_text(path()) + calls_text(after.amount.bytes > 0 ? after : before);
}

std::string Change::caller_text() const {
  return "  via " + (path().empty() ? "(no further caller)" : line_text(path()));
}

Comparison compare(const snapshot::Report& before, const snapshot::Report& after, Moment moment,
                   const std::optional<ProfileChoice::Memory>& memory) {
  const bool keep_apart = keeps_memories_apart(before) && keeps_memories_apart(after);
  const Side old_side = side_of(before, moment, memory, keep_apart);
  const Side new_side = side_of(after, moment, memory, keep_apart);
  std::map<std::pair<std::string, std::string>, FunctionLines> functions;
  const auto sort_in = [&](const Side& side, const snapshot::Report& report, auto member) {
    for (const auto& [name, sites] : side.by_memory) {
      for (const SourceLine& line : add_up_by_line(sites, report.stacks))
        (functions[{name, function_key(line)}].*member).emplace(position_of(line), line);
    }
  };
  sort_in(old_side, before, &FunctionLines::before);
  sort_in(new_side, after, &FunctionLines::after);

  constexpr std::array titles{"At the latest failure", "At the first failure", "At the peak",
                              "Live when written"};
  Comparison comparison{.title = titles.at(static_cast<std::size_t>(moment))};
  comparison.all.before.amount.bytes = old_side.requested;
  comparison.all.after.amount.bytes = new_side.requested;
  for (auto& [key, lines] : functions)
    pair_up(std::move(lines), key.first, !is_same_process(before, after), comparison.changes);
  std::ranges::stable_sort(comparison.changes, std::greater{}, &Change::growth);

  std::vector<std::string>& notes = comparison.notes;
  if (old_side.has_estimates) notes.push_back(estimate_note(before));
  if (new_side.has_estimates && (notes.empty() || before.version != after.version))
    notes.push_back(estimate_note(after));
  if (!notes.empty()) notes.emplace_back("An estimate changes by chance, also between equal runs.");
  if (!keep_apart) notes.emplace_back("Format 1 does not keep memories apart, so all are added up.");
  if (old_side.omitted_sites > 0 || new_side.omitted_sites > 0) {
    notes.push_back(
        fmt::format("The reports have no room for {} and {} small call sites, which count as 0 here.",
                    old_side.omitted_sites, new_side.omitted_sites));
  }
  return comparison;
}

std::vector<Comparison> compare(const snapshot::Report& before, const snapshot::Report& after,
                                const ProfileChoice& choice) {
  // These throw if either report lacks what the user chose.
  choose_profile(before, choice, "the old report");
  choose_profile(after, choice, "the new report");
  if (choice.moment) return {compare(before, after, *choice.moment, choice.memory)};
  return {compare(before, after, Moment::live, choice.memory),
          compare(before, after, Moment::peak, choice.memory)};
}

std::string comparison_text(const Comparison& comparison) {
  constexpr std::size_t most_grown = 15;
  constexpr std::size_t most_declined = 5;
  constexpr std::size_t most_callers = 3;
  const std::vector<Change>& changes = comparison.changes;
  const auto grown = std::span(
      changes.begin(), std::ranges::find_if(changes, [](const Change& each) { return each.growth() <= 0; }));
  const auto declined = std::span(
      std::ranges::find_if(changes, [](const Change& each) { return each.growth() < 0; }), changes.end());
  if (grown.empty() && declined.empty()) return fmt::format("\n{}: no line changed\n", comparison.title);

  std::vector<Row> rows{{"growth", "old", "new", "memory", ""}};
  const auto add_row = [&](const Change& change, const std::string& name) {
    const std::string former = change.former_location();
    rows.push_back({change.growth_text(), change.before.amount.bytes_text(), change.after.amount.bytes_text(),
                    change.memory, name + (former.empty() ? "" : "; " + former)});
  };
  std::size_t listed = 0;
  for (const auto part :
       {leading(grown, most_grown), declined.last(std::min(declined.size(), most_declined))}) {
    listed += part.size();
    for (const Change& change : part) {
      add_row(change, change.text());
      // Where the line is a wrapper around the allocation, its callers are the real answer.
      std::vector<Change> callers = change.by_caller();
      std::erase_if(callers, [](const Change& caller) { return caller.growth() == 0; });
      if (change.growth() < 0) std::ranges::reverse(callers);
      for (const Change& caller : leading(callers, most_callers)) add_row(caller, caller.caller_text());
      if (callers.size() > most_callers)
        rows.push_back(
            {"", "", "", "", "  and " + counted(callers.size() - most_callers, "more changed caller")});
    }
  }
  std::string text = fmt::format("\n{}: {} in all\n{}", comparison.title, comparison.all.growth_text(),
                                 table_lines(">>><<", rows));
  text += more_line(grown.size() + declined.size(), listed, "changed line");
  for (const std::string& note : comparison.notes) text += "  " + note + '\n';
  return text;
}

}  // namespace zemem::cli::reports
