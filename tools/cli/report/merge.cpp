#include "cli/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "cli/report/profiles.hpp"
#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

constexpr std::array gravest_first{Severity::error, Severity::failure, Severity::warning, Severity::note};

bool is_leak(std::string_view id) { return id == kind_of(FindingId::leak).name; }

// Stops at 2^64-1, which only a damaged report reaches.
void add_to(std::uint64_t& sum, std::uint64_t more) { sum += std::min(more, ~sum); }

// Adds the part of a process's count that its other reports have not added already.
void add_increase(std::uint64_t& sum, std::uint64_t& added, std::uint64_t count) {
  if (count > added) add_to(sum, count - std::exchange(added, count));
}

// A refused allocation is what a memory report is most often opened for, so it outranks an error here. Leaks
// count only after fullness, so that a small leak in one rank does not hide another that is nearly full.
bool is_worse(const Rank& one, const Rank& other) {
  const auto badness = [](const Rank& rank) {
    return std::tuple(rank.count(Severity::failure) > 0, rank.count(Severity::error) - rank.leak_errors,
                      rank.fullness, rank.device.peak_held, rank.leak_errors, rank.host_peak);
  };
  return badness(one) != badness(other) ? badness(one) > badness(other)
                                        : one.process.rank < other.process.rank;
}

Rank rank_of(const std::string& file, const snapshot::Report& report) {
  Rank rank{.file = file, .process = report.process, .host_peak = report.host.usage.peak_held};
  if (const snapshot::DeviceIndex fullest = fullest_device(report)) {
    rank.device = report.devices[*fullest].memory.usage;
    rank.fullness = fullness_of(report.devices[*fullest]);
  }
  const auto count = [&](const auto& finding, std::uint64_t places) {
    const Severity severity = severity_named(finding.severity);
    add_to(rank.findings.at(static_cast<std::size_t>(severity)), places);
    if (severity == Severity::error && is_leak(finding.id)) add_to(rank.leak_errors, places);
  };
  for (const snapshot::Finding& finding : report.findings) count(finding, 1);
  for (const snapshot::OmittedFindings& omitted : report.omitted_findings) count(omitted, omitted.places);
  return rank;
}

snapshot::Finding kept_copy(snapshot::Finding finding, StackTable::Import& stacks) {
  constexpr std::size_t most_details = 64;
  constexpr std::size_t most_places = 16;
  finding.details.resize(std::min(finding.details.size(), most_details));
  finding.details.shrink_to_fit();
  finding.places.resize(std::min(finding.places.size(), most_places));
  finding.places.shrink_to_fit();
  for (snapshot::Place& place : finding.places) place.stack = stacks.add(place.stack);
  finding.count = 0;
  return finding;
}

}  // namespace

Severity severity_named(std::string_view name) {
  const auto* known = std::ranges::find(gravest_first, name, name_of);
  return known == gravest_first.end() ? Severity::warning : *known;
}

