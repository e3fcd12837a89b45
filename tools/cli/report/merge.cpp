#include "cli/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

constexpr std::array gravest_first{Severity::error, Severity::failure, Severity::warning, Severity::note};

// A refused allocation is what a memory report is most often opened for, so it outranks an error here.
bool is_worse(const Rank& one, const Rank& other) {
  const auto badness = [](const Rank& rank) {
    return std::tuple(rank.count(Severity::failure) > 0, rank.count(Severity::error), rank.fullness,
                      rank.peak_held);
  };
  return badness(one) != badness(other) ? badness(one) > badness(other)
                                        : one.process.rank < other.process.rank;
}

Rank rank_of(const std::string& file, const snapshot::Report& report) {
  Rank rank{file, report.process, report.totals.usage.peak_held, report.totals.usage.held};
  for (const snapshot::Device& device : report.devices) {
    if (limit_of(device) == 0) continue;
    const double share =
        static_cast<double>(device.memory.usage.peak_held) / static_cast<double>(limit_of(device));
    rank.fullness = std::max(rank.fullness, share);
  }
  for (const snapshot::Finding& finding : report.findings)
    ++rank.findings.at(static_cast<std::size_t>(severity_of(finding)));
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

Bytes limit_of(const snapshot::Device& device) {
  return device.budget && (device.total == 0 || *device.budget < device.total) ? *device.budget
                                                                               : device.total;
}

Severity severity_of(const snapshot::Finding& finding) {
  const auto* known = std::ranges::find(gravest_first, finding.severity, name_of);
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

void Merge::add_findings(const snapshot::Report& report, RankIndex rank) {
  StackTable::Import stacks(stacks_, report.stacks);
  std::map<FindingKey, std::size_t> earlier;
  for (const snapshot::Finding& finding : report.findings) {
    const Severity severity = severity_of(finding);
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
    shared.first.count += std::min(finding.count, ~shared.first.count);  // saturates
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
    const Severity severity = severity_of(finding->first);
    const bool leak = finding->first.id == kind_of(FindingId::leak).name;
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
