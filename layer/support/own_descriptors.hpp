// Lets the layer open files without touching the program's descriptor table. Any of the program's threads may
// close one of the layer's descriptors and get the same number for its own file, and the program may rely on
// which number open returns next.
#pragma once

#include <functional>

namespace zemem {

// Runs the work on a short-lived thread, and waits for it. That thread has its own descriptor table, at least
// 1 MiB of stack and all signals blocked. Whatever the work leaves open is closed, and its exceptions are
// rethrown. The work must take none of the layer's locks. If no such thread can be started, the work runs on
// the calling one.
void run_with_own_descriptors(const std::function<void()>& work);

}  // namespace zemem
