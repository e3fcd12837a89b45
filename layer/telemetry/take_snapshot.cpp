#include "telemetry/take_snapshot.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>

#include "format/user_frame.hpp"
#include "settings/environment.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"
#include "telemetry/growth_samples.hpp"
#include "telemetry/holders.hpp"

namespace zemem {
namespace {

// A short name for headings. An interpreter's name alone says nothing, so Python's has the script or module.
std::string command_name() {
  std::string program = program_invocation_name;
  if (!is_python_binary(program)) return program;
  const std::vector<std::string>& words = program_arguments();
  for (std::size_t index = 1; index < words.size() && words[index] != "-c"; ++index) {
    if (words[index].ends_with(".py") || words[index - 1] == "-m")
      return fmt::format("{} {}", file_name(program), words[index]);
  }
  return program;
}

// These keep the report of a process with millions of blocks to a few megabytes.
constexpr std::size_t most_live_blocks = 4096;
constexpr std::size_t most_freed_blocks = 1024;
constexpr std::size_t most_run_text = 2'500'000;
constexpr std::size_t most_minor_stacks = 1000;  // those that only blocks and slabs have
constexpr std::size_t most_calls = 256;
constexpr std::size_t most_profile_sites = 500;
constexpr std::size_t most_object_sites = 100;

class SnapshotBuilder {
 public:
  explicit SnapshotBuilder(const MemoryView& state) : state_(state) {}

  snapshot::Report build(std::string_view reason) {
    state_.threads.publish_all();
    add_process(reason);
    add_findings();
    SlabMapper mapper(most_run_text);
    for (Heap* heap : state_.heaps()) {
      add_devices(heap->facts());
      collect_blocks(*heap);
      heap->describe_pools(
          mapper, [](Owner /*any*/) { return true; }, report_.pools);
    }
    add_calls();

    for (std::uint32_t device = 0; device < report_.devices.size(); ++device)
      copy_profiles(device, report_.devices[device].memory);
    copy_profiles(std::nullopt, report_.host);
    auto objects = state_.objects.profiles();

    // Symbolizing takes long, so it begins only when everything has been copied.
    for (snapshot::Profile& profile : report_.profiles) name_sites(profile, most_profile_sites);
    for (auto& [memory, history] : histories_) {
      set_growth(*memory, std::move(history), state_.diagnostics.symbols,
                 [this](snapshot::Stack stack) { return index_for(std::move(stack)); });
    }
    for (auto& [kind, profile] : objects) add_objects(kind, std::move(profile));
    add_blocks();
    name_slabs(report_.pools);
    for (snapshot::Profile& profile : report_.profiles) {
      if (profile.failure) name_slabs(profile.failure->pools);
      if (profile.near_peak) name_slabs(profile.near_peak->pools);
    }
    for (const auto& [stack, index] : indexes_)
      report_.stacks[index] = state_.diagnostics.symbols.resolve(stack);
    return std::move(report_);
  }

 private:
  snapshot::StackIndex index_for(StackId stack) {
    if (stack == StackId::none) return std::nullopt;
    const auto [known, is_new] = indexes_.try_emplace(stack, report_.stacks.size());
    if (is_new) report_.stacks.emplace_back();
    return known->second;
  }

  snapshot::StackIndex index_for(snapshot::Stack stack) {
    if (stack.empty()) return std::nullopt;
    report_.stacks.push_back(std::move(stack));
    return report_.stacks.size() - 1;
  }

  // For the stack of a block or a slab, which the report can do without.
  snapshot::StackIndex minor_index_for(StackId stack) {
    if (stack != StackId::none && !indexes_.contains(stack) && minor_stacks_++ >= most_minor_stacks)
      return std::nullopt;
    return index_for(stack);
  }

  void add_process(std::string_view reason) {
    const double seconds = seconds_since_start();
    // Readers know two reports of one process by it, so it must not change.
    static const std::int64_t started = std::time(nullptr) - static_cast<std::int64_t>(seconds);
    report_.process = {getpid(),
                       host_name(),
                       launcher_rank(),
                       command_name(),
                       started,
                       seconds,
                       std::string(reason),
                       ZEMEM_VERSION,
                       state_.diagnostics.runtimes.has_replaceable_pool(),
                       program_arguments()};
    report_.settings = state_.diagnostics.settings.text;
    report_.totals = state_.statistics.process_totals();
    report_.host = state_.statistics.memory(std::nullopt);
  }

