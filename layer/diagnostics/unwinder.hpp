// Walks the calling thread's stack.
//
// libgcc's unwinder reads the unwind tables anew for every frame, which takes microseconds for a stack. So
// what the tables say about each return address is kept, in a map that all threads read without a lock.
// libunwind has such a cache too, but cannot empty it after dlclose, and checks addresses by writing them to
// a pipe whose descriptors the program may have closed and reused.
#pragma once

#include <array>
#include <atomic>

#include "diagnostics/frame_rule.hpp"
#include "diagnostics/loaded_objects.hpp"
#include "support/read_mostly_map.hpp"

namespace zemem {

inline constexpr std::size_t deepest_stack = 128;

// The frames of a thread, innermost first.
struct Trace {
  std::array<LocationId, deepest_stack> locations;
  std::size_t size = 0;
  bool is_cut = false;  // there were more

  // False once it is full.
  bool add(LocationId location) {
    is_cut = size == deepest_stack;
    if (!is_cut) locations[size++] = location;
    return !is_cut;
  }
};

class Unwinder {
 public:
  explicit Unwinder(Locations& locations) : locations_(locations) {}

  // Leaves out the frames of the layer and the loader. Throws bad_alloc.
  void unwind(Trace& trace);
  // The same frames, from libgcc's unwinder. It serves the stacks that have an unusual frame.
  void unwind_slowly(Trace& trace);

 private:
  struct CallSite {
    FrameRule rule;
    LocationId location;  // none for a frame that is left out
  };

  bool unwind_by_rules(Trace& trace);
  CallSite call_site(Address return_address);
  CallSite learn(Address return_address);
  bool is_loaded(Address address);
  void notice_unloads();
  void update_objects();

  Locations& locations_;
  ReadMostlyMap call_sites_;
  std::atomic<std::uint64_t> unloads_noticed_{0};
  // Also held around libgcc and the dynamic linker, so that fork never copies a lock of theirs taken.
  alignas(64) Lock lock_{LockRank::unwinder};
  LoadedObjects objects_;
};

}  // namespace zemem
