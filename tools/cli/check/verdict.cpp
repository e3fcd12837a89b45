#include "cli/check/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "cli/loader_choice.hpp"
#include "cli/report/wording.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

constexpr std::size_t most_printed_findings = 50;
constexpr std::size_t most_printed_tests = 5;
constexpr std::size_t most_printed_remarks = 5;
constexpr std::size_t longest_command_line = 1000;

std::string counted_processes(std::uint64_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

bool is_shown_at(Severity severity, LogLevel level) {
  return level <= (severity == Severity::warning ? LogLevel::warn : LogLevel::error);
}

std::string origin_lines(const MergedFinding& merged) {
  std::string text;
  std::size_t shown = 0;
  for (const std::string& test : merged.tests) {
    if (shown++ < most_printed_tests) text += fmt::format("  test: {}\n", reports::shown(test));
  }
  text += reports::more_line(merged.tests.size(), std::min(shown, most_printed_tests), "test");
  text += fmt::format("  process {}: {}\n", merged.first.pid,
                      reports::command_line(merged.first.arguments, longest_command_line));
  if (merged.pids.size() > 1) {
    text += fmt::format("  found in {}{}\n", counted_processes(merged.pids.size()),
                        merged.ranks.size() > 1
                            ? ", ranks " + reports::number_ranges({merged.ranks.begin(), merged.ranks.end()})
                            : "");
  }
  return text + fmt::format("  to suppress: {}\n", merged.suppression());
}

std::string errors_without_text(const CollectedRun& run) {
  std::string text;
  if (run.unlisted_errors != 0) {
    text += fmt::format("zemem: errors were found at {}, past the limit of places that a process describes\n",
                        counted(run.unlisted_errors, "more place"));
  }
  if (run.undescribed_processes != 0) {
    text += fmt::format(
        "zemem: {} found an error and could not hand it over, being killed or out of memory or disk space\n",
        counted_processes(run.undescribed_processes));
  }
  return text;
}

std::string likely_causes(const CollectedRun& run, const Launch& launch) {
  std::string text = "zemem: nothing was checked, so a pass would mean nothing.\n";
  const char* selector = std::getenv("ONEAPI_DEVICE_SELECTOR");
  if (selector != nullptr && lowercase(selector).find("level_zero") == std::string::npos) {
    text += fmt::format("  ONEAPI_DEVICE_SELECTOR is '{}'. Unset it, or set it to level_zero:gpu.\n",
                        reports::shown(selector));
  }
  if (run.processes == 0 && !has_any_loader(launch.libraries))
    text += fmt::format("  The system has no Level Zero loader. {}\n", how_to_get_a_loader);
  if (!launch.simulation) text += "  If this machine has no Intel GPU, add --simulate.\n";
  text +=
      "  The program may have chosen another device, or skipped its GPU tests. `zemem info` lists the "
      "devices.\n";
  if (run.processes == 0) {
    text +=
        "  A tool that resets the environment or starts the program elsewhere (tox, sudo, docker, ssh, srun) "
        "hides it from zemem. Put `zemem check` inside that tool's command.\n";
  }
  return text;
}

std::string outcome_of(const CollectedRun& run, const Ending& ending) {
  if (ending.signal)
    return fmt::format("check failed, as the command died of signal {} ({})", *ending.signal,
                       strsignal(*ending.signal));
  // After an error the status may be the one that the layer gave the process.
  if (ending.status != 0 && run.error_count() == 0)
    return fmt::format("check failed, as the command exited with status {}", ending.status);
  return run.error_count() != 0 || is_inconclusive(run) ? "check failed" : "check passed";
}

std::string counts_of(const CollectedRun& run) {
  if (run.processes == 0) return "no process used Level Zero";
  return fmt::format("{} used Level Zero, {} launch{} and {} checked, {}", counted_processes(run.processes),
                     run.launches, run.launches == 1 ? "" : "es", counted(run.blocks, "block"),
                     counted(run.error_count(), "error"));
}

// What the verdict does not cover.
std::vector<std::string> remarks_on(const CollectedRun& run) {
  std::vector<std::string> remarks = remarks_on_missing_errors(run);
  if (run.closed_processes < run.processes) {
    remarks.push_back(
        fmt::format("{} had no leak check, which needs a normal exit; a signal or exec also skips the "
                    "check of red zones.",
                    counted_processes(run.processes - run.closed_processes)));
  }
  for (const std::string& remark : run.remarks)
    remarks.push_back(printable(remark) + (remark.ends_with('.') ? "" : "."));
  if (remarks.size() > most_printed_remarks) {
    const std::size_t rest = remarks.size() - most_printed_remarks;
    remarks.resize(most_printed_remarks);
    remarks.push_back(fmt::format("And {}.", counted(rest, "more remark")));
  }
  return remarks;
}

}  // namespace

std::vector<std::string> remarks_on_missing_errors(const CollectedRun& run) {
  std::vector<std::string> remarks;
  if (run.was_log_removed)
    remarks.emplace_back("The command deleted zemem's file of findings, so later errors are missing.");
  if (run.has_survivors)
    remarks.emplace_back("Some process is still running, and its later errors are missing.");
  return remarks;
}

std::string findings_text(const CollectedRun& run, LogLevel level) {
  std::vector<const MergedFinding*> shown;
  for (const MergedFinding& merged : run.findings) {
    if ((!merged.was_seen || merged.severity == Severity::error) && is_shown_at(merged.severity, level))
      shown.push_back(&merged);
  }
  std::ranges::stable_sort(shown, std::greater{}, [](const MergedFinding* merged) {
    return std::pair(merged->severity, !merged->was_seen);
  });
  std::string text;
  for (const MergedFinding* merged : reports::leading(shown, most_printed_findings)) {
    // A reminder lacks the `severity[id]:` prefix, so a script that counts findings sees each one once.
    const snapshot::Finding& finding = merged->first.finding;
    const std::string head =
        merged->was_seen ? fmt::format("the {} above: {}", printable(finding.id), printable(finding.message))
                         : merged->first.text;
    text += fmt::format("zemem: {}\n{}", head, origin_lines(*merged));
  }
  if (shown.size() > most_printed_findings) {
    text += fmt::format("zemem: {} not shown; zemem check --sarif=FILE writes them all\n",
                        counted(shown.size() - most_printed_findings, "more finding"));
  }
  return is_shown_at(Severity::error, level) ? text + errors_without_text(run) : text;
}

bool is_inconclusive(const CollectedRun& run) {
  return run.was_log_removed || (run.blocks == 0 && run.launches == 0 && run.error_count() == 0);
}

std::string verdict_text(const CollectedRun& run, const Ending& ending, const Launch& launch) {
  const bool could_not_start = ending.status == 126 || ending.status == 127;
  const bool has_plain_cause = run.was_log_removed || could_not_start || ending.signal;
  std::string text = is_inconclusive(run) && !has_plain_cause ? likely_causes(run, launch) : "";
  text += fmt::format("zemem: {}: {}", outcome_of(run, ending), counts_of(run));
  if (const std::vector<std::string> remarks = remarks_on(run); !remarks.empty())
    text += fmt::format(". {}", fmt::join(remarks, " "));
  return text + '\n';
}

}  // namespace zemem::cli
