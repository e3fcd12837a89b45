#include "cli/report/profiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/report/wording.hpp"
#include "format/block_purpose.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

// In the order of Moment.
constexpr std::array<std::string_view, 4> moment_names{"failure", "first-failure", "peak", "live"};

ProfileChoice::Memory parse_memory(const std::string& typed) {
  const std::string word = lowercase(trimmed(typed));
  if (word == "host") return {};
  const std::string_view digits = trimmed(std::string_view(word).substr(word.starts_with("device") ? 6 : 0));
  std::uint32_t device = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), device);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.end())
    throw BadRequest(fmt::format("--memory '{}': give a device's number, or host", printable(typed)));
  return {device};
}

Moment parse_moment(const std::string& typed) {
  const auto* name = std::ranges::find(moment_names, lowercase(trimmed(typed)));
  if (name == moment_names.end())
    throw BadRequest(
        fmt::format("--at '{}': give one of {}", printable(typed), fmt::join(moment_names, ", ")));
  return static_cast<Moment>(name - moment_names.begin());
}

snapshot::DeviceIndex default_memory(const snapshot::Report& report) {
  if (report.later_failure && find_profile(report, report.later_failure->device, Moment::peak) != nullptr)
    return report.later_failure->device;
  const snapshot::Profile* latest = nullptr;
  for (const snapshot::Profile& profile : report.profiles) {
    if (profile.failure && (latest == nullptr || profile.seconds >= latest->seconds)) latest = &profile;
  }
  if (latest != nullptr) return latest->device;
  return keeps_memories_apart(report) ? fullest_device(report) : std::nullopt;
}

// The failure that came after this profile's, in the same memory, and has no profile of its own.
const snapshot::LaterFailure* failure_after(const snapshot::Report& report,
                                            const snapshot::Profile& profile) {
  const auto& later = report.later_failure;
  return later && profile.failure && later->device == profile.device &&
                 later->number > profile.failure->number
             ? &*later
             : nullptr;
}

// Finds, from the largest sites, the framework whose own pool hid the program's blocks.
const Framework* pool_in(const snapshot::Report& report) {
  constexpr std::size_t most_profiles = 8;
  constexpr std::size_t most_sites = 20;
  const Framework* replaceable = &frameworks::sycl;
  for (const snapshot::Profile& profile : leading(report.profiles, most_profiles)) {
    for (const snapshot::Site& site : leading(profile.sites, most_sites)) {
      if (!site.stack) continue;
      const snapshot::Stack& stack = report.stacks[*site.stack];
      if (const Framework* owner = slab_owner(stack); owner != nullptr && owner->pool.switches.empty())
        return owner;
      const Framework* caller = stack.empty() ? nullptr : owner_of(stack.front()).framework;
      if (caller != nullptr && !caller->pool.switches.empty()) replaceable = caller;
    }
  }
  return report.process.has_sycl_pool ? replaceable : nullptr;
}

}  // namespace

Bytes limit_of(const snapshot::Device& device) {
  return device.budget && (device.total == 0 || *device.budget < device.total) ? *device.budget
                                                                               : device.total;
}

double fullness_of(const snapshot::Device& device) {
  if (limit_of(device) == 0) return 0;
  return static_cast<double>(device.memory.usage.peak_held) / static_cast<double>(limit_of(device));
}

snapshot::DeviceIndex fullest_device(const snapshot::Report& report) {
  const auto fullest = std::ranges::max_element(report.devices, {}, [](const snapshot::Device& device) {
    return std::pair(fullness_of(device), device.memory.usage.peak_held);
  });
  if (fullest == report.devices.end() || fullest->memory.usage.peak_held == 0) return std::nullopt;
  return fullest - report.devices.begin();
}

ProfileChoice parse_choice(const std::optional<std::string>& memory,
                           const std::optional<std::string>& moment) {
  ProfileChoice choice;
  if (memory) choice.memory = parse_memory(*memory);
  if (moment) choice.moment = parse_moment(*moment);
  return choice;
}

const snapshot::Profile* find_profile(const snapshot::Report& report, snapshot::DeviceIndex device,
                                      Moment moment) {
  const snapshot::Profile* found = nullptr;
  for (const snapshot::Profile& profile : report.profiles) {
    if (profile.device != device) continue;
    if (moment == Moment::peak || moment == Moment::live) {
      if (profile.moment == moment_names.at(static_cast<std::size_t>(moment))) return &profile;
    } else if (profile.failure && (found == nullptr || moment == Moment::latest_failure)) {
      found = &profile;  // a memory's failures are in the order in which they came
    }
  }
  return found;
}

const snapshot::Profile* choose_profile(const snapshot::Report& report, const ProfileChoice& choice,
                                        std::string_view name) {
  if (choice.memory && !keeps_memories_apart(report))
    throw BadRequest("--memory: this report has format 1, which adds up the call sites of all memories");
  const snapshot::DeviceIndex device = choice.memory ? choice.memory->device : default_memory(report);
  const snapshot::Profile* profile =
      find_profile(report, device, choice.moment.value_or(Moment::latest_failure));
  if (profile == nullptr && !choice.moment) profile = find_profile(report, device, Moment::peak);
  if (profile != nullptr || (!choice.memory && !choice.moment)) return profile;

  std::vector<std::string> others;
  for (const snapshot::Profile& other : leading(report.profiles, 24))
    others.push_back(memory_of(report, other) + ' ' + moment_of(report, other));
  throw BadRequest(fmt::format("{} has no such profile; it has {}", name,
                               others.empty() ? "none" : fmt::to_string(fmt::join(others, ", "))));
}

