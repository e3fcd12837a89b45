// Detects that exit was called from a signal handler, and what that signal interrupted.
#pragma once

namespace zemem {

// Whether this thread is in a signal handler that interrupted the layer, the loader, a driver or malloc.
// Their locks may then be held and their data half changed, so the layer must use none of them. This function
// takes none of their locks, and does not allocate.
bool has_interrupted_a_call();
// Whether this thread is in any signal handler. This takes none of the program's locks, and does not
// allocate.
bool is_in_signal_handler();

}  // namespace zemem
