// Finds out whether Python was able to free its objects at exit. Normally it frees them all, so a remaining
// block is a leak. But it frees nothing if it is not shut down, and nothing that a running daemon thread can
// reach.
#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "diagnostics/loaded_objects.hpp"
#include "diagnostics/python_layout.hpp"

namespace zemem {

class PythonShutdown {
 public:
  void find_functions(const LoadedObject& interpreter);
  // Call this on a thread that has Python frames, which proves that the interpreter is running.
  void watch(const PythonLayout& layout);

  // Call this at exit. Returns nothing if Python has freed its objects, or was never watched.
  static std::optional<std::string_view> obstacle_to_freeing();

 private:
  int (*at_exit_)(void (*function)()) = nullptr;
  Address (*main_interpreter_)() = nullptr;
  Address (*first_thread_)(Address interpreter) = nullptr;
  std::atomic<bool> is_watching_{false};
};

}  // namespace zemem
