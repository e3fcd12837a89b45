// Where every finding goes: counted, matched against suppressions, printed once, handed to the run,
// and kept for the report.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnostics/block_labels.hpp"
#include "diagnostics/log.hpp"
#include "diagnostics/run_log.hpp"
#include "diagnostics/suppressions.hpp"
#include "diagnostics/symbolizer.hpp"
#include "format/finding_id.hpp"

namespace zemem {

class TestCases;

// Two findings with the same origin are one finding, repeated.
struct Origin {
  FindingId id;
  StackId at = StackId::none;
  StackId freed_at = StackId::none;
  StackId allocated_at = StackId::none;
  std::uint64_t variant = 0;      // keeps apart what shares a place, such as two kinds of memory
  StackId other = StackId::none;  // one more stack to show; a repeat may have another

  auto operator<=>(const Origin&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

inline Origin shared_by_repeats(Origin origin) {
  origin.other = StackId::none;
  return origin;
}

struct Explanation {
  std::string message;
  std::vector<std::string> details;
  std::string advice;
  snapshot::DeviceIndex device;
  std::string other_label;               // for the origin's other stack
  bool is_advice_final = false;          // the remedies for its id, which speak of allocations, do not fit
  Address block = 0;                     // the start of the block of `allocated_at`, if one is meant
  std::string freed_label = "freed at";  // for a finding whose third stack is not that of a free
};

struct Finding {
  Origin origin;
  Severity severity{};
  Explanation explanation;
  double seconds = 0;
  std::uint64_t count = 0;
  Bytes bytes = 0;  // of all repeats together

  std::vector<std::pair<std::string, StackId>> places() const;
  // As a report and the run log hold it. `index_of` gives each of its stacks a number.
  snapshot::Finding as_data(const std::function<snapshot::StackIndex(StackId)>& index_of) const;
};

class Findings {
 public:
  // New places past this many, for one id, are counted together.
  static constexpr std::size_t most_places = 40;

  // What this thread's findings ask for once it holds no lock.
  struct Aftermath {
    bool is_new = false;
    bool must_abort = false;
  };

  Findings(const Settings& settings, Log& log, RunLog& run_log, Symbolizer& symbols, BlockLabels& labels,
           TestCases& tests);

  // Also tells `listener` of each new finding, by its title and message. Set before the first finding.
  using Listener = std::function<void(std::string_view title, std::string_view message)>;
  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // `explain` runs only for an origin's first finding in the process or in a test, and may take any lock
  // that the caller could.
  // `bytes` is for findings whose repeats add up, as leaks do. Does not throw.
  void add(const Origin& origin, const std::function<Explanation()>& explain, Bytes bytes = 0);

  static Aftermath take_aftermath();
  bool has_errors() const { return has_errors_; }
  std::vector<Finding> all();
  // Those that all() lacks, as their id had too many places.
  std::vector<snapshot::OmittedFindings> omitted();
  // At exit: how often each finding was repeated, why leaks leave the status alone, and which suppressions
  // were not needed.
  void log_closing_lines();
  void restart_in_child();

 private:
  void count_or_print(const Origin& origin, const std::function<Explanation()>& explain, Bytes bytes);
  bool is_suppressed(const Origin& origin);
  bool count_if_known(const Origin& origin, Bytes bytes);
  void fit_advice(Finding& finding);
  void note_error();
  std::string text_of(const Finding& finding);
  void print(const Finding& finding);
  void hand_to_run(const Finding& finding, const std::string& text);
  Severity severity_of(FindingId id) const;

  const Settings& settings_;
  Log& log_;
  RunLog& run_log_;
  Symbolizer& symbols_;
  BlockLabels& labels_;
  TestCases& tests_;
  const std::string rank_suffix_;
  Listener listener_;
  Suppressions suppressions_;
  std::atomic<bool> has_errors_{false};

  Lock lock_{LockRank::findings};
  std::map<Origin, bool> suppressed_;
  std::map<Origin, Finding> seen_;
  std::array<std::uint64_t, finding_kinds.size()> places_{};
  std::set<Origin> unlisted_origins_;  // bounded; once it is full, each further finding counts as a new place
  struct Unlisted {
    std::uint64_t places = 0;
    std::uint64_t count = 0;
    Bytes bytes = 0;
  };
  std::array<Unlisted, finding_kinds.size()> unlisted_{};
};

}  // namespace zemem
