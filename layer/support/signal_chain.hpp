// Shares the signals of faults with the program. It may install its own handlers at any time, so these
// functions are called again whenever a fault becomes possible. A library has one first and one last handler
// for all its signals.
#pragma once

#include <csignal>

namespace zemem {

// False if the signal is to be passed on.
using FirstHandler = bool (*)(int number, const siginfo_t& signal, void* context);
// The process dies of the fault when this returns.
using LastHandler = void (*)(int number);

// Puts the handler before whatever the program has now for this signal.
void handle_first(int number, FirstHandler handler);
// Puts it behind that. It gets a fault for which there is no handler, or no longer one.
void handle_last(int number, LastHandler handler);
// Puts back what the program had, unless it has installed another handler since.
void stop_handling(int number);

}  // namespace zemem
