// Adds up the call sites of a profile by source line. The layer's Holder lines and `zemem report` both use
// this, so they name the same lines with the same figures.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem {

// The error of an estimate is this many standard deviations.
inline constexpr double deviations_in_error = 3;
Bytes error_of(snapshot::Variance variance);
// "+/-12 MiB"
inline std::string error_text(Bytes error) { return "+/-" + brief_size(error); }

// Live memory. A sum is an estimate if any of its parts is one.
struct Amount {
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
  bool estimated = false;
  snapshot::Variance variance;

  static Amount of(const snapshot::Site& site) {
    return {site.bytes, site.blocks, site.estimated, site.variance};
  }
  Amount& operator+=(const Amount& more);
  // "234 MiB", or "~234 MiB" for an estimate
  std::string bytes_text() const { return mark() + brief_size(bytes); }
  // "+/-12 MiB", or nothing if the error is under half a percent, which the rounding of sizes hides.
  std::string error_text() const;
  const char* mark() const { return estimated ? "~" : ""; }
};

// The program's own frames of a stack, innermost first. The first is the line that the stack counts for.
using CallPath = std::vector<const snapshot::Frame*>;
CallPath call_path_of(const snapshot::Stack& stack);

// The same for all frames on one line of source, so also for the instances of a template. Without debug
// information a "line" is one call instruction.
std::string line_key(const snapshot::Frame& frame);

// The stack of each call site in a sum; null for a site that has none.
using SiteStacks = std::vector<const snapshot::Stack*>;

struct Caller {
  const snapshot::Frame* frame = nullptr;  // null for a call path that ends before the others
  Amount amount;
  SiteStacks stacks;
};

// All call sites that allocate on one line.
struct SourceLine {
  CallPath shared_path;  // the line, then the callers that all its sites share; empty if they have no stack
  std::vector<Caller> callers;  // where the sites' paths part, largest first; empty if they never do
  Amount amount;
  std::set<std::string> kinds;
  std::set<std::string> library_calls;  // such as dpnp.ones
  SiteStacks stacks;
};

// The frame that stands for several callers in a stack that sums them up.
inline constexpr const char* other_callers = "(other callers)";

// ", via dpnp.ones" for a line that calls a library; else nothing.
std::string calls_text(const SourceLine& line);

// " [physical, shared]" for a line that has other kinds than the usual one of its memory; else nothing.
std::string kinds_text(const SourceLine& line);

// Largest first. The result points into `stacks`.
std::vector<SourceLine> add_up_by_line(std::span<const snapshot::Site> sites,
                                       std::span<const snapshot::Stack> stacks);

// Bounds a profile without changing the sums of its lines. The `most` largest sites stay as they are. The
// others become one site for each line and kind, whose callers are replaced by a frame "(other callers)". Of
// those again the `most` largest stay, and the rest is counted as omitted. May add to `stacks`.
void limit_sites(snapshot::Profile& profile, std::vector<snapshot::Stack>& stacks, std::size_t most);

}  // namespace zemem
