// For work that needs more stack than the program's thread or fiber may have.
#pragma once

#include <functional>

namespace zemem {

// Runs the work on this thread, with at least 1 MiB of stack. Throws what it throws, or bad_alloc.
void run_on_large_stack(const std::function<void()>& work);

}  // namespace zemem
