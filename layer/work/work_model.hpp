// The one model of submitted work. It has a record of each command from its submission until it is known to
// have ended, and learns of that from the program's own waits, or else by asking the driver.
//
// It answers three questions about a block, and keeps them apart:
//  - May some work still use it? That decides when its memory is reused, and is true under any kernel.
//  - Which commands would the bare driver wait for at a blocking free? The layer waits for those alone.
//  - Does an unfinished command certainly name it? Only that is a finding.
//
// work_model.cpp follows the program's calls, work_captures.cpp its graphs, and work_questions.cpp has the
// answers.
#pragma once

#include <chrono>
#include <optional>
#include <shared_mutex>

#include "provider/next.hpp"
#include "provider/request.hpp"
#include "work/graphs.hpp"
#include "work/ledger.hpp"
#include "work/program_order.hpp"

namespace zemem {

using Timeout = std::chrono::duration<std::uint64_t, std::nano>;
inline constexpr Timeout no_timeout = Timeout::max();

// What the model needs to know about a block.
struct BlockFacts {
  Address base = 0;
  Owner owner;
  Ticket born = 0;           // the latest ticket at its allocation, or any earlier one
  bool is_resident = false;  // by the program's own call, on any device
  bool is_on_peers = false;  // the same, on a device other than its own
};

// A fixed set of commands.
struct Awaited {
  std::vector<std::pair<QueueRef, Ticket>> commands;
  bool is_guess = false;            // it has a command of unknown reach
  bool omits_older_kernel = false;  // one with indirect access, from before the block was allocated
};

// How the driver has shown that a command has not ended.
enum class Proof : std::uint8_t {
  held_up,      // it waits for an event that has been unsignalled ever since its submission
  unsignalled,  // the same holds for the event that it signals
  queue_busy,   // its queue is busy, while it is the last there and starts only after all earlier ones
};

struct UnfinishedUse {
  std::string_view function;
  StackId appended_at = StackId::none;
  Role role = Role::operand;
  Proof proof = Proof::held_up;
};

class WorkModel {
 public:
  // Unless `decides_frees`, every free goes straight to the driver. The model then only serves findings, and
  // adds nothing to the program's work.
  explicit WorkModel(bool decides_frees) : decides_frees_(decides_frees) {}

  // Before the first call of the program's.
  void set_order_listener(OrderListener& listener) { order_ = &listener; }

  // The lives of queues and immediate lists.
  QueueRef add(const QueueDescription& description);
  ze_result_t destroy(const QueueRef& queue, DriverCall in_driver);
  // Intel's driver lets a program destroy a command queue under its work, and still protects that work's
  // memory. Such a queue is kept until the work has ended, as only it can tell when. True if this one is.
  bool abandon_if_busy(const QueueRef& queue);
  // Those, and the markers of lists that were destroyed under their work: the ones whose work has ended, and
  // all of a context if that is not null.
  void destroy_abandoned(ze_context_handle_t context);
  void forget_context(ze_context_handle_t context);
  // The markers of idle lists take memory of the driver's. True if there were any.
  bool destroy_idle_markers();
  void restart_in_child();

  // The lives of events and fences. Each but the first three comes before the driver's call.
  void add_event_pool(ze_event_pool_handle_t pool, EventKind kind);
  void add_event(ze_event_handle_t event, ze_event_pool_handle_t pool);
  void add_event(const void* handle, EventKind kind, bool is_set);
  void remove_event_pool(ze_event_pool_handle_t pool);
  void remove_event(const void* handle);
  void note_host_reset(const void* handle);
  void note_host_signal(ze_event_handle_t event);
  // A regular list is to signal it.
  void note_recorded_signal(ze_event_handle_t event);
  // From now on it may be signalled or reset unseen. The handle need not be an event's.
  void distrust(const void* handle);

  // The program's submissions. `lists` are the regular lists that the call runs. `execute` passes on the
  // program's fence, or else one of the layer's.
  using Lists = std::span<const RecordingRef>;
  ze_result_t append(WorkQueue& list, Command command, Lists lists, DriverCall in_driver);
  ze_result_t execute(WorkQueue& queue, Lists lists, ze_fence_handle_t fence,
                      FunctionRef<ze_result_t(ze_fence_handle_t)> in_driver);
  // For a call in which the driver appends to lists that the layer does not know of.
  ze_result_t let_driver_append(DriverCall in_driver);
  // Afterwards: this work has gone to some list, and the layer cannot tell to which.
  void add_to_every_list(const MemoryUse& memory);

  // Graphs. `list` is null if the layer does not know the handle.
  ze_result_t begin_capture(ze_command_list_handle_t handle, WorkQueue* list, newer::Graph graph,
                            DriverCall in_driver);
  ze_result_t end_capture(ze_command_list_handle_t list, const newer::Graph* graph, DriverCall in_driver);
  ze_result_t instantiate(newer::Graph graph, const newer::ExecutableGraph* executable, DriverCall in_driver);
  void remove_graph(Graphs::Handle graph);
  void forget_graphs();
  MemoryUse use_of_graph(Graphs::Handle graph);

