// Gives a profile the names of its stacks, for the report and for the Holder lines of a finding.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/symbolizer.hpp"

namespace zemem {

struct NamedProfile {
  snapshot::Profile profile;  // its sites' stacks index `stacks`
  std::vector<snapshot::Stack> stacks;
  std::vector<StackId> ids;  // of the first stacks; those after them stand for several call paths together
};

// For a profile that HeapProfile gave. Also bounds it, as limit_sites() describes.
NamedProfile name_profile(snapshot::Profile profile, Symbolizer& symbols);

// "Holder: ..." for the largest few lines, each followed by its largest callers if it has several.
std::vector<std::string> describe_holders(const snapshot::Profile& profile, Symbolizer& symbols);

}  // namespace zemem
