// Between sycl_free.cpp and the rest of the preload.
#pragma once

#include "slot.hpp"

namespace zemem::dispatch {

// Does nothing in a process that has not started Level Zero.
void tell_of_sycl_free(const void* pointer);

}  // namespace zemem::dispatch