  // The program's waits and queries.
  ze_result_t synchronize(WorkQueue& queue, DriverCall in_driver);
  ze_result_t synchronize(ze_device_handle_t device, DriverCall in_driver);
  ze_result_t await_event(const void* handle, DriverCall in_driver);

  // Takes no lock.
  const Progress& progress() const { return ledger_.progress(); }

  // The work that may still use a block.
  WorkMark mark(const BlockFacts& block);
  // Asks the driver about what is not known to have ended, and never waits. True if all of it has.
  bool poll(WorkMark mark) { return wait(mark, Timeout::zero()) == ZE_RESULT_SUCCESS; }
  void poll_all();
  ze_result_t wait(WorkMark mark, Timeout timeout);

  // The commands that the bare driver would wait for at a blocking free of a block.
  Awaited awaited_by_free(const BlockFacts& block);
  // `timeout` is zero or no_timeout. No lock is held meanwhile.
  ze_result_t wait(const Awaited& awaited, Timeout timeout);

  // A command that names the block in this role or a more certain one, and that the driver shows to be
  // unfinished. With `on`, only commands on that root device count.
  std::optional<UnfinishedUse> find_unfinished_use(const BlockFacts& block, Role least, const Device* on);

  // Makes the call only if no work uses any memory, and lets none be submitted meanwhile. Else NOT_READY.
  ze_result_t call_if_idle(DriverCall in_driver);

 private:
  using Guard = std::unique_lock<Lock>;

  struct Last {
    std::shared_ptr<const Command> command;
    const void* signal = nullptr;  // the program's event or fence,
    EventRef marker;               // or else this, which was taken
  };

  // These are called without the lock. For a list, the first six need its turn.
  ze_result_t submit(WorkQueue& queue, Lists lists, const Last& last, DriverCall in_driver);
  ze_result_t append_during_capture(WorkQueue& list, Lists lists, const Last& last, DriverCall in_driver);
  void prepare(WorkQueue& list, const Command& next, bool must_close_off);
  ze_result_t place_marker(WorkQueue& list);
  EventRef take_marker(WorkQueue& queue);
  bool destroy_markers(WorkQueue& queue);
  ze_result_t submit_programs(WorkQueue& queue, Lists lists, const Last& last, DriverCall in_driver);
  ze_result_t programs_wait(FunctionRef<std::optional<Clock>(const ProgramOrder&)> covered,
                            DriverCall in_driver) {
    return order_ != nullptr ? order_->wait(covered, in_driver) : in_driver();
  }
  void change_order(FunctionRef<void(ProgramOrder&)> apply) {
    if (order_ != nullptr) order_->change(apply);
  }
  void forget(const QueueRef& queue);
  bool uses_memory(const WorkQueue& queue);
  void note_captured(const WorkQueue& list, const Command& command, Lists lists);
  ze_result_t learn_from(WorkQueue& queue, DriverCall wait);
  ze_result_t ask_queue(WorkQueue& queue);
  ze_result_t wait_for(WorkQueue& queue, Ticket ticket, Timeout timeout);
  std::optional<Proof> prove_unfinished(WorkQueue& queue, Ticket ticket);
  bool is_last_and_busy(WorkQueue& queue, Ticket ticket);

  // These are called with the lock, and may let it go for a while.
  ze_result_t ask_event(Guard& guard, const EventRef& event, Timeout timeout);
  bool catch_up(Guard& guard, WorkQueue& queue);
  bool review(Guard& guard, WorkQueue& queue);
  static void keep_off(Guard& guard, TrackedEvent& event);
  void settle(Guard& guard, const EventRef& event);
  // This keeps it.
  void accept(const Ledger::Batch& batch);

  const bool decides_frees_;
  OrderListener* order_ = nullptr;
  const std::shared_ptr<const Command> barrier_ =
      std::make_shared<Command>("", Signals{.is_barrier = true, .holds_up_later = true}, MemoryUse{});

  Lock lock_{LockRank::work};
  Ledger ledger_;
  EventTable events_;
  std::unordered_map<ze_context_handle_t, std::unordered_set<QueueRef>> queues_;
  // Stands for the end of each submission to a queue, and for what regular lists may hold unseen.
  std::shared_ptr<const Command> end_of_run_ = std::make_shared<Command>();
  std::vector<QueueRef> abandoned_;
  Graphs graphs_;

  std::atomic<bool> has_captures_{false};
  std::atomic<unsigned> pauses_{0};  // calls of call_if_idle() that are in the driver
  // Held shared by let_driver_append(). The layer touches another thread's list only if it gets this alone.
  std::shared_mutex driver_appends_;
};

}  // namespace zemem
