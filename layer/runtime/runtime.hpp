// The one global. It owns every part of the layer and hands them to each other. It is never destroyed,
// because frees still come from static destructors and finalisers.
#pragma once

#include "runtime/cache_decay.hpp"
#include "runtime/command_lists.hpp"
#include "runtime/events.hpp"
#include "runtime/images.hpp"
#include "runtime/list_updates.hpp"
#include "telemetry/report_writer.hpp"
#include "telemetry/scopes.hpp"

namespace zemem {

class Runtime final : HeapObserver {
 public:
  explicit Runtime(Settings chosen);

  const Settings settings;
  Diagnostics diagnostics{settings};
  Statistics statistics;
  Budget budget{settings, statistics};
  WorkModel work{keeps_freed_blocks(settings)};
  Threads threads{statistics};
  HeapProfile profile{statistics};
  Scopes& scopes = open_scopes();
  FailureLog failures;
  LiveObjects objects{diagnostics};
  SmallOffsets small_offsets{diagnostics};
  MissingWaits missing_waits{diagnostics, work, [this](Address address) { return find_block(address); }};
  InFlight in_flight{diagnostics, work, missing_waits};

 private:
  const HeapEnvironment heap_environment_{
      diagnostics, statistics, threads, work, *this, [this](Trim extent) { return drivers.trim(extent); }};
  const MemoryView view_{diagnostics, statistics, budget,  threads,
                         profile,     failures,   objects, [this] { return heaps(); }};
  std::atomic<std::uint64_t> allocation_calls_{0};

 public:
  CallTrace trace{view_};
  ReportWriter report_writer{view_};
  CacheDecay cache_decay{[this](std::uint32_t age) { return decay_caches(age); }};
  const Services services;
  Drivers drivers{services};
  DriverCalls calls{services, drivers};
  CommandLists lists{services, drivers, calls};
  Events events{services, calls};
  Kernels kernels{services, drivers};
  ListUpdates list_updates{services, lists, kernels};
  Images images{drivers};

  // Whether the hooks may use the fast paths. Those bypass the sanitizer, the trace and --fail-at.
  bool allows_fast_paths() const;
  // Whether the driver is known to have this policy, so that a free with it may try the fast paths.
  bool has_policy(FreePolicy policy) const {
    const Driver* driver = drivers.only();
    return driver != nullptr && driver->provider.is_known_to_accept(policy);
  }

 private:
  static bool keeps_freed_blocks(const Settings& settings);
  void on_block(const Block& block, std::int64_t bytes) override;
  void on_memory_kept() override { cache_decay.wake(); }
  void on_overlap(const Segment& fresh, const Segment& live) override;
  std::vector<Heap*> heaps() const;
  std::optional<Block> find_block(Address address) const;
  bool decay_caches(std::uint32_t age) const;
};

// Makes the runtime on the first call. False, after a message, if it cannot be made.
bool start_runtime();

// Null until Level Zero has started the layer. For functions that a program can call before that.
Runtime* started_runtime();

namespace detail {
inline Runtime* the_runtime = nullptr;
}
// For hooks, which are installed only once it exists.
inline Runtime& runtime() { return *detail::the_runtime; }

}  // namespace zemem
