#include "settings/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "support/text.hpp"

namespace zemem {
namespace {

constexpr std::size_t longest_value = 4096;

template <typename Value>
Value parse_word(std::string_view text, std::initializer_list<std::pair<std::string_view, Value>> words) {
  const std::string lowered = lowercase(text);
  for (const auto& [word, value] : words) {
    if (word == lowered) return value;
  }
  throw BadValue("it is not a known word");
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, lowercase(text)) != words.end();
}

bool is_none(std::string_view text) { return is_one_of(text, {"none", "off"}); }

bool parse_toggle(std::string_view text) {
  if (is_one_of(text, {"1", "on", "true", "yes"})) return true;
  if (is_one_of(text, {"0", "off", "false", "no"})) return false;
  throw BadValue("it is neither on nor off");
}

std::uint64_t positive(std::uint64_t value) {
  if (value == 0) throw BadValue("it is zero");
  return value;
}

std::optional<std::uint64_t> parse_limit(std::string_view text) {
  return is_none(text) ? std::nullopt : std::optional(positive(parse_count(text)));
}

std::optional<MemoryShare> parse_share(std::string_view text) {
  if (is_none(text)) return std::nullopt;
  if (!text.ends_with('%')) return MemoryShare{.size = positive(parse_size(text))};
  const std::string_view number = trimmed(text.substr(0, text.size() - 1));
  const char* end = number.data() + number.size();
  double percent = 0;
  const auto parsed = std::from_chars(number.data(), end, percent, std::chars_format::fixed);
  if (parsed.ec != std::errc{} || parsed.ptr != end) throw BadValue("it is not a percentage");
  if (!(percent > 0 && percent <= 100)) throw BadValue("a share is above 0% and at most 100%");
  return MemoryShare{.percent = percent};
}

ReportedMax parse_reported_max(std::string_view text) {
  if (is_one_of(text, {"driver"})) return {ReportedMax::Source::driver};
  if (is_one_of(text, {"usable"})) return {ReportedMax::Source::usable};
  return {ReportedMax::Source::fixed, positive(parse_size(text))};
}

PoolMode parse_pool(std::string_view text) {
  if (is_one_of(text, {"auto"})) return PoolMode::automatic;
  return parse_toggle(text) ? PoolMode::on : PoolMode::off;
}

Bytes parse_threshold(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size > largest_pool_threshold) throw BadValue("it is too large");
  return size;
}

Bytes parse_sample_interval(std::string_view text) {
  if (lowercase(text) == "auto") return 2 * MiB;  // settings_from_environment() lowers it for a report
  const Bytes size = positive(parse_size(text));
  if (size > 1024 * GiB) throw BadValue("it is too large");
  return size;
}

std::optional<int> parse_exit_status(std::string_view text) {
  if (is_none(text)) return std::nullopt;
  const std::uint64_t status = parse_count(text);
  if (status > 255) throw BadValue("it is too large");
  return status == 0 ? std::nullopt : std::optional(static_cast<int>(status));
}

CheckMode parse_check(std::string_view text) {
  using enum CheckMode;
  return parse_word<CheckMode>(text, {{"off", off}, {"basic", basic}, {"full", full}});
}

FillMode parse_fill(std::string_view text) {
  using enum FillMode;
  return parse_word<FillMode>(
      text, {{"none", none}, {"off", none}, {"zero", zero}, {"pattern", pattern}, {"nan", FillMode::nan}});
}

GuardMode parse_guard(std::string_view text) {
  using enum GuardMode;
  return parse_word<GuardMode>(text,
                               {{"auto", automatic}, {"after", after}, {"before", before}, {"off", off}});
}

