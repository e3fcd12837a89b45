// Blocks that come from other calls than zeMemAlloc*: physical memory, images and opened IPC handles. Each is
// a whole segment that is found by its handle, and is never pooled or cached.
#pragma once

#include <map>

#include "heap/environment.hpp"
#include "heap/tracker.hpp"

namespace zemem {

class HandleBlocks {
 public:
  // An opened IPC handle is identified by its pointer, which a driver may give out several times.
  using Key = std::pair<Kind, const void*>;

  // The driver's calls for one such block.
  struct Calls {
    // May correct the segment's range, and whether that is an estimate.
    FunctionRef<ze_result_t(Segment&)> create;
    // These two are called only after `create` has succeeded.
    FunctionRef<const void*()> handle;
    DriverCall destroy;
  };

  HandleBlocks(Provider& provider, Tracker& tracker, const HeapEnvironment& environment)
      : provider_(provider), tracker_(tracker), environment_(environment) {}

  Allocation allocate(const Segment& wanted, const Calls& calls);
  // A handle that is not known here is passed on to the driver.
  ze_result_t deallocate(Key key, DriverCall destroy);
  std::optional<Segment> find(Key key);

  // Those of one context, or of all for null. `visit` runs under the lock.
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);
  void change_context_state(ze_context_handle_t context, ContextState from, ContextState to);
  void restart_in_child();

 private:
  using Records = std::multimap<Key, LargeBlock>;

  Records::node_type take_record(ze_context_handle_t context);
  void keep(Records& home, Records::node_type record);
  void count(const Block& block, std::int64_t bytes);

  Provider& provider_;
  Tracker& tracker_;
  const HeapEnvironment& environment_;
  Lock lock_{LockRank::tracker};
  Records live_;
  BlocksByContext by_context_;  // the same records
  Records spare_records_;       // a record is never destroyed, as a copy of its Block may still point to it
};

}  // namespace zemem
