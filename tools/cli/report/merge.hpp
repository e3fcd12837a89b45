// What is kept of many reports: a row for each, and each finding once.
#pragma once

#include <array>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cli/report/stack_table.hpp"
#include "format/finding_id.hpp"
#include "format/snapshot.hpp"

namespace zemem::cli::reports {

inline constexpr std::size_t most_findings_per_severity = 1000;

// A severity that this version does not know counts as a warning.
Severity severity_named(std::string_view name);

struct Rank {
  std::string file;
  snapshot::Process process;
  snapshot::Usage device;  // of its fullest device
  double fullness = 0;     // that device's peak, as a share of its limit
  Bytes host_peak = 0;
  std::array<std::uint64_t, 4> findings{};  // by Severity, with those that the report only counts
  std::uint64_t leak_errors = 0;            // how many of the errors are leaks

  std::uint64_t count(Severity severity) const { return findings.at(static_cast<std::size_t>(severity)); }
  // "1 error, 2 warnings", or nothing
  std::string findings_text() const;
};

using RankIndex = std::uint32_t;  // into Merge::ranks()

struct SharedFinding {
  snapshot::Finding first;       // count is the sum over all processes; stacks index Merge::stacks()
  std::vector<RankIndex> ranks;  // the reports that have it; the text is that of the first
};

class Merge {
 public:
  // Returns whether this report is the worst so far.
  bool add(const std::string& file, const snapshot::Report& report);

  std::span<const Rank> ranks() const { return ranks_; }
  std::vector<RankIndex> worst_first() const;
  // Errors and failures first, then the most widely shared.
  std::vector<const SharedFinding*> findings() const;
  std::uint64_t omitted_findings() const { return omitted_findings_; }
  // The findings that the processes themselves only counted, added up for each id.
  const std::map<std::string, snapshot::OmittedFindings>& unlisted_findings() const { return unlisted_; }
  const StackTable& stacks() const { return stacks_; }

  // "ranks 0-3, 7", or file names if ranks do not tell the reports apart. Safe for a terminal.
  std::string names_of(std::span<const RankIndex> ranks) const;
  std::string name_of(RankIndex rank) const { return names_of({&rank, 1}); }
  // The rank numbers that are missing below the highest one, such as "4-5"; empty if there are none.
  std::string absent_ranks() const;

 private:
  // Findings of different reports are merged if they have the same key: the id, the severity, the hash of the
  // first stack, and how many earlier findings of the same report agree in those three.
  using FindingKey = std::tuple<std::string, Severity, std::size_t, std::size_t>;

  // What has been counted of one process. Its later reports repeat the findings of its earlier ones.
  struct Counted {
    RankIndex first_report = 0;
    std::map<std::size_t, std::uint64_t> findings;  // by position in findings_
    std::map<std::string, snapshot::OmittedFindings> unlisted;
  };

  Counted& counted_of(RankIndex rank);
  void add_findings(const snapshot::Report& report, RankIndex rank);
  bool ranks_are_distinct() const { return rank_numbers_.size() == ranks_.size(); }

  std::vector<Rank> ranks_;
  std::set<std::int64_t> rank_numbers_;
  RankIndex worst_ = 0;
  StackTable stacks_;
  std::multimap<std::pair<std::string, std::int64_t>, Counted> processes_;  // by host and process id
  std::vector<SharedFinding> findings_;
  std::map<FindingKey, std::size_t> finding_positions_;
  std::map<Severity, std::size_t> kept_by_severity_;
  std::uint64_t omitted_findings_ = 0;
  std::map<std::string, snapshot::OmittedFindings> unlisted_;
};

}  // namespace zemem::cli::reports
