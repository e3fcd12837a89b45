#include "runtime/runtime.hpp"

#include "runtime/automatic_pool.hpp"
#include "runtime/process_life.hpp"
#include "sanitizer/call_errors.hpp"
#include "sanitizer/check_options.hpp"
#include "settings/environment.hpp"
#include "support/address_reserve.hpp"
#include "support/clock.hpp"
#include "support/preload_facts.hpp"

namespace zemem {
namespace {

std::atomic<Runtime*> complete_runtime{nullptr};

HeapOptions choose_heap_options(const Settings& settings) {
  if (settings.pool == PoolMode::off || reason_against_pooling(settings)) return {};
  HeapOptions options{.pool_threshold = settings.pool_threshold};
  if (settings.cache) {
    options.largest_cached = LargeCache::largest_entry;
    options.cache_limit = *settings.cache;
  }
  if (settings.checks.pads_blocks) {
    // A large block's red zone or guard fits only its own size, so such a block is not cached. Red zones also
    // take a part of the 5% overhead, which leaves less for slabs.
    options.largest_cached = std::min(options.largest_cached, settings.pool_threshold);
    options.overhead_divisor = 22;
  }
  return options;
}

void announce(Runtime& started, const std::vector<std::string>& bad_values) {
  Log& log = started.diagnostics.log;
  for (const std::string& complaint : bad_values)
    log.write(LogLevel::warn, "{} The default is used.", complaint);
  for (const std::string& warning : misspellings_in_environment()) log.write(LogLevel::warn, "{}", warning);

  const Settings& settings = started.settings;
  const Bytes threshold = started.services.heap_options.pool_threshold;
  std::string pooling = threshold != 0 ? "pooling up to " + brief_size(threshold) : "no pooling";
  if (const auto reason = reason_against_pooling(settings))
    pooling += fmt::format(" ({}; --pool=on overrides)", *reason);
  log.write(LogLevel::info, "version {}: {}, {} checks{}", ZEMEM_VERSION, pooling, settings.checks.name,
            settings.relaxed ? ", relaxed limits" : "");
  if (RunLog& run = started.diagnostics.run_log;
      run.needs_every_block() && !settings.checks.follows_every_use)
    run.add_remark(fmt::format("A process ran with {} checks in place of full ones.", settings.checks.name));
}

bool make_runtime() {
  const NoCancellation no_cancellation;
  try {
    seconds_since_start();
    program_arguments();  // copied now, because a program may write over them
    LoadedSettings loaded = settings_from_environment();
    loaded.settings.checks = choose_check_options(loaded.settings, is_pooling_runtime_loaded());
    detail::the_runtime = new Runtime(std::move(loaded.settings));
    reserve_address_space();
    announce(runtime(), loaded.bad_values);
    watch_forks();
    complete_runtime = detail::the_runtime;
    return true;
  } catch (const std::exception& error) {
    for (const char* text : {"zemem: the layer is off, because it could not start: ", error.what(), "\n"})
      write_to_stderr(text);
    detail::the_runtime = nullptr;
    return false;
  }
}

}  // namespace

Runtime::Runtime(Settings chosen)
    : settings(std::move(chosen)),
      services{settings,
               settings.checks,
               diagnostics,
               statistics,
               budget,
               work,
               heap_environment_,
               choose_heap_options(settings),
               view_,
               trace,
               small_offsets,
               in_flight,
               missing_waits,
               allocation_calls_} {}

bool Runtime::keeps_freed_blocks(const Settings& settings) {
  return choose_heap_options(settings).pool_threshold != 0 || settings.checks.gives_every_block_a_stack ||
         settings.sycl_pool == SyclPoolMode::replace;
}

bool Runtime::allows_fast_paths() const {
  return services.heap_options.pool_threshold != 0 && threads.allows_fast_path() &&
         !settings.checks.gives_every_block_a_stack && !settings.fail_at && !trace.is_on() &&
         !diagnostics.run_log.needs_every_block();
}

void Runtime::on_block(const Block& block, std::int64_t bytes) {
  best_effort([&] { profile.add(block, bytes); });
  best_effort([&] { scopes.add(block, bytes); });
}

void Runtime::on_overlap(const Segment& fresh, const Segment& live) {
  if (services.checks.finds_mistakes) report_overlap(fresh, live, diagnostics);
}

std::optional<Block> Runtime::find_block(Address address) const {
  for (Heap* heap : heaps()) {
    if (auto block = heap->find(address); block && block->range.contains(address)) return block;
  }
  return std::nullopt;
}

std::vector<Heap*> Runtime::heaps() const {
  std::vector<Heap*> found;
  for (Driver* driver : drivers.all()) found.push_back(&driver->heap);
  return found;
}

bool Runtime::decay_caches(std::uint32_t age) const {
  bool has_more = false;
  for (Driver* driver : drivers.all()) has_more |= driver->heap.decay(age);
  return has_more;
}

Runtime* started_runtime() { return complete_runtime; }

bool start_runtime() {
  static const bool is_started = make_runtime();
  return is_started;
}

}  // namespace zemem