std::optional<KernelCheckSet> parse_kernel_checks(std::string_view text) {
  if (is_one_of(text, {"auto"})) return std::nullopt;
  if (is_none(text)) return KernelCheckSet{};
  if (is_one_of(text, {"all"}))
    return KernelCheckSet{.bounds = true, .order = true, .race = true, .init = true};
  KernelCheckSet checks;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(", ", start), text.size());
    const std::string word = lowercase(text.substr(start, end - start));
    start = end + 1;
    if (!word.empty() && !is_one_of(word, {"bounds", "order", "race", "init"}))
      throw BadValue("it is not a list of known checks");
    checks.bounds |= !word.empty();
    checks.order |= word == "order";
    checks.race |= word == "race";
    checks.init |= word == "init";
  }
  if (!checks.bounds) throw BadValue("it names no check");
  return checks;
}

SyclPoolMode parse_sycl_pool(std::string_view text) {
  using enum SyclPoolMode;
  return parse_word<SyclPoolMode>(text, {{"auto", automatic}, {"keep", keep}, {"replace", replace}});
}

FramesMode parse_frames(std::string_view text) {
  return parse_word<FramesMode>(text, {{"user", FramesMode::user}, {"all", FramesMode::all}});
}

LogLevel parse_log_level(std::string_view text) {
  using enum LogLevel;
  return parse_word<LogLevel>(text, {{"trace", trace},
                                     {"debug", debug},
                                     {"info", info},
                                     {"warn", warn},
                                     {"warning", warn},
                                     {"error", error},
                                     {"off", off}});
}

std::string parse_path(std::string_view text, std::string_view absent) {
  return is_one_of(text, {absent}) ? std::string() : std::string(text);
}

constexpr std::string_view toggles = "1/0, on/off, true/false or yes/no";

