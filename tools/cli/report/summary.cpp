#include "cli/report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/diff.hpp"
#include "cli/report/growth.hpp"
#include "cli/report/wording.hpp"
#include "format/block_purpose.hpp"

namespace zemem::cli::reports {
namespace {

std::string ranks_section(const Merge& merge) {
  constexpr std::size_t most_rows = 8;
  std::vector<Bytes> peaks;
  for (const Rank& rank : merge.ranks()) peaks.push_back(rank.device.peak_held);
  std::ranges::sort(peaks);
  std::string text = fmt::format("{} reports, worst first. Device peak: least {}, median {}, most {}\n",
                                 peaks.size(), brief_size(peaks.front()),
                                 brief_size(peaks[(peaks.size() - 1) / 2]), brief_size(peaks.back()));
  const std::vector<RankIndex> order = merge.worst_first();
  std::vector<Row> rows{{"", "host", "device peak", "of limit", "held", "host peak", "findings", "written"}};
  for (const RankIndex index : leading(order, most_rows)) {
    const Rank& rank = merge.ranks()[index];
    rows.push_back({merge.name_of(index), shown(rank.process.host, 40), brief_size(rank.device.peak_held),
                    percent(rank.fullness), brief_size(rank.device.held), brief_size(rank.host_peak),
                    rank.findings_text(), moment_of(rank.process)});
  }
  text += table_lines("<<>>>><<", rows) + more_line(order.size(), most_rows, "report");
  if (const std::string absent = merge.absent_ranks(); !absent.empty())
    text += "  No report from rank " + absent + '\n';
  return text + "\nThe worst is " + shown(merge.ranks()[order.front()].file) + ":\n";
}

}  // namespace

std::string process_section(const snapshot::Report& report) {
  const snapshot::Process& process = report.process;
  const snapshot::Totals& totals = report.totals;
  return fmt::format(
      "{}\n{}  {}pid {} on {}; written {}\n  {}, {} pooled; {}; {}\n", shown(process.command, 200),
      process.arguments.size() > 1 ? fmt::format("  run as {}\n", command_line(process.arguments, 400)) : "",
      process.rank ? fmt::format("rank {}, ", *process.rank) : "", process.pid, shown(process.host, 80),
      moment_of(process), counted(totals.requests, "request"),
      totals.requests == 0 ? "none" : percent(totals.pooled_requests, totals.requests),
      counted(totals.driver_allocations, "driver allocation"), counted(totals.live_blocks, "live block"));
}

std::string memory_section(const snapshot::Report& report) {
  constexpr std::size_t most_rows = 32;
  std::vector<Row> rows{{"", "peak held", "of limit", "held", "requested", "budget", "total", "max alloc"}};
  std::string notes;
  for (const snapshot::Device& device : leading(report.devices, most_rows)) {
    const std::size_t index = rows.size() - 1;
    const snapshot::Usage& usage = device.memory.usage;
    rows.push_back({fmt::format("{}: {}", index, shown(device.name, 48)), brief_size(usage.peak_held),
                    percent(usage.peak_held, limit_of(device)), brief_size(usage.held),
                    brief_size(usage.requested), device.budget ? brief_size(*device.budget) : "-",
                    brief_size(device.total), brief_size(device.max_alloc)});
    if (device.peer_resident > 0) {
      notes += fmt::format("  Device {} also has {} of other devices' memory resident.\n", index,
                           brief_size(device.peer_resident));
    }
  }
  const snapshot::Usage& host = report.host.usage;
  rows.push_back(
      {"host", brief_size(host.peak_held), "-", brief_size(host.held), brief_size(host.requested)});
  return "\nMemory\n" + table_lines("<>>>>>>>", rows) +
         more_line(report.devices.size(), most_rows, "device") + notes;
}

namespace {

std::string finding_lines(const Merge& merge, const SharedFinding& shared) {
  const snapshot::Finding& finding = shared.first;
  std::string text =
      fmt::format("{}[{}]: {}\n", shown(finding.severity, 20), shown(finding.id, 40), shown(finding.message));
  if (merge.ranks().size() > 1) {
    text += fmt::format("  {} in {}", counted(finding.count, "time"), merge.names_of(shared.ranks));
    text +=
        shared.ranks.size() > 1 ? fmt::format("; shown for {}\n", merge.name_of(shared.ranks.front())) : "\n";
  } else if (finding.count > 1) {
    text += fmt::format("  {} times; this is the first\n", finding.count);
  }
  for (const std::string& detail : finding.details) text += "  " + shown(detail) + '\n';
  for (const snapshot::Place& place : finding.places)
    text += labelled_stack(place.label, merge.stacks().stacks(), place.stack);
  return finding.advice.empty() ? text : text + "  " + shown(finding.advice) + '\n';
}

std::string findings_section(const Merge& merge) {
  constexpr std::size_t most_in_full = 10;
  const std::vector<const SharedFinding*> findings = merge.findings();
  if (findings.empty()) return "\nNo findings\n";
  std::string text = merge.ranks().size() > 1 ? "\nFindings of all reports\n"
                                              : "\nFindings: " + merge.ranks().front().findings_text() + '\n';
  for (const SharedFinding* finding : leading(findings, most_in_full))
    text += '\n' + finding_lines(merge, *finding);

  if (findings.size() > most_in_full) {
    std::map<std::string, std::size_t> rest;
    for (const SharedFinding* finding : std::span(findings).subspan(most_in_full))
      ++rest[shown(finding->first.id, 40)];
    std::vector<std::string> kinds;
    kinds.reserve(rest.size());
    for (const auto& [id, count] : rest) kinds.push_back(fmt::format("{} {}", count, id));
    text += fmt::format("\n{} more, which --html lists: {}\n", findings.size() - most_in_full,
                        fmt::join(leading(kinds, finding_kinds.size()), ", "));
  }
  for (const auto& [id, omitted] : merge.unlisted_findings()) text += unlisted_text(omitted) + '\n';
  if (merge.omitted_findings() > 0) {
    text += fmt::format("{} left out: at most {} of a severity are merged\n",
                        counted(merge.omitted_findings(), "finding"), most_findings_per_severity);
  }
  return text;
}

std::string pools_section(std::span<const snapshot::Pool> all, std::string_view title) {
  constexpr std::size_t most_rows = 8;
  std::vector<const snapshot::Pool*> pools;
  for (const snapshot::Pool& pool : all) {
    if (pool.held > 0) pools.push_back(&pool);
  }
  if (pools.empty()) return "";
  std::ranges::stable_sort(pools, std::greater{}, &snapshot::Pool::held);
  std::vector<Row> rows{{"", "slabs", "held", "requested", "used", "blocks"}};
  for (const snapshot::Pool* pool : leading(pools, most_rows)) {
    rows.push_back({memory_name(pool->kind, pool->device) + (pool->open ? "" : ", closed"),
                    std::to_string(pool->slabs.size() + pool->omitted_slabs), brief_size(pool->held),
                    brief_size(pool->requested), percent(pool->requested, pool->held),
                    std::to_string(pool->live_blocks)});
  }
  return fmt::format("\n{}\n{}{}", title, table_lines("<>>>>>", rows),
                     more_line(pools.size(), most_rows, "pool"));
}

// What grew in the chosen memory, or else in the main profile's memory and a few others.
std::string growth_sections(const snapshot::Report& report, const ProfileChoice& choice,
                            snapshot::DeviceIndex main, std::string_view owner) {
  constexpr std::size_t most_memories = 8;
  std::vector<snapshot::DeviceIndex> memories{main};
  if (!choice.memory) {
    if (main) memories.emplace_back();
    for (std::uint32_t device = 0; device < std::min(report.devices.size(), most_memories); ++device) {
      if (device != main) memories.emplace_back(device);
    }
  }
  std::string text;
  for (const snapshot::DeviceIndex device : memories) {
    const Growth growth = growth_of(report, device ? report.devices[*device].memory : report.host);
    if (const std::string table = growth_table(growth); !table.empty())
      text += fmt::format("\nGrowth{}: {} {}\n{}", owner, memory_label(device), growth.period, table);
  }
  return text;
}

std::string objects_section(const snapshot::Report& report, std::string_view owner) {
  constexpr std::size_t most_rows = 8;
  constexpr std::size_t most_callers = 3;
  const std::vector<Change> lines = numerous_objects(report);
  if (lines.empty()) return "";
  std::vector<Row> rows{{"peak", "live", "objects", ""}};
  const auto add_row = [&](const Change& change, const std::string& name) {
    rows.push_back(
        {change.amount_text(change.before), change.amount_text(change.after), change.memory, name});
  };
  for (const Change& line : leading(lines, most_rows)) {
    add_row(line, line.text());
    for (const Change& caller : leading(line.callers, most_callers))
      add_row(caller, "  " + caller_text(caller.path()));
  }
  return fmt::format("\nDriver objects{}, whose memory is in none of the byte counts\n{}{}", owner,
                     table_lines(">><<", rows), more_line(lines.size(), most_rows, "line"));
}

// The chosen profile. If the user chose no moment, also the few others that add to the picture.
std::vector<const snapshot::Profile*> profiles_to_show(const snapshot::Report& report,
                                                       const ProfileChoice& choice) {
  const snapshot::Profile* main = choose_profile(report, choice);
  if (main == nullptr) return {};
  std::vector profiles{main};
  if (choice.moment) return profiles;
  const auto add = [&](snapshot::DeviceIndex device, Moment moment) {
    const snapshot::Profile* other = find_profile(report, device, moment);
    const auto has_same_sites = [&](const snapshot::Profile* shown_already) {
      return std::ranges::equal(shown_already->sites, other->sites, [](const auto& one, const auto& another) {
        return one.stack == another.stack && one.bytes == another.bytes;
      });
    };
    if (other != nullptr && !other->sites.empty() && std::ranges::none_of(profiles, has_same_sites))
      profiles.push_back(other);
  };
  add(main->device, Moment::first_failure);
  add(main->device, Moment::live);
  if (!choice.memory && !main->failure && report.host.usage.peak_requested > main->requested)
    add(std::nullopt, Moment::peak);
  return profiles;
}

std::string sites_sections(const snapshot::Report& report, const ProfileChoice& choice,
                           std::string_view owner) {
  const std::vector<const snapshot::Profile*> profiles = profiles_to_show(report, choice);
  std::string text;
  if (const auto& later = report.later_failure)
    text = fmt::format("\n{}\n{}", later_failure_text(*later), labelled_stack("at", {&later->frames, 1}, 0));
  bool has_estimates = false;
  for (const snapshot::Profile* profile : profiles) {
    text += fmt::format("\nCall sites{}: {}\n", owner, title_of(report, *profile));
    if (profile->failure) text += "  " + shown(profile->failure->message) + '\n';
    if (const std::string purposes = describe_purposes(profile->sites, report.stacks); !purposes.empty())
      text += "  " + purposes + '\n';
    text += profile_table(report, *profile, profile == profiles.front() ? 10 : 3);
    has_estimates |= std::ranges::any_of(profile->sites, &snapshot::Site::estimated);
  }
  if (has_estimates) text += fmt::format("  {}\n", estimate_note(report));
  if (const std::string note = blind_spot_note(report); !note.empty()) text += "  " + note + '\n';
  const auto with_sites = std::ranges::count_if(report.profiles, [&](const snapshot::Profile& profile) {
    return !profile.sites.empty() && !profiles.empty() && profile.device != profiles.front()->device;
  });
  if (with_sites > 0 && !choice.memory) text += "  --memory and --at choose another memory and moment.\n";

  if (!profiles.empty() && !choice.moment)
    text += growth_sections(report, choice, profiles.front()->device, owner);
  text += objects_section(report, owner);
  if (profiles.empty())
    return text + pools_section(report.pools, fmt::format("Pools{} when the report was written", owner));
  const snapshot::Profile& main = *profiles.front();
  return text + pools_section(pools_of(report, main), fmt::format("Pools{} {}", owner, pools_moment(main)));
}

}  // namespace

std::string summary_text(const Merge& merge, const snapshot::Report& worst, const ProfileChoice& choice) {
  const bool many = merge.ranks().size() > 1;
  const std::string owner = many ? " of " + merge.name_of(merge.worst_first().front()) : "";
  return (many ? ranks_section(merge) : "") + process_section(worst) + memory_section(worst) +
         findings_section(merge) + sites_sections(worst, choice, owner);
}

}  // namespace zemem::cli::reports
