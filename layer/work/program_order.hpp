// The order that the program has asked for among its commands, and between those and the host. It follows the
// program's own events, barriers, lists and waits. The Ledger cannot tell this order, as it also learns that
// work has ended from the layer's questions, and so from timing.
//
// Each command extends one of a few chains of ordered commands, and has a vector clock with a place for each
// chain. In doubt, commands count as ordered. The caller provides the lock.
#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "provider/next.hpp"
#include "support/function_ref.hpp"
#include "work/work_queue.hpp"

namespace zemem {

// With more unordered commands than this at once, some count as ordered.
inline constexpr std::size_t chain_count = 32;

struct OrderPoint {
  std::size_t chain = 0;
  std::uint64_t position = 0;  // counts the commands of all chains
};

// A set of commands, with all that comes before each.
class Clock {
 public:
  bool includes(OrderPoint point) const { return positions_[point.chain] >= point.position; }
  std::uint64_t position_in(std::size_t chain) const { return positions_[chain]; }
  void add(OrderPoint point) { positions_[point.chain] = std::max(positions_[point.chain], point.position); }
  void add(const Clock& other) {
    for (std::size_t chain = 0; chain < chain_count; ++chain) add({chain, other.positions_[chain]});
  }

 private:
  std::array<std::uint64_t, chain_count> positions_{};
};

class ProgramOrder {
 public:
  // Gets each command whose place in the order is known, and all that comes before it.
  using Visit = FunctionRef<void(const std::shared_ptr<const Command>&, OrderPoint, const Clock& before)>;

  // One call that submits. `last` is null for a command queue, and `signal` is the call's event or fence.
  void submit(const WorkQueue& queue, std::span<const RecordingRef> lists,
              const std::shared_ptr<const Command>& last, const void* signal, Visit visit);
  void forget(const WorkQueue& queue) { queues_.erase(&queue); }

  // What a wait for it covers. Nothing for an event that no known command signals.
  Clock clock_of(const WorkQueue& queue) const;
  Clock clock_of(ze_device_handle_t device) const;
  std::optional<Clock> clock_of_event(const void* handle) const;

  void note_host_signal(const void* event);
  // After a reset, or when it is new or destroyed.
  void forget_event(const void* event, bool is_destroyed);
  void distrust(const void* event);

  // The commands that the host has waited for.
  const Clock& host() const { return host_; }
  void note_host_wait(const Clock& awaited);
  // Where the program may have learnt of its work in a way that is not followed.
  void assume_all_ended();
  // Counts the calls of that, also from within.
  std::uint64_t assumptions() const { return assumptions_; }

 private:
  struct Queue {
    ze_device_handle_t device = nullptr;
    Clock all;    // all its commands
    Clock floor;  // what each further one waits for
  };
  // A command that waits for something whose cause is not known: for an event that nothing signals yet, or in
  // a way of its own. Any later command might be that cause, so no order is known while a gate is open.
  struct Gate {
    OrderPoint point;
    const void* event = nullptr;
  };

  void add(Queue& queue, const std::shared_ptr<const Command>& command, bool is_in_order, Visit visit);
  OrderPoint extend_chain(const Clock& own);
  void signal(const void* event, const Clock& clock);

  std::unordered_map<const WorkQueue*, Queue> queues_;
  std::unordered_map<const void*, Clock> events_;
  std::unordered_set<const void*> distrusted_;
  std::vector<Gate> gates_;
  Clock ends_;  // of the chains
  Clock host_;
  std::uint64_t count_ = 0;
  std::uint64_t assumptions_ = 0;
};

// Hears from the WorkModel of the calls that make the order, without the model's lock.
class OrderListener {
 public:
  virtual ze_result_t submit(const WorkQueue& queue, std::span<const RecordingRef> lists,
                             const std::shared_ptr<const Command>& last, const void* signal,
                             DriverCall in_driver) = 0;
  // `covered` gives what the wait is for, or nothing if that is not known.
  virtual ze_result_t wait(FunctionRef<std::optional<Clock>(const ProgramOrder&)> covered,
                           DriverCall in_driver) = 0;
  virtual void change(FunctionRef<void(ProgramOrder&)> apply) = 0;

 protected:
  ~OrderListener() = default;
};

}  // namespace zemem
