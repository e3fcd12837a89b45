// The Python frames of the calling thread, read from CPython's own structures. This takes no GIL, runs no
// Python code and does not link to Python. A thread's frames cannot change while it is inside a native call.
#pragma once

#include <atomic>
#include <deque>

#include "diagnostics/loaded_objects.hpp"
#include "diagnostics/log.hpp"
#include "diagnostics/python_layout.hpp"
#include "diagnostics/python_shutdown.hpp"
#include "diagnostics/trace.hpp"
#include "support/read_mostly_map.hpp"

namespace zemem {

class PythonCode;

class PythonStacks {
 public:
  PythonStacks(Locations& locations, Log& log) : locations_(locations), log_(log) {}

  // If this object contains an interpreter, makes it the one to read, and returns true. Not thread-safe.
  bool adopt(const LoadedObject& object);
  // Call this only while the interpreter has a frame on this thread's stack, so that it cannot be unloaded.
  // Adds nothing for an unknown version of Python. Throws bad_alloc.
  void read(Trace& trace);

 private:
  struct Interpreter {
    std::string version;
    const PythonLayout* layout = nullptr;
    void* (*state_of_this_thread)() = nullptr;
    Address finalizing_thread_at = 0;
    std::atomic<Address> code_type{0};  // set once a code object has been seen to fit the layout
    std::atomic<bool> is_unknown{false};
    PythonShutdown shutdown;
  };

  void give_up_on(Interpreter& interpreter);
  LocationId locate(const PythonCode& code, std::uint32_t instruction);

  Locations& locations_;
  Log& log_;
  std::deque<Interpreter> interpreters_;
  std::atomic<Interpreter*> interpreter_{nullptr};
  ReadMostlyMap by_fingerprint_;
  alignas(64) Lock lock_{LockRank::stacks};
};

}  // namespace zemem
