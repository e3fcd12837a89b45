#include "diagnostics/python_shutdown.hpp"

#include "support/memory_peeker.hpp"

namespace zemem {
namespace {

enum class PythonEnd : std::uint8_t { unwatched, not_shut_down, left_threads, clean };

// Py_AtExit passes no argument to its function.
std::atomic<PythonEnd> python_end{PythonEnd::unwatched};
std::atomic<Address> thread_count_at{0};

// Python calls this at the very end of its shutdown. It has dropped the states of its daemon threads by now,
// but its thread count still includes them. Python 3.10 has just freed the structure that holds the count,
// but has allocated nothing since, so the value is intact.
void after_python_has_shut_down() {
  const bool has_threads = thread_count_at != 0 && MemoryPeeker({}).read(thread_count_at) != 0;
  python_end = has_threads ? PythonEnd::left_threads : PythonEnd::clean;
}

template <typename Function>
void find_function(Function*& function, const LoadedObject& object, std::string_view name) {
  function = reinterpret_cast<Function*>(object.find_symbol(name));
}

}  // namespace

void PythonShutdown::find_functions(const LoadedObject& interpreter) {
  find_function(at_exit_, interpreter, "Py_AtExit");
  find_function(main_interpreter_, interpreter, "PyInterpreterState_Main");
  find_function(first_thread_, interpreter, "PyInterpreterState_ThreadHead");
}

void PythonShutdown::watch(const PythonLayout& layout) {
  if (is_watching_.load(std::memory_order_relaxed) || is_watching_.exchange(true)) return;
  if (at_exit_ == nullptr || main_interpreter_ == nullptr || first_thread_ == nullptr) return;
  // The count's offset cannot be verified directly, but that of the nearby list of threads can. A thread may
  // start between the two reads.
  const Address interpreter = main_interpreter_();
  for (int attempt = 0; attempt < 3 && interpreter != 0; ++attempt) {
    if (first_thread_(interpreter) == MemoryPeeker({}).read(interpreter + layout.interpreter.first_thread))
      thread_count_at = interpreter + layout.interpreter.thread_count;
  }
  python_end = PythonEnd::not_shut_down;
  if (at_exit_(after_python_has_shut_down) != 0) python_end = PythonEnd::unwatched;
}

std::optional<std::string_view> PythonShutdown::obstacle_to_freeing() {
  if (python_end == PythonEnd::not_shut_down) return "the process exited without shutting Python down";
  if (python_end == PythonEnd::left_threads)
    return "a daemon thread was still running, and Python does not free what such a thread can reach";
  return std::nullopt;
}

}  // namespace zemem
