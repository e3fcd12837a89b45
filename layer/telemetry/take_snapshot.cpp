#include "telemetry/take_snapshot.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "settings/environment.hpp"
#include "support/clock.hpp"
#include "telemetry/heap_profile.hpp"

namespace zemem {
namespace {

// These keep the report of a process with millions of blocks to a few megabytes.
constexpr std::size_t most_live_blocks = 4096;
constexpr std::size_t most_freed_blocks = 1024;
constexpr std::size_t most_slabs = 8192;
constexpr std::size_t most_run_text = 2'500'000;
constexpr std::size_t run_overhead = 20;
constexpr std::size_t most_sites = 500;
constexpr std::size_t most_stacks = 1000;
constexpr std::size_t most_calls = 256;

char letter_for(SlotState state) {
  if (state.is_live()) return 'L';
  return state.is_freed() ? 'F' : '.';
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const MemoryView& state, SitePeaks& site_peaks) : state_(state), site_peaks_(site_peaks) {}

  snapshot::Report build(std::string_view reason) {
    state_.threads.publish_all();
    add_process(reason);
    // In order of importance, since stacks are bounded too.
    add_findings();
    add_sites();
    for (Heap* heap : state_.heaps()) {
      add_devices(heap->provider().facts());
      collect_blocks(*heap);
      for (Pool* pool : heap->slabs().pools()) add_pool(*pool);
    }
    add_blocks();
    add_calls();
    // Last, because naming takes long and no pool must be locked meanwhile.
    for (const StackId stack : stacks_) report_.stacks.push_back(state_.diagnostics.symbols.resolve(stack));
    return std::move(report_);
  }

 private:
  snapshot::StackIndex index_for(StackId stack) {
    if (const auto known = indexes_.find(stack); known != indexes_.end()) return known->second;
    if (stack == StackId::none || stacks_.size() >= most_stacks + stacks_of_findings_) return std::nullopt;
    stacks_.push_back(stack);
    return indexes_[stack] = stacks_.size() - 1;
  }

  void add_process(std::string_view reason) {
    const double seconds = seconds_since_start();
    report_.process = {getpid(),
                       host_name(),
                       launcher_rank(),
                       program_invocation_name,
                       std::time(nullptr) - static_cast<std::int64_t>(seconds),
                       seconds,
                       std::string(reason),
                       ZEMEM_VERSION};
    report_.settings = state_.diagnostics.settings.text;
    report_.totals = state_.statistics.process_totals();
    report_.host = state_.statistics.memory(std::nullopt);
  }

  void add_findings() {
    for (const Finding& finding : state_.diagnostics.findings.all()) {
      const Explanation& text = finding.explanation;
      snapshot::Finding& added =
          report_.findings.emplace_back(snapshot::Finding{std::string(kind_of(finding.origin.id).name),
                                                          std::string(name_of(finding.severity)),
                                                          finding.seconds,
                                                          finding.count,
                                                          text.device,
                                                          text.message,
                                                          text.details,
                                                          {},
                                                          text.advice});
      for (const auto& [label, stack] : finding.places()) {
        ++stacks_of_findings_;
        added.places.push_back({label, index_for(stack)});
      }
    }
  }

  void add_sites() {
    HeapProfile profile;
    for (Heap* heap : state_.heaps()) profile.add(*heap, [](Owner) { return true; });
    std::map<StackId, Bytes> at_peak = site_peaks_.at_peak();
    std::vector<std::pair<Holder, Bytes>> sites;
    for (const Holder& holder : profile.largest_first()) {
      const auto peak = at_peak.extract(holder.stack);
      sites.emplace_back(holder, peak ? peak.mapped() : 0);
      report_.totals.live_blocks += holder.blocks;
    }
    for (const auto& [stack, bytes] : at_peak) sites.emplace_back(Holder{stack}, bytes);
    std::ranges::stable_sort(sites, std::greater{},
                             [](const auto& site) { return std::max(site.first.bytes, site.second); });
    sites.resize(std::min(sites.size(), most_sites));
    for (const auto& [holder, peak] : sites)
      report_.sites.push_back({index_for(holder.stack), holder.sampled, holder.bytes, holder.blocks, peak});
  }

  void add_devices(const DriverFacts& facts) {
    Statistics& statistics = state_.statistics;
    for (const Device& device : facts.devices) {
      if (device.root != &device) continue;
      report_.devices.push_back({device.name, device.integrated, facts.has_relaxed_limits, device.total,
                                 device.max_alloc, state_.budget.usable_size(device),
                                 state_.budget.limit_of(device), statistics.peer_resident(device.index),
                                 statistics.memory(device.index)});
    }
  }

