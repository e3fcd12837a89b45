// Walks the calling thread's stack.
//
// libgcc's unwinder reads the unwind tables anew for every frame, which takes microseconds for a stack. So
// what the tables say about each return address is kept, in a map that all threads read without a lock.
// libunwind has such a cache too, but cannot empty it after dlclose, and checks addresses by writing them to
// a pipe whose descriptors the program may have closed and reused.
#pragma once

#include <atomic>
#include <functional>

#include "diagnostics/frame_rule.hpp"
#include "diagnostics/loaded_objects.hpp"
#include "diagnostics/trace.hpp"
#include "support/read_mostly_map.hpp"

namespace zemem {

struct NativeTrace : Trace {
  Range walked;  // the part of the C stack that was passed
  bool has_interpreter = false;
};

// Python's own frames say more than the interpreter's. Those also change as it specialises a function, and
// would split one call site into several.
enum class InterpreterFrames : std::uint8_t { kept, left_out };

class Unwinder {
 public:
  // It is asked about each object that a stack passes through, when that object is first met.
  using IsInterpreter = std::function<bool(const LoadedObject&)>;

  Unwinder(Locations& locations, IsInterpreter is_interpreter)
      : locations_(locations), is_interpreter_(std::move(is_interpreter)) {}

  // Leaves out the frames of the layer and the loader. Throws bad_alloc.
  void unwind(NativeTrace& trace, InterpreterFrames interpreter_frames);
  // The same frames, from libgcc's unwinder. It serves the stacks that have an unusual frame.
  void unwind_slowly(NativeTrace& trace, InterpreterFrames interpreter_frames);

 private:
  struct CallSite {
    FrameRule rule;
    std::uint32_t location : 29;
    std::uint32_t role : 3;
  };

  static bool add(CallSite site, Address stack_pointer, InterpreterFrames interpreter_frames,
                  NativeTrace& trace);
  bool unwind_by_rules(NativeTrace& trace, InterpreterFrames interpreter_frames);
  CallSite call_site(Address return_address);
  CallSite learn(Address return_address);
  void identify(LoadedObject& object);
  bool is_loaded(Address address);
  void notice_unloads();
  void update_objects();

  Locations& locations_;
  IsInterpreter is_interpreter_;
  ReadMostlyMap call_sites_;
  std::atomic<std::uint64_t> unloads_noticed_{0};
  // Also held around libgcc and the dynamic linker, so that fork never copies a lock of theirs taken.
  alignas(64) Lock lock_{LockRank::unwinder};
  LoadedObjects objects_;
};

}  // namespace zemem
