// For code that a signal handler can reach, where the signal may have interrupted the layer itself.
#pragma once

#include "heap/thread_state.hpp"

namespace zemem {

// Whether this thread holds one of the layer's locks, or is on a fast path. It must then neither take a lock
// nor wait for a thread that does.
inline bool is_inside_layer() {
  return Lock::any_held_by_this_thread() || (this_thread_state != nullptr && this_thread_state->is_entered);
}

}  // namespace zemem
