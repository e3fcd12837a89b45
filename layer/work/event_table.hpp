// The one table of events and fences. For each it knows whether its state says anything about a command.
// All of it needs the WorkModel's lock.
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
    counter_based,  // needs no reset: it stands for the latest command that was given it to signal
    fence,          // the same: Intel's driver gives it each submission's number, with or without a reset
  };

  Type type = Type::event;
  bool is_host_visible = true;  // otherwise the layer may not ask about it
};

struct TrackedEvent {
  const void* handle = nullptr;
  EventKind kind;
  ze_event_pool_handle_t pool = nullptr;
  bool is_marker = false;  // the layer's own
  bool is_trusted = true;  // false once something that the layer does not see can signal or reset it
  bool may_be_set = false;

  // The unfinished command that has ended exactly when this is signalled, if there is one.
  Submission* signaller = nullptr;
  // Grows whenever anything is done that signals or resets it, so an answer of the driver's counts only if
  // this is the same before and after.
  std::uint64_t version = 1;
  unsigned writers = 0;    // unfinished commands that signal or reset it
  unsigned resetters = 0;  // of those, the ones that reset it
  unsigned askers = 0;     // the layer's calls of the driver that are using the handle

  void invalidate() {
    ++version;
    signaller = nullptr;
  }
};

using EventRef = std::shared_ptr<TrackedEvent>;

// An event as a command found it when it was submitted.
struct Witness {
  EventRef event;
  std::uint64_t version = 0;

  bool still_holds() const { return event && event->version == version; }
};

// An event that is not in the table says nothing, as with one that another process shares.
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
  // Gives the events that the program has left in it.
  std::unordered_set<const void*> remove_pool(ze_event_pool_handle_t pool) {
    auto entry = pools_.extract(pool);
    return entry ? std::move(entry.mapped().events) : std::unordered_set<const void*>{};
  }

  // The parent's other threads do not exist here.
  void restart_in_child() {
    for (const auto& [handle, event] : events_) event->askers = 0;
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
