// For work that opens files. Descriptors are the program's: any of its threads may close one of ours at any
// moment and get the same number for a file of its own, and it may count on the number that open gives next.
#pragma once

#include <functional>

namespace zemem {

// Runs the work on a short-lived thread that has a descriptor table of its own, at least 1 MiB of stack and
// all signals blocked, and waits for it. Whatever the work leaves open is closed. The work must take no lock
// of the layer's. Throws what it throws. Where there can be no such thread, the work runs on this one.
void run_with_own_descriptors(const std::function<void()>& work);

}  // namespace zemem
