// The general path of an allocation: check, limits, pool, driver; and release and retry.
#pragma once

#include "driver/request.hpp"

namespace zemem {

// `request.owner.device` and `request.given` are filled in here.
ze_result_t allocate(Request request, void** pointer);

}  // namespace zemem
