// For work that is not worth failing the program's call over.
#pragma once

#include <new>

namespace zemem {

// False if the host ran out of memory on the way.
template <typename Work>
bool best_effort(Work work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace zemem
