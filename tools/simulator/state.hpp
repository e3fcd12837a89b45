// All that one copy of the simulator knows, under one lock.
#pragma once

#include <level_zero/ze_ddi.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "simulator/memory/heap.hpp"
#include "simulator/work/scheduler.hpp"

namespace zemem::sim {

struct Device {
  std::uint32_t index = 0;
  Device* root = nullptr;  // itself, unless it is a sub-device
  std::vector<Device*> children;
  std::shared_ptr<Stream> stream;  // used with ZEMEM_SIM_ONE_ENGINE

  std::uint64_t bit() const { return std::uint64_t{1} << index; }
};

struct Context {
  std::uint64_t roots = 0;  // the bits of its root devices; none once it is destroyed
};

// A range of virtual memory.
struct Reservation {
  Range range;
  std::map<Address, ze_memory_access_attribute_t> access_from;  // each holds up to the next
};

struct State {
  State();

  // Counts a memory call, and says whether ZEMEM_SIM_FAIL_CALL names it.
  bool call_fails();
  // Lets go of the lock while it waits. SUCCESS or NOT_READY.
  ze_result_t wait(std::uint64_t nanoseconds, const std::function<bool()>& done);
  ze_result_t wait(std::uint64_t nanoseconds, const Backlog& work);
  Bytes memory_of(const Device& device) const;

  std::mutex lock;
  std::condition_variable changed;
  Config config;
  bool configured;
  Counters counters{};
  Heap heap;
  Scheduler scheduler;
  std::deque<Device> devices;
  std::deque<Context> contexts;
  std::vector<Context*> destroyed_contexts;
  Context default_context{UINT64_MAX};
  std::vector<Reservation> reservations;
  std::uint32_t api_version = ZE_API_VERSION_1_4;
};

// Never destroyed: programs call a driver while they exit.
State& state();

// Lets go of the simulator's lock for its lifetime, around something slow.
class Unlocked {
 public:
  explicit Unlocked(bool lets_go = true) : lets_go_(lets_go) {
    if (lets_go_) state().lock.unlock();
  }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() {
    if (lets_go_) state().lock.lock();
  }

 private:
  bool lets_go_;
};

template <typename Object, typename Handle>
Object& object(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

template <typename Handle, typename Object>
ze_result_t hand_out(Handle* handle, Object* made) {
  *handle = reinterpret_cast<Handle>(made);
  return ZE_RESULT_SUCCESS;
}

template <typename Object, typename Handle>
ze_result_t destroy(Handle handle) {
  delete &object<Object>(handle);
  return ZE_RESULT_SUCCESS;
}

template <typename... Arguments>
ze_result_t succeed(Arguments... /*ignored*/) {
  return ZE_RESULT_SUCCESS;
}

// Level Zero's way to return a list: a count of 0 or no array asks for the length.
template <typename Item, typename Write>
ze_result_t enumerate(std::size_t length, std::uint32_t* count, Item* items, Write write) {
  const bool asks_length = *count == 0 || items == nullptr;
  if (asks_length || *count > length) *count = static_cast<std::uint32_t>(length);
  for (std::uint32_t index = 0; !asks_length && index < *count; ++index) write(items[index], index);
  return ZE_RESULT_SUCCESS;
}

// Level Zero's way to return text: the size counts the final NUL, and no buffer asks for the size.
ze_result_t hand_out_text(const std::string& whole, std::size_t* size, char* text);

template <typename Desc>
Desc* find_in_chain(const void* chain, std::uint32_t stype) {
  for (const auto* node = static_cast<const newer::Node*>(chain); node != nullptr;
       node = static_cast<const newer::Node*>(node->next)) {
    if (node->stype == stype) return reinterpret_cast<Desc*>(const_cast<newer::Node*>(node));
  }
  return nullptr;
}

template <auto function>
struct Locked;

template <typename... Arguments, ze_result_t (*function)(Arguments...)>
struct Locked<function> {
  static ze_result_t call(Arguments... arguments) noexcept {
    try {
      const std::lock_guard hold(state().lock);
      return function(arguments...);
    } catch (const std::bad_alloc&) {
      return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    } catch (...) {
      return ZE_RESULT_ERROR_UNKNOWN;
    }
  }
};

// A function as the loader may call it: from any thread, and with no exception.
template <auto function>
inline constexpr auto entry = &Locked<function>::call;

template <typename Object, typename Value>
const Value& member_of(const void* handle, Value Object::*member) {
  return static_cast<const Object*>(handle)->*member;
}

// An entry point that gives a member, set at creation, of the object behind a handle.
template <auto member, typename Handle, typename Value>
ze_result_t getter(Handle handle, Value* value) {
  *value = member_of(handle, member);
  return ZE_RESULT_SUCCESS;
}

// A dispatch table, which is only as long as the loader's version says.
struct Table {
  std::uint32_t version;
  void* slots;

  template <typename Entries>
  Entries& as() const {
    return *static_cast<Entries*>(slots);
  }
  template <typename Function>
  void put(Entry<Function> place, std::type_identity_t<Function> function) const {
    if (place.is_in(version)) static_cast<Function*>(slots)[place.position] = function;
  }
};

}  // namespace zemem::sim
