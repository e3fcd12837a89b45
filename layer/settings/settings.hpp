// Every setting, and the one table from which parsing, flags and help come.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/units.hpp"

namespace zemem {

enum class PoolMode : std::uint8_t { automatic, on, off };
enum class CheckMode : std::uint8_t { off, basic, full };
enum class FillMode : std::uint8_t { none, zero, pattern, nan };
enum class GuardMode : std::uint8_t { automatic, after, before, off };
enum class SyclPoolMode : std::uint8_t { automatic, keep, replace };
enum class FramesMode : std::uint8_t { user, all };
enum class LogLevel : std::uint8_t { trace, debug, info, warn, error, off };

inline constexpr Bytes largest_pool_threshold = 2 * MiB;

struct MemoryShare {
  Bytes size = 0;
  std::optional<double> percent;

  Bytes of(Bytes device_total) const {
    return percent ? static_cast<Bytes>(static_cast<long double>(device_total) * *percent / 100) : size;
  }
};

struct ReportedMax {
  enum class Source : std::uint8_t { driver, usable, fixed };
  Source source = Source::driver;
  Bytes size = 0;
};

// The checks that the simulator builds into kernels.
struct KernelCheckSet {
  bool bounds = false;
  // Each of these needs `bounds`.
  bool order = false;
  bool race = false;
  bool init = false;
};

// What the check mode and the settings near it come to. The layer's sanitizer fills it in at the start, and
// the other parts go by this, never by the mode.
struct CheckOptions {
  const char* name = "";  // as in "full checks"
  bool finds_mistakes = false;
  bool follows_every_use = false;  // of a block, in recorded lists and kernel arguments too
  bool leaks_are_errors = false;
  bool pads_blocks = false;    // with red zones or guards; freed blocks then wait in the quarantine
  bool follows_order = false;  // of copies and fills, at least
  bool wants_guards = false;
  KernelCheckSet in_kernels;
  bool gives_every_block_a_stack = false;
};

struct Settings {
  PoolMode pool{};
  Bytes pool_threshold = 0;
  std::optional<MemoryShare> cache;
  Bytes sample_interval = 0;
  CheckMode check{};
  bool relaxed = false;
  std::optional<MemoryShare> budget;
  std::optional<std::uint64_t> max_allocations;
  ReportedMax reported_max;
  std::optional<std::uint64_t> fail_at;
  FillMode fill{};
  LogLevel log_level{};
  std::string log_file;
  std::string report;
  std::string timeline;
  std::optional<int> error_exitcode;
  bool abort_on_error = false;
  std::string suppressions;
  SyclPoolMode sycl_pool{};
  FramesMode frames{};
  GuardMode guard{};
  std::optional<KernelCheckSet> kernel_checks;  // nothing for auto

  CheckOptions checks;

  // By flag name, as typed or as the default.
  std::map<std::string, std::string> text;

  // Whether one of the testing flags is set. The preload has to decide the same, in runtime_pools.cpp.
  bool has_testing_flag() const {
    return check == CheckMode::full || error_exitcode || abort_on_error || fail_at;
  }
};

enum class ValueKind : std::uint8_t { word, toggle, path };

struct Setting {
  std::string_view flag;
  ValueKind kind;
  std::string_view placeholder;
  std::string_view default_value;
  std::string_view accepted;
  std::string_view help;
  void (*parse)(std::string_view value, Settings& into);

  // ZEMEM_POOL_THRESHOLD for pool-threshold.
  std::string variable() const;
  // Gives the complaint, or nothing if the value was taken. `source` names the flag or the variable.
  std::optional<std::string> apply(std::string_view value, std::string_view source, Settings& into) const;
};

std::span<const Setting> setting_table();
Settings default_settings();

}  // namespace zemem
