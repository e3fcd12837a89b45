#include "cli/report/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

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

// The estimates of two reports of one process rest partly on the same sampled blocks. The error of those
// blocks is the same in both, and so is no error of the difference. This takes it out of the sites'
// variances.
void cancel_shared_error(Side& old_side, const snapshot::Report& before, Side& new_side,
                         const snapshot::Report& after) {
  using Key =
      std::tuple<const std::string&, const std::string&, const snapshot::Stack&>;  // with memory and kind
  std::multimap<Key, snapshot::Site*> old_sites;
  for (auto& [memory, sites] : old_side.by_memory) {
    for (snapshot::Site& site : sites) {
      if (site.stack && site.freed_variance)
        old_sites.emplace(Key(memory, site.kind, before.stacks[*site.stack]), &site);
    }
  }
  for (auto& [memory, sites] : new_side.by_memory) {
    for (snapshot::Site& site : sites) {
      if (!site.stack || !site.freed_variance) continue;
      const auto match = old_sites.extract(Key(memory, site.kind, after.stacks[*site.stack]));
      if (!match) continue;
      double& old_variance = match.mapped()->variance.square_bytes;
      double& new_variance = site.variance.square_bytes;
      // Either report may be the earlier one. Its blocks that were not freed in between are in both.
      const double freed = site.freed_variance->square_bytes - match.mapped()->freed_variance->square_bytes;
      const double shared = std::clamp((freed >= 0 ? old_variance : new_variance) - std::abs(freed), 0.0,
                                       std::min(old_variance, new_variance));
      old_variance -= shared;
      new_variance -= shared;
    }
  }
}