  void add_findings() {
    for (const Finding& finding : state_.diagnostics.findings.all()) {
      report_.findings.push_back(finding.as_data([&](StackId stack) { return index_for(stack); }));
    }
    report_.omitted_findings = state_.diagnostics.findings.omitted();
  }

  void copy_profiles(snapshot::DeviceIndex device, snapshot::Memory& memory) {
    std::vector<snapshot::Profile> profiles = state_.failures.profiles(device);
    if (profiles.empty() && memory.usage.peak_held == 0) return;
    profiles.push_back(state_.profile.peak(device));
    profiles.push_back(state_.profile.live(device));
    std::ranges::move(profiles, std::back_inserter(report_.profiles));
    histories_.emplace_back(&memory, state_.profile.history(device));
  }

  void add_objects(std::string_view kind, snapshot::Profile profile) {
    name_sites(profile, most_object_sites);
    snapshot::ObjectProfile objects{std::string(kind), profile.moment, profile.requested};
    for (const snapshot::Site& site : profile.sites) objects.sites.push_back({site.stack, site.bytes});
    if (profile.omitted_bytes != 0) objects.sites.push_back({std::nullopt, profile.omitted_bytes});
    report_.objects->push_back(std::move(objects));
  }

  void name_sites(snapshot::Profile& profile, std::size_t most) {
    NamedProfile named = name_profile(std::move(profile), state_.diagnostics.symbols, most);
    profile = std::move(named.profile);
    if (profile.failure) profile.failure->stack = index_for(as_stack_id(profile.failure->stack));
    for (snapshot::Site& site : profile.sites) {
      const std::uint32_t index = site.stack.value_or(0);
      site.stack =
          index < named.ids.size() ? index_for(named.ids[index]) : index_for(std::move(named.stacks[index]));
    }
  }

  void name_slabs(std::vector<snapshot::Pool>& pools) {
    for (snapshot::Pool& pool : pools) {
      for (snapshot::Slab& slab : pool.slabs) slab.opened_at = minor_index_for(as_stack_id(slab.opened_at));
    }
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

  // Keeps the largest blocks, in a binary heap with the smallest of them on top.
  void offer_live(const Block& block) {
    report_.totals.live_blocks += block.is_import ? 0 : 1;
    if (block.range.base == 0) return;  // physical memory and images have no address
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
    for (const auto& blocks : {held, heap.gone_newest_first(), without_stacks}) {
      for (const Block& block : blocks) offer_freed(block);
    }
  }

  void add_blocks() {
    std::ranges::sort(live_, {},
                      [](const Block& block) { return std::pair(~block.range.size, block.range.base); });
    for (const auto* blocks : {&live_, &freed_}) {
      for (const Block& block : *blocks) {
        report_.blocks.push_back(
            {{block.range.base},
             block.range.size,
             std::string(name_of(block.owner.kind)),
             block.owner.device_index(),
             block.state == BlockState::live,
             block.is_pooled(),
             minor_index_for(block.sample.weight != 0 ? block.sample.stack : block.allocated_at),
             minor_index_for(block.freed_at)});
      }
    }
  }

  void add_calls() {
    state_.threads.for_each([&](const ThreadState& thread) {
      for (std::size_t age = thread.calls.size(); age-- > 0 && report_.recent_calls.size() < most_calls;) {
        const RecentCall& call = thread.calls.recent(age);
        report_.recent_calls.push_back({thread.thread_id,
                                        std::string(call.is_free ? "zeMemFree" : function_for(call.kind)),
                                        call.size,
                                        {call.address}});
      }
    });
  }

  const MemoryView& state_;
  snapshot::Report report_;
  std::map<StackId, std::uint32_t> indexes_;
  std::vector<std::pair<snapshot::Memory*, SampledSites>> histories_;
  std::size_t minor_stacks_ = 0;
  std::vector<Block> live_;
  std::vector<Block> freed_;
};

}  // namespace

snapshot::Report take_snapshot(const MemoryView& view, std::string_view reason) {
  return SnapshotBuilder(view).build(reason);
}

std::uint64_t memory_fingerprint(const MemoryView& view) {
  view.threads.publish_all();
  const snapshot::Totals totals = view.statistics.process_totals();
  return std::rotl(totals.requests, 40) ^ std::rotl(totals.usage.held, 20) ^ totals.usage.requested ^
         std::rotl(view.objects.change_count(), 50);
}

}  // namespace zemem