std::string memory_label(snapshot::DeviceIndex device) {
  return device ? fmt::format("device {}", *device) : "host memory";
}

std::string memory_of(const snapshot::Report& report, const snapshot::Profile& profile) {
  return keeps_memories_apart(report) ? memory_label(profile.device) : "all memories";
}

std::string moment_of(const snapshot::Report& report, const snapshot::Profile& profile) {
  if (!profile.failure) return shown(profile.moment, 20);
  if (&profile != find_profile(report, profile.device, Moment::latest_failure)) return "first failure";
  if (failure_after(report, profile) != nullptr) return fmt::format("failure {}", profile.failure->number);
  return profile.failure->number == 1 ? "failure" : "latest failure";
}

std::string title_of(const snapshot::Report& report, const snapshot::Profile& profile) {
  const std::string memory = memory_of(report, profile);
  if (profile.moment == snapshot::live_moment) return fmt::format("{} {}", memory, moment_of(report.process));
  if (!keeps_memories_apart(report)) return memory + " at their peak";
  std::uint64_t failures = profile.failure ? profile.failure->number : 0;
  if (const snapshot::LaterFailure* later = failure_after(report, profile)) failures = later->number;
  return fmt::format("{} at its {}{}, after {}", memory, moment_of(report, profile),
                     failures > 1 ? fmt::format(" of {}", failures) : "", seconds_text(profile.seconds));
}

std::string later_failure_text(const snapshot::LaterFailure& failure) {
  return fmt::format(
      "The latest failure, number {} of {}, came after {}, too fast to record its call sites: {}",
      failure.number, memory_label(failure.device), seconds_text(failure.seconds), shown(failure.message));
}

std::span<const snapshot::Pool> pools_of(const snapshot::Report& report, const snapshot::Profile& profile) {
  if (profile.failure) return profile.failure->pools;
  return profile.near_peak ? profile.near_peak->pools : report.pools;
}

std::string pools_moment(const snapshot::Profile& profile) {
  if (!profile.failure && profile.near_peak)
    return "near the peak, after " + seconds_text(profile.near_peak->seconds);
  if (!profile.failure) return "when the report was written";
  if (profile.failure->pools_seconds >= profile.seconds) return "at the failure";
  return fmt::format("at an earlier failure, after {}", seconds_text(profile.failure->pools_seconds));
}

std::string estimate_note(const snapshot::Report& report) {
  if (report.version == 1)
    return "~ marks a guess: pooled blocks count for the call that opened their slab. --check=full is exact.";
  return "~ marks an estimate. Pooled blocks are sampled (--sample-interval); --check=full counts each one.";
}

std::string blind_spot_note(const snapshot::Report& report) {
  const Framework* owner = pool_in(report);
  if (owner == nullptr) return "";
  return fmt::format(
      "{}'s own pool was on, so a slab counts for the line that made it grow. The pool hides {}; {}.",
      owner->name, owner->pool.hides,
      owner->pool.remedy.empty() ? "--sycl-pool=replace shows them" : owner->pool.remedy);
}

std::string profile_table(const snapshot::Report& report, const snapshot::Profile& profile,
                          std::size_t most_lines) {
  const std::vector<SourceLine> lines = add_up_by_line(profile.sites, report.stacks);
  Amount all{.bytes = profile.omitted_bytes};
  for (const SourceLine& line : lines) all += line.amount;

  std::vector<Row> rows{{"bytes", "error", "share", "blocks", ""}};
  const auto add_row = [&](const Amount& amount, const std::string& name) {
    rows.push_back({amount.bytes_text(), amount.error_text(), percent(amount.bytes, all.bytes),
                    amount.blocks == 0 ? "-" : amount.mark() + std::to_string(amount.blocks), name});
  };
  const auto add_rest = [&](const auto& items, std::size_t listed, std::string_view indent,
                            std::string_view noun) {
    if (items.size() <= listed) return;
    Amount rest;
    for (const auto& item : std::span(items).subspan(listed)) rest += item.amount;
    add_row(rest, fmt::format("{}and {}", indent, counted(items.size() - listed, noun)));
  };
  for (const SourceLine& line : leading(lines, most_lines)) {
    add_row(line.amount, line_text(line.shared_path) + calls_text(line) + kinds_text(line));
    // Where the line is a wrapper around the allocation, its callers are the real answer.
    const std::size_t most_callers = std::clamp<std::size_t>(
        std::ranges::count_if(line.callers,
                              [&](const Caller& each) { return each.amount.bytes >= all.bytes / 20; }),
        3, 10);
    for (const Caller& caller : leading(line.callers, most_callers))
      add_row(caller.amount, "  " + caller_text(caller.frame ? CallPath{caller.frame} : CallPath{}));
    add_rest(line.callers, most_callers, "  ", "more caller");
  }
  add_rest(lines, most_lines, "", "more line");
  if (profile.omitted_sites > 0) {
    add_row(
        {profile.omitted_bytes, 0, all.estimated},
        fmt::format("and {} that the report has no room for", counted(profile.omitted_sites, "call site")));
  }
  hide_if_empty(rows, 1);
  return fmt::format("  {} requested, {} held\n{}", brief_size(profile.requested), brief_size(profile.held),
                     rows.size() > 1 ? table_lines(">>>><", rows) : "");
}

}  // namespace zemem::cli::reports
