// A finding's default advice uses Level Zero's terms. Most users call a framework above it, so this
// translates the advice into that framework's terms.
#pragma once

#include <optional>
#include <string>

#include "format/finding_id.hpp"
#include "format/snapshot.hpp"
#include "frameworks/framework.hpp"

namespace zemem {

// The advice for the API that the user called, according to the stack. Returns nothing if the default advice
// fits.
std::optional<std::string> remedy_for(Mistake mistake, const snapshot::Stack& stack);
std::optional<std::string> remedy_for(FindingId id, const snapshot::Stack& stack);

// For a call that is known to be one of this framework's, though its stack does not show it.
std::optional<std::string> remedy_of(const Framework& framework, FindingId id);

}  // namespace zemem
