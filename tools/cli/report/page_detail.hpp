// How much of each report goes into a page. Any rank can be opened, so with many ranks each gets less.
#pragma once

#include <cstddef>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// A report with only what the page shows of it.
struct PageReport {
  snapshot::Report report;
  bool is_abridged = false;  // it lacks details that a page of this report alone would have
};

// For a report that shares a page with `reports - 1` others.
PageReport reduce_for_page(snapshot::Report report, std::size_t reports);

// Calls visit(snapshot::StackIndex&) for each stack index of a report that reduce_for_page has returned.
template <typename Visit>
void for_each_stack_index(snapshot::Report& report, Visit visit) {
  const auto visit_pools = [&](std::vector<snapshot::Pool>& pools) {
    for (snapshot::Pool& pool : pools) {
      for (snapshot::Slab& slab : pool.slabs) visit(slab.opened_at);
    }
  };
  const auto visit_growth = [&](snapshot::Memory& memory) {
    for (snapshot::GrowthSample& sample : memory.growth) {
      for (snapshot::SiteBytes& site : sample.largest) visit(site.stack);
    }
  };
  for (snapshot::Profile& profile : report.profiles) {
    for (snapshot::Site& site : profile.sites) visit(site.stack);
    if (!profile.failure) continue;
    visit(profile.failure->stack);
    visit_pools(profile.failure->pools);
  }
  for (snapshot::Device& device : report.devices) visit_growth(device.memory);
  visit_growth(report.host);
  visit_pools(report.pools);
  for (snapshot::Block& block : report.blocks) visit(block.allocated_at);
}

}  // namespace zemem::cli::reports
