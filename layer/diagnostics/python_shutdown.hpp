// Whether Python could free its objects at the end. It normally frees all, and a block that is left is then a
// leak. It frees none if it is not shut down, and none that the frames of a running daemon thread can reach.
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
  // On a thread that has Python frames, so that the interpreter is known to be running.
  void watch(const PythonLayout& layout);

  // At exit. Nothing if Python has freed its objects, or was never watched.
  static std::optional<std::string_view> obstacle_to_freeing();

 private:
  int (*at_exit_)(void (*function)()) = nullptr;
  Address (*main_interpreter_)() = nullptr;
  Address (*first_thread_)(Address interpreter) = nullptr;
  std::atomic<bool> is_watching_{false};
};

}  // namespace zemem