std::string Rank::findings_text() const {
  std::vector<std::string> parts;
  for (const Severity severity : gravest_first) {
    if (count(severity) > 0) parts.push_back(counted(count(severity), zemem::name_of(severity)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

bool Merge::add(const std::string& file, const snapshot::Report& report) {
  const auto index = static_cast<RankIndex>(ranks_.size());
  ranks_.push_back(rank_of(file, report));
  if (report.process.rank && *report.process.rank >= 0) rank_numbers_.insert(*report.process.rank);
  add_findings(report, index);
  if (is_worse(ranks_[index], ranks_[worst_])) worst_ = index;
  return worst_ == index;
}

Merge::Counted& Merge::counted_of(RankIndex rank) {
  const snapshot::Process& process = ranks_[rank].process;
  const std::pair key(process.host, process.pid);
  const auto [begin, end] = processes_.equal_range(key);
  const auto same = std::find_if(begin, end, [&](const auto& entry) {
    return is_same_process(ranks_[entry.second.first_report].process, process);
  });
  return (same != end ? same : processes_.emplace(key, Counted{rank}))->second;
}

void Merge::add_findings(const snapshot::Report& report, RankIndex rank) {
  Counted& process = counted_of(rank);
  StackTable::Import stacks(stacks_, report.stacks);
  std::map<FindingKey, std::size_t> earlier;
  for (const snapshot::Finding& finding : report.findings) {
    const Severity severity = severity_named(finding.severity);
    const std::size_t place = finding.places.empty() ? 0 : stacks.fingerprint(finding.places.front().stack);
    // Two findings of one report are never merged: the process had a reason to list them separately.
    const FindingKey key{finding.id, severity, place, earlier[{finding.id, severity, place, 0}]++};
    auto position = finding_positions_.find(key);
    if (position == finding_positions_.end()) {
      if (kept_by_severity_[severity]++ >= most_findings_per_severity) {
        ++omitted_findings_;
        continue;
      }
      position = finding_positions_.emplace(key, findings_.size()).first;
      findings_.push_back({kept_copy(finding, stacks), {}});
    }
    SharedFinding& shared = findings_[position->second];
    shared.ranks.push_back(rank);
    add_increase(shared.first.count, process.findings[position->second], finding.count);
  }
  for (const snapshot::OmittedFindings& omitted : report.omitted_findings) {
    snapshot::OmittedFindings& sum =
        unlisted_.try_emplace(omitted.id, snapshot::OmittedFindings{omitted.id, omitted.severity})
            .first->second;
    snapshot::OmittedFindings& added = process.unlisted[omitted.id];
    add_increase(sum.places, added.places, omitted.places);
    add_increase(sum.count, added.count, omitted.count);
    add_increase(sum.bytes, added.bytes, omitted.bytes);
  }
}

std::vector<RankIndex> Merge::worst_first() const {
  std::vector<RankIndex> order(ranks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [this](RankIndex one, RankIndex other) { return is_worse(ranks_[one], ranks_[other]); });
  return order;
}

std::vector<const SharedFinding*> Merge::findings() const {
  std::vector<const SharedFinding*> order;
  order.reserve(findings_.size());
  for (const SharedFinding& finding : findings_) order.push_back(&finding);
  std::ranges::stable_sort(order, std::greater{}, [](const SharedFinding* finding) {
    // Leaks come by the hundred, and must not push the finding that ended a run off the screen.
    const Severity severity = severity_named(finding->first.severity);
    const bool leak = is_leak(finding->first.id);
    return std::tuple(leak ? std::min(severity, Severity::warning) : severity, severity, !leak,
                      finding->ranks.size());
  });
  return order;
}

std::string Merge::names_of(std::span<const RankIndex> ranks) const {
  if (ranks_are_distinct()) {
    std::vector<std::int64_t> numbers;
    for (const RankIndex rank : ranks) numbers.push_back(ranks_[rank].process.rank.value_or(0));
    return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", number_ranges(std::move(numbers)));
  }
  constexpr std::size_t most_files = 4;
  std::vector<std::string> files;
  for (const RankIndex rank : ranks.first(std::min(ranks.size(), most_files)))
    files.push_back(shown(ranks_[rank].file));
  const std::string rest =
      ranks.size() > most_files ? fmt::format(" and {} more", ranks.size() - most_files) : "";
  return fmt::format("{}{}", fmt::join(files, ", "), rest);
}

std::string Merge::absent_ranks() const {
  // If over half of the ranks are missing, the user most likely chose some files on purpose.
  if (!ranks_are_distinct() || std::cmp_greater_equal(*rank_numbers_.rbegin(), 2 * ranks_.size())) return "";
  std::vector<std::int64_t> absent;
  for (std::int64_t number = 0; number < *rank_numbers_.rbegin(); ++number) {
    if (!rank_numbers_.contains(number)) absent.push_back(number);
  }
  return number_ranges(std::move(absent));
}

}  // namespace zemem::cli::reports
