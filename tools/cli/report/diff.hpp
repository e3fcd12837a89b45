// Compares the call sites of two reports, line by line. The text, the page and --watch all show this one
// result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/report/profiles.hpp"
#include "format/source_lines.hpp"

namespace zemem::cli::reports {

// In the order in which changes are listed.
enum class Direction : std::uint8_t { grown, declined, within_error, unchanged };

// One line, or one caller of a line, in two reports. It points into both.
struct Change {
  std::string memory;  // for objects, their kind: "command queues"
  SourceLine before;   // empty if that report lacks the line, as `after` may be
  SourceLine after;
  bool counts_objects = false;  // the amounts' bytes are then numbers of objects
  // Those that moved furthest in the line's direction come first. Empty if the line has only one caller.
  std::vector<Change> callers;

  double growth() const {
    return static_cast<double>(after.amount.bytes) - static_cast<double>(before.amount.bytes);
  }
  Bytes error() const;
  // The part of the growth that is beyond the error; negative for a decline. If a line has none, this is that
  // of its first caller, because a change in one caller can hide in the error of a shared wrapper.
  double certain_growth() const;
  Direction direction() const;

  // "+12 MiB", "~-3 KiB", "0", "+300"
  std::string growth_text() const;
  // "+/-2 MiB", or nothing for an exact change
  std::string error_text() const;
  // "~12 MiB", "300"
  std::string amount_text(const SourceLine& side) const;
  const SourceLine& line() const { return after.amount.bytes > 0 ? after : before; }
  const CallPath& path() const { return line().shared_path; }
  // The line, its caller and the library's function that it calls.
  std::string text() const;
  // "was model.cpp:85" if the line has moved, or nothing.
  std::string former_location() const;
};

struct Comparison {
  std::string title;  // "Live when written"
  // By direction. Within one, from the largest certain growth to the largest certain decline.
  std::vector<Change> changes;
  std::vector<Change> objects;  // in the same order
  std::vector<std::string> notes;
  Change all;  // counted, where the sum of the lines would be an estimate
};

// Compares the memory that is given, or each. If either report has format 1, all memories are added up.
Comparison compare(const snapshot::Report& before, const snapshot::Report& after, Moment moment,
                   const std::optional<ProfileChoice::Memory>& memory);
// The chosen moment; by default what is live, then the peaks. Throws BadRequest.
std::vector<Comparison> compare(const snapshot::Report& before, const snapshot::Report& after,
                                const ProfileChoice& choice);

// The lines of one report that had many driver objects, most first. `before` is at the peak of their kind,
// and `after` is what was live.
std::vector<Change> numerous_objects(const snapshot::Report& report);

}  // namespace zemem::cli::reports
