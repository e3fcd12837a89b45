// The table of all events and fences. It records, for each one, whether being signalled proves that a
// particular command has ended. Everything here needs the WorkModel's lock.
#pragma once

#include <level_zero/ze_api.h>

#include <memory>
#include <unordered_map>
#include <unordered_set>

namespace zemem {

struct Submission;

struct EventKind {
  enum class Type : std::uint8_t {
    event,
    counter_based,  // needs no reset, and always refers to the latest command that is to signal it
    fence,          // likewise: Intel's driver stores each submission's number in it, reset or not
  };

  Type type = Type::event;
  bool is_host_visible = true;  // if not, the layer must not query it
};

struct TrackedEvent {
  const void* handle = nullptr;
  EventKind kind;
  ze_event_pool_handle_t pool = nullptr;
  bool is_marker = false;  // the layer created it; see markers.hpp
  bool is_trusted = true;  // false once something that the layer does not see can signal or reset it
  bool may_be_set = false;

  // The unfinished command whose end signals this event, if there is exactly one.
  Submission* signaller = nullptr;
  // Incremented by everything that signals or resets the event. The driver's answer to a query is trusted
  // only if the version is the same before and after the query.
  std::uint64_t version = 1;
  unsigned writers = 0;       // unfinished commands that signal or reset it
  unsigned resetters = 0;     // of those, the ones that reset it
  unsigned open_queries = 0;  // the layer's own driver calls that are using the handle right now

  void invalidate() {
    ++version;
    signaller = nullptr;
  }
};

using EventRef = std::shared_ptr<TrackedEvent>;

// An event, with the version that it had at some moment, such as a command's submission.
struct EventSnapshot {
  EventRef event;
  std::uint64_t version = 0;

  bool still_holds() const { return event && event->version == version; }
};

// Nothing can be concluded from an event that is not in the table, such as one that another process shares.
class EventTable {
 public:
  EventRef find(const void* handle) const {
    const auto found = handle == nullptr ? events_.end() : events_.find(handle);
    return found == events_.end() ? nullptr : found->second;
  }

  void add_pool(ze_event_pool_handle_t pool, EventKind kind) { pools_[pool] = {kind}; }
  void add(const void* handle, EventKind kind, bool is_set, ze_event_pool_handle_t pool = nullptr) {
    events_[handle] = std::make_shared<TrackedEvent>(
        TrackedEvent{.handle = handle, .kind = kind, .pool = pool, .may_be_set = is_set});
  }
  void add(ze_event_handle_t event, ze_event_pool_handle_t pool) {
    const auto known = pools_.find(pool);
    if (known == pools_.end()) return;
    known->second.events.insert(event);
    add(event, known->second.kind, false, pool);
  }

  void remove(const TrackedEvent& event) {
    if (const auto pool = pools_.find(event.pool); pool != pools_.end())
      pool->second.events.erase(event.handle);
    events_.erase(event.handle);
  }
  // Returns the pool's events that the program has not destroyed.
  std::unordered_set<const void*> remove_pool(ze_event_pool_handle_t pool) {
    auto entry = pools_.extract(pool);
    return entry ? std::move(entry.mapped().events) : std::unordered_set<const void*>{};
  }

  // The parent's other threads, which may have been querying events, do not exist in a forked child.
  void restart_in_child() {
    for (const auto& [handle, event] : events_) event->open_queries = 0;
  }

 private:
  struct Pool {
    EventKind kind;
    std::unordered_set<const void*> events;
  };

  std::unordered_map<ze_event_pool_handle_t, Pool> pools_;
  std::unordered_map<const void*, EventRef> events_;
};

}  // namespace zemem
