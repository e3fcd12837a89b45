#include "cli/report/page.hpp"

#include <algorithm>

#include "cli/report/wording.hpp"
#include "format/snapshot_json.hpp"
#include "page_template.hpp"

namespace zemem::cli::reports {
namespace {

using nlohmann::json;

// Drops what the page does not show, and moves the stacks that it does into the table.
void trim_for_page(snapshot::Report& report, StackTable& table) {
  constexpr std::size_t most_blocks = 100;
  std::erase_if(report.blocks, [](const snapshot::Block& block) { return !block.live; });
  report.blocks.resize(std::min(report.blocks.size(), most_blocks));

  StackTable::Import stacks(table, report.stacks);
  for (snapshot::Block& block : report.blocks) block.allocated_at = stacks.add(block.allocated_at);
  for (snapshot::Site& site : report.sites) site.stack = stacks.add(site.stack);
  for (snapshot::Pool& pool : report.pools) {
    for (snapshot::Slab& slab : pool.slabs) slab.opened_at = stacks.add(slab.opened_at);
  }
  // The page uses these findings only for the marks on its charts. Its list of findings comes from Merge.
  for (snapshot::Finding& finding : report.findings) {
    finding.details.clear();
    finding.places.clear();
  }
  report.stacks.clear();
}

json stacks_json(const StackTable& table) {
  json stacks = json::array();
  for (const snapshot::Stack& stack : table.stacks()) {
    json frames = json::array();
    for (const snapshot::Frame& frame : stack) {
      frames.push_back({{"name", frame.function},
                        {"location", location_of(frame)},
                        {"path", frame.file.empty() ? frame.library : frame.file}});
    }
    stacks.push_back({{"frames", std::move(frames)}, {"user_frame", first_user_frame(stack)}});
  }
  return stacks;
}

json ranks_json(const Merge& merge) {
  json ranks = json::array();
  for (const RankIndex index : merge.worst_first()) {
    const Rank& rank = merge.ranks()[index];
    ranks.push_back({{"name", merge.name_of(index)},
                     {"file", rank.file},
                     {"host", rank.process.host},
                     {"moment", moment_of(rank.process)},
                     {"peak_held", rank.peak_held},
                     {"held", rank.held},
                     {"fullness", rank.fullness},
                     {"findings", rank.findings_text()},
                     {"grave", rank.count(Severity::error) + rank.count(Severity::failure) > 0}});
  }
  return ranks;
}

json findings_json(const Merge& merge) {
  json findings = json::array();
  for (const SharedFinding* shared : merge.findings()) {
    json& finding = findings.emplace_back(shared->first);
    finding["ranks"] = merge.names_of(shared->ranks);
    finding["shown_for"] = merge.name_of(shared->ranks.front());
  }
  return findings;
}

}  // namespace

std::string page_text(const Merge& merge, snapshot::Report worst) {
  StackTable stacks = merge.stacks();
  trim_for_page(worst, stacks);
  json data;
  data["report"] = worst;
  data["stacks"] = stacks_json(stacks);
  data["ranks"] = ranks_json(merge);
  data["absent_ranks"] = merge.absent_ranks();
  data["findings"] = findings_json(merge);
  data["omitted_findings"] = merge.omitted_findings();

  const std::size_t gap = page_template.find(page_data_marker);
  std::string page(page_template.substr(0, gap));
  // Only '<' can end a script element, and in JSON it occurs in strings alone, where it may be escaped.
  for (const char letter : data.dump(-1, ' ', true, json::error_handler_t::replace)) {
    if (letter == '<') {
      page += "\\u003c";
    } else {
      page += letter;
    }
  }
  return page.append(page_template.substr(gap + page_data_marker.size()));
}

}  // namespace zemem::cli::reports
