// What the layer does at fork and at exit.
//
// At the start of exit, the layer does everything that is slow or needs the driver: it checks red zones and
// the quarantine, and symbolizes the stacks that it may have to show later. At the end, after every
// finaliser, it only counts and reports what is still live. Once the loader's finaliser has run, the layer
// symbolizes nothing, starts no thread and waits for nothing but its own locks.
#pragma once

#include "diagnostics/stack_depot.hpp"

namespace zemem {

void watch_forks();
// Registers the exit handler. Call this at an allocation: the driver has started by then, so the handler runs
// before the driver's destructors.
void watch_exit();
// Symbolizes a new block's stack at once during exit, because a library's finaliser can allocate after the
// other stacks have been symbolized.
void name_if_finalising(StackId stack);
// Records that the process uses another process's memory, so that it gets no nothing-checked warning even if
// it allocates nothing.
void note_peer_memory();
// Writes the report and exits with the error status. Any thread may call this while the program waits for a
// kernel that will never end. The program's exit handlers are skipped, since they might wait for that kernel
// too.
[[noreturn]] void end_run_now();
// The preload calls these: before the loader's and the drivers' finalisers, and after all finalisers.
void before_finalisers();
void after_finalisers(int status);

}  // namespace zemem
