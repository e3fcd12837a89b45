// Shares the fault signals, such as SIGSEGV, with the program. The program may install its own handlers at
// any time, so handle_first is called again whenever a fault becomes possible. There is one handler for all
// signals.
#pragma once

#include <csignal>

namespace zemem::sim {

// False if the signal is to be passed on.
using FirstHandler = bool (*)(int number, const siginfo_t& signal, void* context);

// Puts the handler before whatever the program has now for this signal.
void handle_first(int number, FirstHandler handler);

}  // namespace zemem::sim
