// When --pool=auto means off.
#pragma once

#include <optional>
#include <string>

#include "settings/settings.hpp"

namespace zemem {

// Called before the runtime is made, for a loader whose refills of its tables could not be hidden. A free of
// a pooled block could then reach the driver.
void note_that_calls_may_pass_by();

// None if the layer may pool, or if the user has chosen.
std::optional<std::string> reason_against_pooling(const Settings& settings);

}  // namespace zemem
