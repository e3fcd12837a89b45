// How much of each report goes into a page. Any rank can be opened, so the more ranks, the less detail each
// has.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// A report with only what the page shows of it.
struct PageReport {
  snapshot::Report report;
  bool is_abridged = false;  // it lacks details that a page of this report alone would have
};

// These are for a report that shares a page with `reports - 1` others. The first drops the growth and the
// objects, which the page gets in another form.
PageReport reduce_for_page(snapshot::Report report, std::size_t reports);
std::size_t most_samples_in_page(std::size_t reports);

// Of each group of neighbours, keeps the highest, so that no peak is lost. The last sample stays too.
template <typename Sample, typename Height>
void thin_out(std::vector<Sample>& samples, std::size_t most, Height height) {
  if (samples.size() <= most) return;
  const std::size_t stride = (samples.size() + most - 1) / most;
  std::vector<Sample> kept;
  for (std::size_t start = 0; start + 1 < samples.size(); start += stride) {
    const auto group = std::span(samples).subspan(start, std::min(stride, samples.size() - 1 - start));
    kept.push_back(*std::ranges::max_element(group, {}, height));
  }
  kept.push_back(samples.back());
  samples = std::move(kept);
}

// Calls visit(snapshot::StackIndex&) for each stack index of a report that reduce_for_page has returned.
template <typename Visit>
void for_each_stack_index(snapshot::Report& report, Visit visit) {
  const auto visit_pools = [&](std::vector<snapshot::Pool>& pools) {
    for (snapshot::Pool& pool : pools) {
      for (snapshot::Slab& slab : pool.slabs) visit(slab.opened_at);
    }
  };
  for (snapshot::Profile& profile : report.profiles) {
    for (snapshot::Site& site : profile.sites) visit(site.stack);
    if (profile.near_peak) visit_pools(profile.near_peak->pools);
    if (!profile.failure) continue;
    visit(profile.failure->stack);
    visit_pools(profile.failure->pools);
  }
  visit_pools(report.pools);
  for (snapshot::Block& block : report.blocks) visit(block.allocated_at);
}

}  // namespace zemem::cli::reports