// clang-format off
constexpr auto table = std::to_array<Setting>({
    {"pool", ValueKind::word, "auto|on|off", "auto", "auto, on or off",
     "Serve small requests from pools; auto is off under an MPI or torchrun launcher",
     [](std::string_view value, Settings& into) { into.pool = parse_pool(value); }},
    {"pool-threshold", ValueKind::word, "SIZE", "64KiB", "a size up to 2MiB, such as 4096, 64k or 1 MiB",
     "The largest pooled request",
     [](std::string_view value, Settings& into) { into.pool_threshold = parse_threshold(value); }},
    {"cache", ValueKind::word, "SIZE|N%|off", "2%", "a size such as 256MiB, a share such as 2%, or off",
     "How much freed memory in large blocks is kept for reuse, per device",
     [](std::string_view value, Settings& into) { into.cache = value == "0" ? std::nullopt : parse_share(value); }},
    {"check", ValueKind::word, "off|basic|full", "basic", "off, basic or full",
     "full adds stacks, red zones, a quarantine and command-list tracking",
     [](std::string_view value, Settings& into) { into.check = parse_check(value); }},
    {"guard", ValueKind::word, "auto|after|before|off", "auto", "auto, after, before or off",
     "The end of a block that touches a guard region, on the simulator; auto is after in full mode",
     [](std::string_view value, Settings& into) { into.guard = parse_guard(value); }},
    {"kernel-checks", ValueKind::word, "auto|all|off|LIST", "auto", "auto, all, off, or a list of bounds, race, init and order",
     "The checks that the simulator builds into kernels; auto is bounds in full mode",
     [](std::string_view value, Settings& into) { into.kernel_checks = parse_kernel_checks(value); }},
    {"sycl-pool", ValueKind::word, "auto|keep|replace", "auto", "auto, keep or replace",
     "replace bypasses the pools of SYCL and OpenMP, so that zemem sees each block; auto does so with --check=full, --error-exitcode, --abort-on-error, --fail-at, --kernel-checks or --report",
     [](std::string_view value, Settings& into) { into.sycl_pool = parse_sycl_pool(value); }},
    {"relaxed", ValueKind::toggle, "", "off", toggles,
     "Allow allocations over maxMemAllocSize, and build kernels that can address them",
     [](std::string_view value, Settings& into) { into.relaxed = parse_toggle(value); }},
    {"budget", ValueKind::word, "SIZE|N%", "none", "a size such as 8GiB, a share such as 90%, or none",
     "The most memory of every kind that is held on each device",
     [](std::string_view value, Settings& into) { into.budget = parse_share(value); }},
    {"max-allocations", ValueKind::word, "N", "none", "a number from 1, or none",
     "The most live driver allocations",
     [](std::string_view value, Settings& into) { into.max_allocations = parse_limit(value); }},
    {"reported-max", ValueKind::word, "driver|usable|SIZE", "driver", "driver, usable or a size such as 8GiB",
     "The maxMemAllocSize that the application sees",
     [](std::string_view value, Settings& into) { into.reported_max = parse_reported_max(value); }},
    {"fail-at", ValueKind::word, "N", "none", "a number from 1, or none",
     "Fail the application's Nth allocation, to test its error path",
     [](std::string_view value, Settings& into) { into.fail_at = parse_limit(value); }},
    {"fill", ValueKind::word, "none|zero|pattern|nan", "none", "none, zero, pattern or nan",
     "What new memory holds",
     [](std::string_view value, Settings& into) { into.fill = parse_fill(value); }},
    {"log-level", ValueKind::word, "LEVEL", "warn", "trace, debug, info, warn, error or off",
     "info adds limits and a summary; trace, every call",
     [](std::string_view value, Settings& into) { into.log_level = parse_log_level(value); }},
    {"log-file", ValueKind::path, "PATH", "stderr", "a path, or stderr",
     "Append the log to this file",
     [](std::string_view value, Settings& into) { into.log_file = parse_path(value, "stderr"); }},
    {"frames", ValueKind::word, "user|all", "user", "user or all",
     "user folds the frames of SYCL, Python and other runtimes in a printed stack",
     [](std::string_view value, Settings& into) { into.frames = parse_frames(value); }},
    {"report", ValueKind::path, "PATH", "none", "a path, or none",
     "Write a JSON report for 'zemem report'; %p, %h and %r are process id, host and rank",
     [](std::string_view value, Settings& into) { into.report = parse_path(value, "none"); }},
    {"sample-interval", ValueKind::word, "SIZE", "auto", "a size from 1 byte to 1 TiB, such as 64k or 2 MiB, or auto",
     "The mean bytes between two stacks of pooled blocks, in basic mode; auto is 2MiB, or 32KiB with --report",
     [](std::string_view value, Settings& into) { into.sample_interval = parse_sample_interval(value); }},
    {"timeline", ValueKind::path, "PATH", "none", "a path, or none",
     "Write a timeline for Perfetto",
     [](std::string_view value, Settings& into) { into.timeline = parse_path(value, "none"); }},
    {"error-exitcode", ValueKind::word, "N", "off", "a status from 1 to 255, or off",
     "Exit with this status instead of 0 if an error was found",
     [](std::string_view value, Settings& into) { into.error_exitcode = parse_exit_status(value); }},
    {"abort-on-error", ValueKind::toggle, "", "off", toggles,
     "Abort at the first error, for a debugger",
     [](std::string_view value, Settings& into) { into.abort_on_error = parse_toggle(value); }},
    {"suppressions", ValueKind::path, "PATH", "none", "a path, or none",
     "A file of finding-id:pattern lines that silence findings",
     [](std::string_view value, Settings& into) { into.suppressions = parse_path(value, "none"); }},
});
// clang-format on

}  // namespace

std::string Setting::variable() const {
  std::string name = "ZEMEM_";
  for (const char letter : flag) name += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return name;
}

std::optional<std::string> Setting::apply(std::string_view value, std::string_view source,
                                          Settings& into) const {
  const std::string_view clean = trimmed(value).empty() ? default_value : trimmed(value);
  try {
    if (clean.size() > longest_value) throw BadValue("it is longer than 4096 bytes");
    parse(clean, into);
  } catch (const BadValue& bad) {
    return fmt::format("bad value '{}' for {}: {}. Accepted: {}.", printable(clean.substr(0, 200)), source,
                       bad.what(), accepted);
  }
  into.text[std::string(flag)] = clean;
  return std::nullopt;
}

std::span<const Setting> setting_table() { return table; }

Settings default_settings() {
  Settings settings;
  for (const Setting& setting : table) setting.apply(setting.default_value, setting.flag, settings);
  return settings;
}

}  // namespace zemem
