// Fork and exit.
#pragma once

namespace zemem {

void watch_forks();
// At an allocation, when the driver has started, so that the handler runs before the driver's destructors.
void watch_exit();

}  // namespace zemem
