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
      changes.push_back({memory, std::move(line), std::move(same.mapped())});
    } else {
      gone.push_back(std::move(line));
    }
  }
  const bool have_moved = may_have_moved && gone.size() == lines.after.size();
  auto partner = gone.begin();
  for (auto& [position, line] : lines.after)
    changes.push_back({memory, have_moved ? std::move(*partner++) : SourceLine{}, std::move(line)});
  for (; partner != gone.end(); ++partner) changes.push_back({memory, std::move(*partner), {}});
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
  for (auto& [key, lines] : functions)
    pair_up(std::move(lines), key.first, !is_same_process(before, after), comparison.changes);
  std::ranges::stable_sort(comparison.changes, std::greater{}, &Change::growth);

  std::vector<std::string>& notes = comparison.notes;
  if (old_side.has_estimates) notes.push_back(estimate_note(before));
  if (new_side.has_estimates && (notes.empty() || before.version != after.version))
    notes.push_back(estimate_note(after));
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
  choose_profile(before, choice);
  choose_profile(after, choice);
  if (choice.moment) return {compare(before, after, *choice.moment, choice.memory)};
  return {compare(before, after, Moment::live, choice.memory),
          compare(before, after, Moment::peak, choice.memory)};
}

std::string comparison_text(const Comparison& comparison) {
  constexpr std::size_t most_grown = 15;
  constexpr std::size_t most_declined = 5;
  const std::vector<Change>& changes = comparison.changes;
  const auto grown = std::span(
      changes.begin(), std::ranges::find_if(changes, [](const Change& each) { return each.growth() <= 0; }));
  const auto declined = std::span(
      std::ranges::find_if(changes, [](const Change& each) { return each.growth() < 0; }), changes.end());
  if (grown.empty() && declined.empty()) return fmt::format("\n{}: no line changed\n", comparison.title);

  std::vector<Row> rows{{"growth", "old", "new", "memory", ""}};
  const auto add_rows = [&](std::span<const Change> listed) {
    for (const Change& change : listed) {
      const std::string former = change.former_location();
      rows.push_back({change.growth_text(), change.before.amount.bytes_text(),
                      change.after.amount.bytes_text(), change.memory,
                      line_text(change.path()) + (former.empty() ? "" : "; " + former)});
    }
  };
  add_rows(leading(grown, most_grown));
  add_rows(declined.last(std::min(declined.size(), most_declined)));

  Change all;
  for (const Change& change : changes) {
    all.before.amount += change.before.amount;
    all.after.amount += change.after.amount;
  }
  std::string text =
      fmt::format("\n{}: {} in all\n{}", comparison.title, all.growth_text(), table_lines(">>><<", rows));
  text += more_line(grown.size() + declined.size(), rows.size() - 1, "changed line");
  for (const std::string& note : comparison.notes) text += "  " + note + '\n';
  return text;
}

}  // namespace zemem::cli::reports
