#include "cli/check/collected_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "cli/report/parse.hpp"
#include "diagnostics/suppressions.hpp"
#include "format/stack_text.hpp"
#include "format/user_frame.hpp"
#include "support/run_tally.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

// The same bug has different sizes, offsets and addresses in each process, so numbers are left out when
// findings are merged.
std::string without_numbers(std::string_view message) {
  std::string words;
  for (std::string_view rest = message; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0) words.append(word) += ' ';
  }
  return words;
}

std::string merge_key(const snapshot::LoggedFinding& logged) {
  const snapshot::Finding& finding = logged.finding;
  std::string key = fmt::format("{} {} {}", finding.severity, finding.id, without_numbers(finding.message));
  for (const snapshot::Stack& stack : logged.stacks) {
    key += '\n';
    for (const snapshot::Frame& frame : stack) key.append(frame.file).append(describe(frame));
  }
  // Without a stack, nothing shows that two programs have the same bug, so their findings stay apart.
  if (logged.stacks.empty() && !logged.arguments.empty()) key += logged.arguments.front();
  return key;
}

// An unknown name counts as an error, so that nothing is lost.
Severity severity_named(std::string_view name) {
  for (const Severity severity : {Severity::note, Severity::warning, Severity::failure}) {
    if (name == name_of(severity)) return severity;
  }
  return Severity::error;
}

}  // namespace

const snapshot::Frame* MergedFinding::user_frame() const {
  const snapshot::Frame* fallback = nullptr;
  for (const snapshot::Stack& stack : first.stacks) {
    if (stack.empty()) continue;
    const std::vector<FrameOwner> owners = owners_of(stack);
    const std::size_t depth = first_user_frame(stack, owners);
    const snapshot::Frame& frame = stack[depth];
    if (!owners[depth].is_folded && !frame.file.empty()) return &frame;
    if (fallback == nullptr) fallback = &frame;
  }
  return fallback;
}

std::string MergedFinding::suppression() const {
  const std::string& id = first.finding.id;
  const auto* kind = std::ranges::find(finding_kinds, id, &FindingKind::name);
  const snapshot::Frame* frame = user_frame();
  if (frame == nullptr || kind == finding_kinds.end()) return id + ":*";
  // A name can contain text that is special in a suppression, such as " #". So each pattern is tried on the
  // real parser.
  for (const std::string& pattern : {describe(*frame), frame->function}) {
    std::string rule = fmt::format("{}:{}", id, pattern);
    if (rule == printable(rule) && Suppressions::parse(rule, "").silences(
                                       static_cast<FindingId>(kind - finding_kinds.begin()), {frame, 1}))
      return rule;
  }
  return id + ":*";
}

std::uint64_t CollectedRun::error_count() const {
  return std::ranges::count(findings, Severity::error, &MergedFinding::severity) + unlisted_errors +
         undescribed_processes;
}

void FindingMerger::add_line(std::string_view line) {
  if (line.empty()) return;
  if (line.starts_with(remark_prefix)) {
    run_.remarks.emplace(line.substr(remark_prefix.size()));
    return;
  }
  try {
    add(reports::parse_logged_finding(line));
  } catch (const reports::BadFile&) {
    // The line is skipped. A process that could not write its whole line is still counted in
    // undescribed_processes.
  }
}

void FindingMerger::add(snapshot::LoggedFinding logged) {
  const auto [known, is_new] = index_by_key_.try_emplace(merge_key(logged), run_.findings.size());
  MergedFinding& merged = is_new ? run_.findings.emplace_back() : run_.findings[known->second];
  merged.pids.insert(logged.pid);
  if (logged.rank) merged.ranks.insert(*logged.rank);
  if (!logged.test.empty()) merged.tests.insert(logged.test);
  merged.was_seen &= own_stderr_ == FileIdentity{logged.stderr_device, logged.stderr_inode};
  if (!is_new) return;
  merged.severity = severity_named(logged.finding.severity);
  merged.first = std::move(logged);
}

}  // namespace zemem::cli