// Each object counts as one byte, so that objects can be added up and compared as memory is.
Side objects_of(const snapshot::Report& report, Moment moment) {
  Side side;
  if (!report.objects || (moment != Moment::live && moment != Moment::peak)) return side;
  for (const snapshot::ObjectProfile& profile : *report.objects) {
    if (profile.moment != (moment == Moment::live ? snapshot::live_moment : snapshot::peak_moment)) continue;
    std::vector<snapshot::Site>& sites = side.by_memory[shown(profile.kind, 40) + 's'];
    for (const snapshot::ObjectSite& site : profile.sites) sites.push_back({site.stack, "", site.count});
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

// Gives each caller as a line of its own. `depth` is where the paths of the two reports part, at the latest.
std::vector<SourceLine> callers_at(const SourceLine& line, std::size_t depth) {
  if (line.shared_path.empty()) return {};
  if (depth < line.shared_path.size())
    return {{.shared_path = {line.shared_path[depth]}, .amount = line.amount, .stacks = line.stacks}};
  if (line.callers.empty()) return {{.amount = line.amount, .stacks = line.stacks}};
  std::vector<SourceLine> callers;
  callers.reserve(line.callers.size());
  for (const Caller& caller : line.callers) {
    callers.push_back({.shared_path = caller.frame != nullptr ? CallPath{caller.frame} : CallPath{},
                       .amount = caller.amount,
                       .stacks = caller.stacks});
  }
  return callers;
}

void add_callers(Change& change, bool may_have_moved) {
  const auto is_same_function = [](const snapshot::Frame* one, const snapshot::Frame* other) {
    return function_key({{one}}) == function_key({{other}});
  };
  const CallPath& path = change.path();
  const CallPath& other = change.before.shared_path.empty() ? path : change.before.shared_path;
  const auto depth = std::ranges::mismatch(path, other, is_same_function).in1 - path.begin();
  std::map<std::string, FunctionLines> functions;
  for (const SourceLine& line : callers_at(change.before, depth))
    functions[function_key(line)].before.emplace(position_of(line), line);
  for (const SourceLine& line : callers_at(change.after, depth))
    functions[function_key(line)].after.emplace(position_of(line), line);
  std::vector<Change> callers;
  for (auto& [key, lines] : functions) pair_up(std::move(lines), "", may_have_moved, callers);
  if (callers.size() == 1) return;

  const double sign = change.certain_growth() < 0 ? -1 : 1;
  for (Change& caller : callers) caller.counts_objects = change.counts_objects;
  std::ranges::stable_sort(callers, std::greater{}, [&](const Change& caller) {
    const double certain = caller.certain_growth();
    return std::tuple(sign * certain > 0, std::abs(certain), std::abs(caller.growth()),
                      caller.after.amount.bytes);
  });
  change.callers = std::move(callers);
}

struct ReportSide {
  const snapshot::Report& report;
  const Side& side;
};

std::vector<Change> changes_between(const ReportSide& before, const ReportSide& after, bool counts_objects) {
  std::map<std::pair<std::string, std::string>, FunctionLines> functions;
  const auto sort_in = [&](const ReportSide& one, auto member) {
    for (const auto& [name, sites] : one.side.by_memory) {
      for (const SourceLine& line : add_up_by_line(sites, one.report.stacks))
        (functions[{name, function_key(line)}].*member).emplace(position_of(line), line);
    }
  };
  sort_in(before, &FunctionLines::before);
  sort_in(after, &FunctionLines::after);
  const bool may_have_moved = !is_same_process(before.report.process, after.report.process);
  std::vector<Change> changes;
  for (auto& [key, lines] : functions) pair_up(std::move(lines), key.first, may_have_moved, changes);
  for (Change& change : changes) {
    change.counts_objects = counts_objects;
    add_callers(change, may_have_moved);
  }
  std::ranges::stable_sort(changes, {}, [](const Change& change) {
    return std::tuple(change.direction(), -change.certain_growth(), -change.growth());
  });
  return changes;
}

}  // namespace

Bytes Change::error() const {
  return error_of({before.amount.variance.square_bytes + after.amount.variance.square_bytes});
}

double Change::certain_growth() const {
  const auto margin = static_cast<double>(error());
  const double own = growth() - std::clamp(growth(), -margin, margin);
  return own != 0 || callers.empty() ? own : callers.front().certain_growth();
}

Direction Change::direction() const {
  if (const double certain = certain_growth(); certain != 0)
    return certain > 0 ? Direction::grown : Direction::declined;
  return growth() != 0 ? Direction::within_error : Direction::unchanged;
}

std::string Change::growth_text() const {
  if (!counts_objects || growth() == 0) return reports::growth_text(before.amount, after.amount);
  return fmt::format("{:+.0f}", growth());
}

std::string Change::error_text() const { return error() > 0 ? zemem::error_text(error()) : ""; }

std::string Change::amount_text(const SourceLine& side) const {
  return counts_objects ? std::to_string(side.amount.bytes) : side.amount.bytes_text();
}

std::string Change::text() const { return line_text(path()) + calls_text(line()); }

std::string Change::former_location() const {
  if (before.shared_path.empty() || after.shared_path.empty() || position_of(before) == position_of(after))
    return "";
  return "was " + shown(location_of(*before.shared_path.front()), 120);
}

Comparison compare(const snapshot::Report& before, const snapshot::Report& after, Moment moment,
                   const std::optional<ProfileChoice::Memory>& memory) {
  const bool keep_apart = keeps_memories_apart(before) && keeps_memories_apart(after);
  Side old_side = side_of(before, moment, memory, keep_apart);
  Side new_side = side_of(after, moment, memory, keep_apart);
  if (is_same_process(before.process, after.process)) cancel_shared_error(old_side, before, new_side, after);

  constexpr std::array titles{"At the latest failure", "At the first failure", "At the peak",
                              "Live when written"};
  Comparison comparison{.title = titles.at(static_cast<std::size_t>(moment)),
                        .changes = changes_between({before, old_side}, {after, new_side}, false)};
  comparison.all.before.amount.bytes = old_side.requested;
  comparison.all.after.amount.bytes = new_side.requested;
  if (!memory && before.objects && after.objects) {
    comparison.objects =
        changes_between({before, objects_of(before, moment)}, {after, objects_of(after, moment)}, true);
  }

  std::vector<std::string>& notes = comparison.notes;
  if (old_side.has_estimates) notes.push_back(estimate_note(before));
  if (new_side.has_estimates && (notes.empty() || before.version != after.version))
    notes.push_back(estimate_note(after));
  if (!notes.empty())
    notes.emplace_back("A change within its error may come about by chance, also between equal runs.");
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

std::vector<Change> numerous_objects(const snapshot::Report& report) {
  constexpr Bytes fewest = 32;
  const auto most_of = [](const Change& change) {
    return std::max(change.before.amount.bytes, change.after.amount.bytes);
  };
  std::vector<Change> lines = changes_between({report, objects_of(report, Moment::peak)},
                                              {report, objects_of(report, Moment::live)}, true);
  std::erase_if(lines, [&](const Change& line) { return most_of(line) < fewest; });
  std::ranges::stable_sort(lines, std::greater{}, most_of);
  for (Change& line : lines) std::ranges::stable_sort(line.callers, std::greater{}, most_of);
  return lines;
}

}  // namespace zemem::cli::reports
