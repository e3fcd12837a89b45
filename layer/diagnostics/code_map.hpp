// What each return address means at present: which file's code it is, and whether stacks show it.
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
    // Asked about each object that a stack passes through, when that object is first met.
    std::function<bool(const LoadedObject&)> is_interpreter;
    // Told when an object that was on a stack has gone, so that its addresses may come to mean other code.
    std::function<void()> on_unload;
  };

  CodeMap(Locations& locations, Observers observers)
      : locations_(locations), observers_(std::move(observers)) {}

  // Before each unwind. It takes no lock, unless the program has called dlclose since the last.
  void notice_unloads();
  // For frames of the calling thread.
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
