// For an exit that a signal handler has called.
#pragma once

namespace zemem {

// Whether this thread is in a signal handler that interrupted the layer, the loader, a driver or malloc.
// Their locks may then be held and their data half changed, so the layer must use none of them. This takes no
// lock of theirs and no memory.
bool has_interrupted_a_call();
// Whatever the signal interrupted. This takes no lock of the program's and no memory.
bool is_in_signal_handler();

}  // namespace zemem
