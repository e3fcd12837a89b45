// Decides when --pool=auto turns pooling off.
#pragma once

#include <optional>
#include <string>

#include "settings/settings.hpp"

namespace zemem {

// Called before the runtime is created, if the dispatcher could not hook the loader's table refills (see
// loader/table_refills.hpp). A free of a pooled block could then bypass the layer and reach the driver.
void note_that_calls_may_pass_by();

// Returns nothing if the layer may pool, or if the user has set --pool to on or off.
std::optional<std::string> reason_against_pooling(const Settings& settings);

}  // namespace zemem
