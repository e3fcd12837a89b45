// Chooses among a report's profiles, and puts one into words.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// The lower of a device's budget and its total; 0 if neither is known.
Bytes limit_of(const snapshot::Device& device);
// A device's peak as a share of its limit; 0 if it has none.
double fullness_of(const snapshot::Device& device);
// None if no device was used.
snapshot::DeviceIndex fullest_device(const snapshot::Report& report);

enum class Moment : std::uint8_t { latest_failure, first_failure, peak, live };

// What --memory and --at ask for. Either may be left to the default.
struct ProfileChoice {
  struct Memory {
    snapshot::DeviceIndex device;
  };
  std::optional<Memory> memory;
  std::optional<Moment> moment;
};

// what() is a whole message about the command's arguments.
struct BadRequest : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws BadRequest.
ProfileChoice parse_choice(const std::optional<std::string>& memory,
                           const std::optional<std::string>& moment);

// Whether each profile is of one memory. In format 1 each is of all memories together.
inline bool keeps_memories_apart(const snapshot::Report& report) { return report.version > 1; }

// Null if the report has no such profile.
const snapshot::Profile* find_profile(const snapshot::Report& report, snapshot::DeviceIndex device,
                                      Moment moment);
// By default the memory that failed last, at that failure, or else the fullest memory at its peak. Null if
// nothing was allocated. Throws BadRequest if the user chose a profile that the report does not have.
const snapshot::Profile* choose_profile(const snapshot::Report& report, const ProfileChoice& choice,
                                        std::string_view name = "the report");

// "device 0", "host memory"
std::string memory_label(snapshot::DeviceIndex device);
// "device 0", "host memory", "all memories"
std::string memory_of(const snapshot::Report& report, const snapshot::Profile& profile);
// "first failure", "peak"
std::string moment_of(const snapshot::Report& report, const snapshot::Profile& profile);
// "device 0 at its peak, after 1.250 s"
std::string title_of(const snapshot::Report& report, const snapshot::Profile& profile);
// "The latest failure came after 2.000 s: ...", for a report that has a `later_failure`.
std::string later_failure_text(const snapshot::LaterFailure& failure);
// The pools that belong to a profile: its own copy, or else those of the report.
std::span<const snapshot::Pool> pools_of(const snapshot::Report& report, const snapshot::Profile& profile);
// When those pools were copied: "at the failure", "near the peak, after 1.250 s"
std::string pools_moment(const snapshot::Profile& profile);
// What the mark "~" means in this report.
std::string estimate_note(const snapshot::Report& report);
// Names a runtime whose own pool hid blocks from the report. Empty if there was none.
std::string blind_spot_note(const snapshot::Report& report);
// The largest lines, each with the largest of its callers, and what is left out.
std::string profile_table(const snapshot::Report& report, const snapshot::Profile& profile,
                          std::size_t most_lines);

}  // namespace zemem::cli::reports
