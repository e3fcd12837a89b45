// Symbolizes the stacks of a profile, for the report and for the Holder lines of a finding.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/symbolizer.hpp"

namespace zemem {

// Naming a stack takes time and memory, so only this many of the largest call paths get their line.
inline constexpr std::size_t most_named_sites = 5000;

struct NamedProfile {
  snapshot::Profile profile;  // its sites' stacks index `stacks`
  std::vector<snapshot::Stack> stacks;
  std::vector<StackId> ids;  // of the first stacks; those after them stand for several call paths together
};

// For a profile from a SiteTable. Also bounds it to `most_sites`, as limit_sites() describes.
NamedProfile name_profile(snapshot::Profile profile, Symbolizer& symbols, std::size_t most_sites = 500);

// "Holder: ..." for the largest few lines, each followed by its largest callers if it has several.
std::vector<std::string> describe_holders(const snapshot::Profile& profile, Symbolizer& symbols);

}  // namespace zemem
