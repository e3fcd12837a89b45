// Fork and exit.
//
// Exit has two parts. At its start the layer does all that is slow or needs the driver: it takes a last look
// at the blocks' bytes, and names the stacks that the end may have to show. At its end, after every
// finaliser, it only counts what is still live and writes that down. Once the loader's finaliser has run, the
// layer names no stack, starts no thread and waits for nothing but its own locks.
#pragma once

#include "diagnostics/stack_depot.hpp"

namespace zemem {

void watch_forks();
// At an allocation, when the driver has started, so that the handler runs before the driver's destructors.
void watch_exit();
// For the stack of a new block. A library's finaliser can allocate after the other stacks have been named.
void name_if_finalising(StackId stack);
// A process that works on another's memory has been checked, although it allocates nothing.
void note_peer_memory();
// From any thread, while the program waits for a kernel that will never end. It writes the report and exits
// with the error status. No handler of the program's runs, since each might wait for that kernel too.
[[noreturn]] void end_run_now();
// The preload calls these: before the loader's and the drivers' finalisers, and after all finalisers.
void before_finalisers();
void after_finalisers(int status);

}  // namespace zemem