  // Keeps the largest, in a heap with the smallest on top.
  void offer_live(const Block& block) {
    const auto larger = [](const Block& one, const Block& other) {
      return one.range.size > other.range.size;
    };
    if (live_.size() == most_live_blocks) {
      ++report_.omitted_blocks;
      if (!larger(block, live_.front())) return;
      std::ranges::pop_heap(live_, larger);
      live_.pop_back();
    }
    live_.push_back(block);
    std::ranges::push_heap(live_, larger);
  }

  void offer_freed(const Block& block) {
    if (freed_.size() < most_freed_blocks) freed_.push_back(block);
  }

  void collect_blocks(Heap& heap) {
    std::vector<Block> held;
    std::vector<Block> without_stacks;
    heap.for_each(nullptr, [&](const Block& block) {
      if (block.state == BlockState::live) return offer_live(block);
      if (block.allocated_at != StackId::none) return held.push_back(block);
      if (without_stacks.size() < most_freed_blocks) without_stacks.push_back(block);
    });
    // The quarantine may be larger than the list, and its largest blocks matter most.
    std::ranges::stable_sort(held, std::greater{}, [](const Block& block) { return block.range.size; });
    held.resize(std::min(held.size(), most_freed_blocks / 2));
    for (const auto& blocks : {held, heap.tracker().gone_newest_first(), without_stacks}) {
      for (const Block& block : blocks) offer_freed(block);
    }
  }

  snapshot::Slab describe_slab(const Slab& slab) {
    snapshot::Slab described{
        .address = {slab.base.get()}, .size = slab.range().size, .opened_at = index_for(slab.segment.stack)};
    if (run_text_ < most_run_text) described.runs.emplace();
    slab.for_each_run([&](const Run& run) {
      std::string letters;
      slab.for_each_slot(run, [&](Address /*slot*/, SlotState state) {
        letters += letter_for(state);
        if (!state.is_live()) return;
        described.requested += state.size();
        ++described.live_blocks;
      });
      if (!described.runs) return;
      run_text_ += letters.size() + run_overhead;
      described.runs->push_back({slab.address_of(run, 0) - slab.base.get(),
                                 size_classes[run.size_class.get()].size, std::move(letters)});
    });
    return described;
  }

  void add_pool(Pool& pool) {
    snapshot::Pool& added = report_.pools.emplace_back(snapshot::Pool{
        pool.owner().device_index(), std::string(name_of(pool.owner().kind)), pool.is_open(), pool.held()});
    pool.for_each_slab([&](const Slab& slab) {
      snapshot::Slab described = describe_slab(slab);
      added.requested += described.requested;
      added.live_blocks += described.live_blocks;
      if (slab_count_++ < most_slabs) {
        added.slabs.push_back(std::move(described));
      } else {
        ++added.omitted_slabs;
      }
    });
  }

  void add_blocks() {
    std::ranges::sort(live_, {},
                      [](const Block& block) { return std::pair(~block.range.size, block.range.base); });
    for (const auto* blocks : {&live_, &freed_}) {
      for (const Block& block : *blocks) {
        report_.blocks.push_back({{block.range.base},
                                  block.range.size,
                                  std::string(name_of(block.owner.kind)),
                                  block.owner.device_index(),
                                  block.state == BlockState::live,
                                  block.is_pooled(),
                                  index_for(block.allocated_at),
                                  index_for(block.freed_at)});
      }
    }
  }

  void add_calls() {
    state_.threads.for_each([&](const ThreadState& thread) {
      for (std::size_t age = thread.calls.size(); age-- > 0 && report_.recent_calls.size() < most_calls;) {
        const RecentCall& call = thread.calls.recent(age);
        report_.recent_calls.push_back(
            {thread.thread_id, std::string(function_for(call.kind)), call.size, {call.address}});
      }
    });
  }

  const MemoryView& state_;
  SitePeaks& site_peaks_;
  snapshot::Report report_;
  std::vector<StackId> stacks_;
  std::map<StackId, std::uint32_t> indexes_;
  std::vector<Block> live_;
  std::vector<Block> freed_;
  std::size_t stacks_of_findings_ = 0;
  std::size_t slab_count_ = 0;
  std::size_t run_text_ = 0;
};

}  // namespace

snapshot::Report take_snapshot(const MemoryView& view, SitePeaks& site_peaks, std::string_view reason) {
  return SnapshotBuilder(view, site_peaks).build(reason);
}

std::uint64_t memory_fingerprint(const MemoryView& view) {
  view.threads.publish_all();
  const snapshot::Totals totals = view.statistics.process_totals();
  return std::rotl(totals.requests, 40) ^ std::rotl(totals.usage.held, 20) ^ totals.usage.requested;
}

}  // namespace zemem
