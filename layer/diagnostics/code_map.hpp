// Maps each return address to the file that is currently loaded there, and says whether stacks show that
// frame.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <unordered_map>

#include "diagnostics/loaded_objects.hpp"
#include "diagnostics/unwinder.hpp"

namespace zemem {

struct CallSite {
  LocationId location;
  ObjectRole role;
};

class CodeMap {
 public:
  struct Observers {
    // Called once for each loaded object, when a stack first passes through it.
    std::function<bool(const LoadedObject&)> is_interpreter;
    // Called when an object that was on a stack has been unloaded, since other code may now get its
    // addresses.
    std::function<void()> on_unload;
  };

  CodeMap(Locations& locations, Observers observers)
      : locations_(locations), observers_(std::move(observers)) {}

  // Call this before each unwind. It takes a lock only if the program has called dlclose since the last call.
  void notice_unloads();
  // The frames must be those of the calling thread.
  std::vector<CallSite> look_up(std::span<const NativeFrame> frames);

 private:
  void update_objects();
  void identify(LoadedObject& object);
  CallSite describe(Address return_address);

  Locations& locations_;
  Observers observers_;
  std::atomic<std::uint64_t> unloads_noticed_{0};
  alignas(64) Lock lock_{LockRank::unwinder};
  LoadedObjects objects_;
  std::unordered_map<Address, CallSite> call_sites_;
};

}  // namespace zemem
