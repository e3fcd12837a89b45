// What all processes of a run have found, with equal findings merged.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "format/finding_id.hpp"
#include "format/logged_finding.hpp"
#include "support/quiet_write.hpp"

namespace zemem::cli {

// One finding, from every process that had it.
struct MergedFinding {
  snapshot::LoggedFinding first;
  Severity severity{};
  std::set<std::int64_t> pids;
  std::set<std::int64_t> ranks;
  std::set<std::string> tests;
  bool was_seen = true;  // every one of those processes printed it to the command's own stderr

  // The user's innermost frame, in the first stack that has one. Null for a finding without stacks.
  const snapshot::Frame* user_frame() const;
  // A line for a suppressions file that silences it.
  std::string suppression() const;
};

struct CollectedRun {
  std::vector<MergedFinding> findings;  // in the order of their first occurrence
  std::set<std::string> remarks;
  // As in RunTally.
  std::uint64_t processes = 0;
  std::uint64_t closed_processes = 0;
  std::uint64_t launches = 0;
  std::uint64_t blocks = 0;
  std::uint64_t unlisted_errors = 0;
  std::uint64_t undescribed_processes = 0;
  bool has_survivors = false;  // a process of the run outlives the command
  bool was_log_removed = false;

  std::uint64_t error_count() const;
};

// Adds the lines of a run log to a run.
class FindingMerger {
 public:
  FindingMerger(CollectedRun& run, std::optional<FileIdentity> own_stderr)
      : run_(run), own_stderr_(own_stderr) {}

  // A line that was cut short is skipped. The tally still counts its error.
  void add_line(std::string_view line);

 private:
  void add(snapshot::LoggedFinding logged);

  CollectedRun& run_;
  std::optional<FileIdentity> own_stderr_;
  std::map<std::string, std::size_t> index_by_key_;
};

}  // namespace zemem::cli
