// A finding's advice is written for Level Zero. Most users call something above it, and need its names.
#pragma once

#include <optional>
#include <string>

#include "format/finding_id.hpp"
#include "format/snapshot.hpp"
#include "frameworks/framework.hpp"

namespace zemem {

// The advice in the terms of what the user called, as this stack shows it. None if the usual advice fits.
std::optional<std::string> remedy_for(Mistake mistake, const snapshot::Stack& stack);
std::optional<std::string> remedy_for(FindingId id, const snapshot::Stack& stack);

// For a call that is known to be one of this framework's, though its stack does not show it.
std::optional<std::string> remedy_of(const Framework& framework, FindingId id);

}  // namespace zemem
