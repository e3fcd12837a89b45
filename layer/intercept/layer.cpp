#include "intercept/layer.hpp"

#include <cstdio>

#include "intercept/process_life.hpp"
#include "intercept/take_snapshot.hpp"
#include "settings/environment.hpp"
#include "support/clock.hpp"

namespace zemem {
namespace {

bool decide_pooling(const Settings& settings) {
  if (settings.pool_threshold == 0 || settings.pool == PoolMode::off) return false;
  return settings.pool == PoolMode::on || !launcher_variable();
}

void announce(Layer& state, const std::vector<std::string>& bad_values) {
  Log& log = state.reporting.log;
  for (const std::string& complaint : bad_values)
    log.write(LogLevel::warn, "{} The default is used.", complaint);
  for (const std::string& warning : misspellings_in_environment()) log.write(LogLevel::warn, "{}", warning);

  const Settings& settings = state.settings;
  std::string pooling =
      state.is_pooling ? "pooling up to " + brief_size(settings.pool_threshold) : "no pooling";
  if (const auto launcher = launcher_variable(); launcher && settings.pool == PoolMode::automatic) {
    pooling +=
        fmt::format(" ({} shows a launcher, whose ranks export memory; --pool=on overrides)", *launcher);
  }
  const char* checks = state.is_full ? "full" : settings.check == CheckMode::basic ? "basic" : "no";
  log.write(LogLevel::info, "version {}: {}, {} checks{}", ZEMEM_VERSION, pooling, checks,
            settings.relaxed ? ", relaxed limits" : "");
}

bool make_layer() {
  try {
    seconds_since_start();
    LoadedSettings loaded = settings_from_environment();
    detail::the_layer = new Layer(std::move(loaded.settings));
    announce(layer(), loaded.bad_values);
    watch_forks();
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "zemem: the layer is off, because it could not start: %s\n", error.what());
    detail::the_layer = nullptr;
    return false;
  }
}

}  // namespace

Layer::Layer(Settings chosen)
    : settings(std::move(chosen)),
      is_pooling(decide_pooling(settings)),
      report_writer(settings, reporting.log, accounts, take_snapshot, memory_fingerprint) {}

Pooling Layer::pooling_of(const Driver& driver, Kind kind, const Device* device) const {
  const Device* limiting = device != nullptr ? device : driver.facts.first();
  if (!is_pooling || driver.index >= Driver::most_pooled || limiting == nullptr) return Pooling::none;
  if (kind == Kind::shared && !(device != nullptr ? device->integrated : driver.facts.all_integrated()))
    return Pooling::whole_allocations;
  return limiting->max_alloc >= slab_size ? Pooling::slabs : Pooling::none;
}

bool start_layer() {
  static const bool is_started = make_layer();
  return is_started;
}

}  // namespace zemem
