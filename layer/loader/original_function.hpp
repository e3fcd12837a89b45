// Finds the function that a call would have reached without the preload. That depends on the caller: Python
// opens its modules privately, and two of them may bring two versions of a library.
#pragma once

#include "slot.hpp"

namespace zemem::dispatch {

inline constexpr std::size_t most_helpers = 3;

// A library's function that the preload defines too, and the functions that it needs from the same library.
struct Interposed {
  const char* name;
  std::array<const char*, most_helpers> helpers;
};

struct OriginalFunction {
  void* function;
  std::array<void*, most_helpers> helpers;  // each is null if the library lacks it

  template <typename Function>
  Function* as() const {
    return reinterpret_cast<Function*>(function);
  }
  template <typename Function>
  Function* helper(std::size_t index) const {
    return reinterpret_cast<Function*>(helpers[index]);
  }
};

// Takes a lock only on this thread's first call for this caller. Aborts if no library has the function.
OriginalFunction find_original(const Interposed& interposed, const void* caller);

}  // namespace zemem::dispatch
