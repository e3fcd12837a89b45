#include "cli/report/page_detail.hpp"

#include <algorithm>
#include <limits>

#include "format/source_lines.hpp"

namespace zemem::cli::reports {
namespace {

// The most that a report keeps of each list.
struct Detail {
  std::size_t sites;  // in a profile
  std::size_t slabs;  // in a pool
  bool has_runs;
  std::size_t samples;  // in a history
  std::size_t blocks;
  std::size_t calls;
};

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

Detail detail_for(std::size_t reports) {
  if (reports <= 8) return {unlimited, unlimited, true, unlimited, 100, unlimited};
  if (reports <= 256) return {100, 256, false, 64, 20, 16};
  return {12, 0, false, 16, 0, 0};
}

template <typename Item>
void keep_first(std::vector<Item>& items, std::size_t most) {
  items.resize(std::min(items.size(), most));
  items.shrink_to_fit();
}

void reduce(snapshot::Memory& memory, const Detail& detail) {
  thin_out(memory.history, detail.samples, &snapshot::Sample::held);
  memory.growth.clear();
}

void reduce(std::vector<snapshot::Pool>& pools, const Detail& detail) {
  for (snapshot::Pool& pool : pools) {
    pool.omitted_slabs += pool.slabs.size() - std::min(pool.slabs.size(), detail.slabs);
    keep_first(pool.slabs, detail.slabs);
    if (detail.has_runs) continue;
    for (snapshot::Slab& slab : pool.slabs) slab.runs.reset();
  }
}

}  // namespace

std::size_t most_samples_in_page(std::size_t reports) { return detail_for(reports).samples; }

PageReport reduce_for_page(snapshot::Report report, std::size_t reports) {
  const Detail detail = detail_for(reports);
  std::erase_if(report.blocks, [](const snapshot::Block& block) { return !block.live; });
  keep_first(report.blocks, detail.blocks);
  keep_first(report.recent_calls, detail.calls);
  for (snapshot::Profile& profile : report.profiles) {
    limit_sites(profile, report.stacks, detail.sites);
    if (profile.failure) reduce(profile.failure->pools, detail);
    if (profile.near_peak) reduce(profile.near_peak->pools, detail);
  }
  report.objects.reset();
  for (snapshot::Device& device : report.devices) reduce(device.memory, detail);
  reduce(report.host, detail);
  reduce(report.pools, detail);
  // The page uses these findings only for the marks on its charts. Its list of findings comes from Merge.
  for (snapshot::Finding& finding : report.findings) {
    finding.details.clear();
    finding.places.clear();
    finding.advice.clear();
  }
  return {std::move(report), !detail.has_runs};
}

}  // namespace zemem::cli::reports
