#include "diagnostics/findings.hpp"

#include <algorithm>
#include <utility>

#include "diagnostics/remedies.hpp"
#include "diagnostics/test_cases.hpp"
#include "settings/environment.hpp"
#include "support/address_reserve.hpp"
#include "support/best_effort.hpp"
#include "support/clock.hpp"
#include "support/preload_facts.hpp"

namespace zemem {
namespace {

thread_local Findings::Aftermath aftermath __attribute__((tls_model("initial-exec")));

LogLevel level_of(Severity severity) {
  if (severity == Severity::note) return LogLevel::info;
  return severity == Severity::warning ? LogLevel::warn : LogLevel::error;
}

// Whether the finding goes to the run log. A note does not, since it needs no action.
bool is_for_run(const Finding& finding, const RunLog& run_log) {
  return run_log.is_on() && finding.severity != Severity::note;
}

// The ranks of a job share one terminal or log.
std::string rank_suffix() {
  const auto rank = launcher_variable() ? launcher_rank() : std::nullopt;
  return rank ? fmt::format(" (rank {})", *rank) : "";
}

std::string title_of(const Finding& finding) {
  return fmt::format("{}[{}]", name_of(finding.severity), kind_of(finding.origin.id).name);
}

std::string together(Bytes bytes) {
  return bytes == 0 ? "" : fmt::format(", {} together", brief_size(bytes));
}

}  // namespace

std::vector<std::pair<std::string, StackId>> Finding::places() const {
  std::vector<std::pair<std::string, StackId>> places{{"at", origin.at},
                                                      {explanation.other_label, origin.other},
                                                      {explanation.freed_label, origin.freed_at},
                                                      {"allocated at", origin.allocated_at}};
  std::erase_if(places, [](const auto& place) { return place.second == StackId::none; });
  return places;
}

snapshot::Finding Finding::as_data(const std::function<snapshot::StackIndex(StackId)>& index_of) const {
  snapshot::Finding data{.id = std::string(kind_of(origin.id).name),
                         .severity = std::string(name_of(severity)),
                         .seconds = seconds,
                         .count = count,
                         .device = explanation.device,
                         .message = explanation.message,
                         .details = explanation.details,
                         .advice = explanation.advice};
  for (const auto& [label, stack] : places()) data.places.push_back({label, index_of(stack)});
  return data;
}

Findings::Findings(const Settings& settings, Log& log, RunLog& run_log, Symbolizer& symbols,
                   BlockLabels& labels, TestCases& tests)
    : settings_(settings),
      log_(log),
      run_log_(run_log),
      symbols_(symbols),
      labels_(labels),
      tests_(tests),
      rank_suffix_(rank_suffix()) {
  if (settings.suppressions.empty()) return;
  suppressions_ = Suppressions::load(expand_path(absolute_pattern(settings.suppressions)));
  for (const std::string& complaint : suppressions_.complaints()) log_.write(LogLevel::warn, "{}", complaint);
}

Severity Findings::severity_of(FindingId id) const {
  return id == FindingId::leak && settings_.checks.leaks_are_errors ? Severity::error : kind_of(id).severity;
}

bool Findings::is_suppressed(const Origin& origin) {
  if (suppressions_.empty()) return false;
  const LockGuard guard(lock_);
  if (const auto known = suppressed_.find(origin); known != suppressed_.end()) return known->second;
  snapshot::Stack frames;
  for (const StackId stack : {origin.at, origin.other, origin.freed_at, origin.allocated_at}) {
    std::ranges::move(symbols_.resolve(stack), std::back_inserter(frames));
  }
  return suppressed_[origin] = suppressions_.silences(origin.id, frames);
}

bool Findings::count_if_known(const Origin& origin, Bytes bytes) {
  const auto kind = static_cast<std::size_t>(origin.id);
  if (const auto known = seen_.find(shared_by_repeats(origin)); known != seen_.end()) {
    ++known->second.count;
    known->second.bytes += bytes;
    return true;
  }
  if (places_.at(kind) < most_places) return false;
  constexpr std::size_t most_unlisted_origins = 10'000;
  if (!unlisted_origins_.contains(shared_by_repeats(origin))) {
    if (unlisted_origins_.size() < most_unlisted_origins) unlisted_origins_.insert(shared_by_repeats(origin));
    ++unlisted_.at(kind).places;
    if (severity_of(origin.id) == Severity::error) run_log_.count_unlisted_error();
  }
  ++unlisted_.at(kind).count;
  unlisted_.at(kind).bytes += bytes;
  return true;
}

void Findings::add(const Origin& origin, const std::function<Explanation()>& explain, Bytes bytes) {
  // A failure to format a finding must not change what the call does.
  if (!best_effort([&] { count_or_print(origin, explain, bytes); }) &&
      severity_of(origin.id) == Severity::error)
    note_error();
}

void Findings::note_error() {
  has_errors_ = true;
  run_log_.note_error();
}

void Findings::count_or_print(const Origin& origin, const std::function<Explanation()>& explain,
                              Bytes bytes) {
  if (is_suppressed(origin)) return;
  const Severity severity = severity_of(origin.id);
  if (severity == Severity::error) {
    note_error();
    aftermath.must_abort = settings_.abort_on_error;
  }
  // A repeat is not printed again, but must fail each test that causes it.
  const std::optional<std::string> test = severity == Severity::error ? tests_.charge(origin) : std::nullopt;
  std::unique_lock guard(lock_);
  const bool is_repeat = count_if_known(origin, bytes);
  guard.unlock();
  if (is_repeat && !test) return;
  const ReserveLoan loan;
  Finding finding{origin, severity, explain(), seconds_since_start(), 1, bytes};
  if (!finding.explanation.is_advice_final) fit_advice(finding);
  if (auto label = labels_.describe(origin.allocated_at, finding.explanation.block))
    finding.explanation.details.push_back(std::move(*label));
  if (test) tests_.add_error({*test, text_of(finding)});
  guard.lock();
  if (is_repeat || count_if_known(origin, bytes)) return;
  print(seen_.emplace(shared_by_repeats(origin), std::move(finding)).first->second);
  ++places_.at(static_cast<std::size_t>(origin.id));
  aftermath.is_new |= severity != Severity::note;
}

void Findings::fit_advice(Finding& finding) {
  const Origin& origin = finding.origin;
  const StackId stack = origin.at != StackId::none ? origin.at : origin.allocated_at;
  if (const auto remedy = remedy_for(origin.id, symbols_.resolve(stack)))
    finding.explanation.advice = *remedy;
}

std::string Findings::text_of(const Finding& finding) {
  const Explanation& explanation = finding.explanation;
  std::string text = fmt::format("{}: {}{}", title_of(finding), explanation.message, rank_suffix_);
  for (const std::string& detail : explanation.details) text += "\n  " + detail;
  const Folding folding = settings_.frames == FramesMode::all ? Folding::none : Folding::runtime_frames;
  for (const auto& [label, stack] : finding.places()) {
    const std::vector<std::string> lines = stack_lines(symbols_.resolve(stack), folding);
    if (!lines.empty()) text += fmt::format("\n  {} {}", label, fmt::join(lines, "\n    "));
  }
  if (!explanation.advice.empty()) text += "\n  " + explanation.advice;
  return text;
}

void Findings::print(const Finding& finding) {
  if (listener_) listener_(title_of(finding), finding.explanation.message);
  if (!log_.shows(level_of(finding.severity)) && !is_for_run(finding, run_log_)) return;
  const std::string text = text_of(finding);
  // First, because a write to stderr can block.
  if (is_for_run(finding, run_log_)) best_effort([&] { hand_to_run(finding, text); });
  log_.write(level_of(finding.severity), "{}", text);
}

void Findings::hand_to_run(const Finding& finding, const std::string& text) {
  snapshot::LoggedFinding logged{.text = text, .test = tests_.earlier_test_of(finding.origin)};
  logged.finding = finding.as_data([&](StackId stack) {
    logged.stacks.push_back(symbols_.resolve(stack));
    return logged.stacks.size() - 1;
  });
  if (const auto file = programs_stderr();
      file && log_.shows(level_of(finding.severity)) && settings_.log_file.empty()) {
    logged.stderr_device = file->device;
    logged.stderr_inode = file->inode;
  }
  run_log_.add_finding(std::move(logged));
}

Findings::Aftermath Findings::take_aftermath() { return std::exchange(aftermath, {}); }

std::vector<Finding> Findings::all() {
  const LockGuard guard(lock_);
  std::vector<Finding> findings;
  findings.reserve(seen_.size());
  for (const auto& [origin, finding] : seen_) findings.push_back(finding);
  std::ranges::sort(findings, {}, &Finding::seconds);
  return findings;
}

std::vector<snapshot::OmittedFindings> Findings::omitted() {
  const LockGuard guard(lock_);
  std::vector<snapshot::OmittedFindings> all;
  for (std::size_t kind = 0; kind < unlisted_.size(); ++kind) {
    const auto id = static_cast<FindingId>(kind);
    const auto [places, count, bytes] = unlisted_.at(kind);
    if (count != 0)
      all.push_back(
          {std::string(kind_of(id).name), std::string(name_of(severity_of(id))), places, count, bytes});
  }
  return all;
}

void Findings::log_closing_lines() {
  for (const Finding& finding : all()) {
    const LogLevel level = level_of(finding.severity);
    if (finding.count == 1 || !log_.shows(level)) continue;
    const auto places = finding.places();
    log_.write(
        level, "{} was found {} times in all{}{}{}", kind_of(finding.origin.id).name, finding.count,
        together(finding.bytes),
        places.empty() ? "" : fmt::format(", {} {}", places[0].first, symbols_.place(places[0].second)),
        rank_suffix_);
  }
  const LockGuard guard(lock_);
  for (std::size_t kind = 0; kind < unlisted_.size(); ++kind) {
    const Unlisted& unlisted = unlisted_.at(kind);
    if (unlisted.count == 0) continue;
    log_.write(level_of(finding_kinds.at(kind).severity),
               "{} was found {} more, beyond the {} places shown{}{}", finding_kinds.at(kind).name,
               counted(unlisted.count, "time"), most_places, together(unlisted.bytes), rank_suffix_);
  }
  if (places_.at(static_cast<std::size_t>(FindingId::leak)) != 0 && !has_errors_ &&
      (settings_.error_exitcode || settings_.abort_on_error)) {
    log_.write(LogLevel::warn, "a leak is a warning and fails no run; --check=full makes it an error{}",
               rank_suffix_);
  }
  for (const std::string& rule : suppressions_.unused_rules())
    log_.write(LogLevel::info, "this suppression matched nothing: {}{}", rule, rank_suffix_);
}

void Findings::restart_in_child() {
  has_errors_ = false;
  seen_.clear();
  places_ = {};
  unlisted_ = {};
  unlisted_origins_.clear();
}

}  // namespace zemem
