// Gets the first look at the signals of faults, and passes on those that are the program's.
#pragma once

#include <csignal>

namespace zemem::sim {

// False if the signal is not the simulator's.
using FaultHandler = bool (*)(int number, const siginfo_t& signal, void* context);

// Puts the handler before whatever the program has now for SIGSEGV, SIGBUS or SIGTRAP. A program may install
// its own at any time, so this is called again whenever a fault becomes possible. There is one handler for
// all three.
void handle_first(int number, FaultHandler handler);

}  // namespace zemem::sim
