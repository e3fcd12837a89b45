// A finding's advice is written for Level Zero. Most users call something above it, and need its names.
#pragma once

#include <optional>
#include <string_view>

#include "format/finding_id.hpp"
#include "format/snapshot.hpp"

namespace zemem {

// The advice in the terms of what the user called, as this stack shows it. None if the usual advice fits.
std::optional<std::string_view> remedy_for(FindingId id, const snapshot::Stack& stack);

}  // namespace zemem
