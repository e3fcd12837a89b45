#include "cli/report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

template <typename Items>
auto leading(const Items& items, std::size_t most) {
  return std::span(items).first(std::min(items.size(), most));
}

std::string more_line(std::uint64_t all, std::size_t listed, std::string_view noun) {
  return all > listed ? fmt::format("  and {}\n", counted(all - listed, fmt::format("more {}", noun))) : "";
}

std::string percent(double share) {
  return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

std::string percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : percent(static_cast<double>(part) / static_cast<double>(whole));
}

std::string ranks_section(const Merge& merge) {
  constexpr std::size_t most_rows = 8;
  std::vector<Bytes> peaks;
  for (const Rank& rank : merge.ranks()) peaks.push_back(rank.peak_held);
  std::ranges::sort(peaks);
  std::string text = fmt::format("{} reports, worst first. Peak held: least {}, median {}, most {}\n",
                                 peaks.size(), brief_size(peaks.front()),
                                 brief_size(peaks[(peaks.size() - 1) / 2]), brief_size(peaks.back()));
  const std::vector<RankIndex> order = merge.worst_first();
  std::vector<Row> rows{{"", "host", "peak held", "of limit", "held", "findings", "written"}};
  for (const RankIndex index : leading(order, most_rows)) {
    const Rank& rank = merge.ranks()[index];
    rows.push_back({merge.name_of(index), shown(rank.process.host, 40), brief_size(rank.peak_held),
                    percent(rank.fullness), brief_size(rank.held), rank.findings_text(),
                    moment_of(rank.process)});
  }
  text += table_lines("<<>>><<", rows) + more_line(order.size(), most_rows, "report");
  if (const std::string absent = merge.absent_ranks(); !absent.empty())
    text += "  No report from rank " + absent + '\n';
  return text + "\nThe worst is " + shown(merge.ranks()[order.front()].file) + ":\n";
}

std::string process_section(const snapshot::Report& report) {
  const snapshot::Process& process = report.process;
  const snapshot::Totals& totals = report.totals;
  return fmt::format(
      "{}\n  {}pid {} on {}; written {}\n  {}, {} pooled; {}; {}\n", shown(process.command, 200),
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
    text += stack_lines(place.label, merge.stacks().stacks(), place.stack);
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
  if (merge.omitted_findings() > 0) {
    text += fmt::format("{} left out: at most {} of a severity are merged\n",
                        counted(merge.omitted_findings(), "finding"), most_findings_per_severity);
  }
  return text;
}

std::string site_name(const snapshot::Report& report, const snapshot::Site& site) {
  if (!site.stack || report.stacks[*site.stack].empty()) return "(no stack)";
  const snapshot::Stack& stack = report.stacks[*site.stack];
  const std::size_t depth = first_user_frame(stack);
  // The caller tells apart sites that share an allocation wrapper.
  return frame_text(stack[depth], 60) +
         (depth + 1 < stack.size() ? " < " + frame_text(stack[depth + 1], 40) : "");
}

std::string sites_section(const snapshot::Report& report, std::string_view owner) {
  constexpr std::size_t most_rows = 10;
  if (report.sites.empty()) return "";
  std::vector<snapshot::Site> sites = report.sites;
  std::ranges::stable_sort(sites, std::greater{}, [](const snapshot::Site& site) {
    return std::max(site.peak_bytes, site.live_bytes);
  });
  std::vector<Row> rows{{"at peak", "live", "blocks", ""}};
  for (const snapshot::Site& site : leading(sites, most_rows)) {
    rows.push_back({brief_size(site.peak_bytes), brief_size(site.live_bytes),
                    std::to_string(site.live_blocks), (site.sampled ? "~ " : "") + site_name(report, site)});
  }
  const bool sampled = std::ranges::any_of(leading(sites, most_rows), &snapshot::Site::sampled);
  return fmt::format(
      "\nLargest call sites{}\n{}{}{}", owner, table_lines(">>><", rows),
      more_line(sites.size(), most_rows, "site"),
      sampled ? "  ~ pooled blocks, counted at the call that opened their slab; --check=full is exact\n"
              : "");
}

std::string pools_section(const snapshot::Report& report, std::string_view owner) {
  constexpr std::size_t most_rows = 8;
  std::vector<const snapshot::Pool*> pools;
  for (const snapshot::Pool& pool : report.pools) {
    if (pool.held > 0) pools.push_back(&pool);
  }
  if (pools.empty()) return "";
  std::ranges::stable_sort(pools, std::greater{}, &snapshot::Pool::held);
  std::vector<Row> rows{{"", "held", "requested", "used", "blocks"}};
  for (const snapshot::Pool* pool : leading(pools, most_rows)) {
    rows.push_back({memory_name(pool->kind, pool->device) + (pool->open ? "" : ", closed"),
                    brief_size(pool->held), brief_size(pool->requested), percent(pool->requested, pool->held),
                    std::to_string(pool->live_blocks)});
  }
  return fmt::format("\nPools{}\n{}{}", owner, table_lines("<>>>>", rows),
                     more_line(pools.size(), most_rows, "pool"));
}

}  // namespace

std::string summary_text(const Merge& merge, const snapshot::Report& worst) {
  const bool many = merge.ranks().size() > 1;
  const std::string owner = many ? " of " + merge.name_of(merge.worst_first().front()) : "";
  return (many ? ranks_section(merge) : "") + process_section(worst) + memory_section(worst) +
         findings_section(merge) + sites_section(worst, owner) + pools_section(worst, owner);
}

}  // namespace zemem::cli::reports
