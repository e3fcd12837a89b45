// Gets the first look at the signals of faults, and passes on those that are the program's.
#pragma once

#include <csignal>

namespace zemem {

// False if the signal is to be passed on.
using FaultHandler = bool (*)(int number, const siginfo_t& signal, void* context);

// Puts the handler before whatever the program has now for this signal, which is SIGABRT or that of a fault.
// A program may install its own at any time, so this is called again whenever a fault becomes possible. A
// library has one handler for all its signals.
void handle_first(int number, FaultHandler handler);

}  // namespace zemem
