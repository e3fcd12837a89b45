// Fork and exit.
#pragma once

namespace zemem {

void watch_forks();
// At an allocation, when the driver has started, so that the handler runs before the driver's destructors.
void watch_exit();
// A process that works on another's memory has been checked, although it allocates nothing.
void note_peer_memory();
// At exit: before the loader's and the drivers' finalisers, and after all finalisers.
void before_finalisers();
void after_finalisers(int status);

}  // namespace zemem
