// Compares the call sites of two reports, line by line.
#pragma once

#include <string>
#include <vector>

#include "cli/report/profiles.hpp"
#include "format/source_lines.hpp"

namespace zemem::cli::reports {

// One line of one memory, in two reports. It points into both.
struct Change {
  std::string memory;
  SourceLine before;  // empty if that report lacks the line, as `after` may be
  SourceLine after;
  bool may_have_moved = false;  // the reports may come from different builds

  double growth() const {
    return static_cast<double>(after.amount.bytes) - static_cast<double>(before.amount.bytes);
  }
  // "+12 MiB", "~-3 KiB", "0"
  std::string growth_text() const;
  const CallPath& path() const { return after.amount.bytes > 0 ? after.shared_path : before.shared_path; }
  // The line, its caller and the library's function that it calls.
  std::string text() const;
  // "was model.cpp:85" if the line has moved, or nothing.
  std::string former_location() const;
  // The same line divided among its callers, from the largest growth on. Empty if it has only one in both.
  std::vector<Change> by_caller() const;
  // "  via main (model.cpp:5)", for one of those.
  std::string caller_text() const;
};

struct Comparison {
  std::string title;            // "Live when written"
  std::vector<Change> changes;  // from the largest growth to the largest decline, unchanged lines included
  std::vector<std::string> notes;
  Change all;  // counted, where the sum of the lines would be an estimate
};

// Compares the memory that is given, or each. If either report has format 1, all memories are added up.
Comparison compare(const snapshot::Report& before, const snapshot::Report& after, Moment moment,
                   const std::optional<ProfileChoice::Memory>& memory);
// The chosen moment; by default what is live, then the peaks. Throws BadRequest.
std::vector<Comparison> compare(const snapshot::Report& before, const snapshot::Report& after,
                                const ProfileChoice& choice);

std::string comparison_text(const Comparison& comparison);

}  // namespace zemem::cli::reports
