// The layer's model of submitted work. It keeps a record of each command from its submission until the
// command is known to have ended. It learns that from the program's own waits, or else by querying the
// driver.
//
// It answers three separate questions about a block:
//  - May some work still use it? That decides when its memory is reused, and is true while any kernel runs.
//  - Which commands would the driver wait for at a blocking free? The layer waits for exactly those.
//  - Does an unfinished command certainly name it? Only that causes a finding.
//
// work_model.cpp tracks the program's calls, work_captures.cpp tracks its graphs, and work_questions.cpp
// answers the questions.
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
  bool is_resident = false;  // the program has made it resident on some device
  bool is_on_peers = false;  // the program has made it resident on a device other than its own
};

// The commands that a blocking free has to wait for. Later submissions do not add to them.
struct Awaited {
  std::vector<std::pair<QueueRef, Ticket>> commands;
  bool is_guess = false;            // one of them has Reach::unknown
  bool omits_older_kernel = false;  // a kernel with indirect access is left out, as it predates the block
};

// How the driver has shown that a command has not ended.
enum class Proof : std::uint8_t {
  held_up,      // it waits for an event that has been unsignalled ever since its submission
  unsignalled,  // the event that it signals has been unsignalled ever since its submission
  queue_busy,   // its queue is busy, and it is the last command there and starts after all others
};

struct UnfinishedUse {
  std::string_view function;
  StackId appended_at = StackId::none;
  Role role = Role::operand;
  Proof proof = Proof::held_up;
};

class WorkModel {
 public:
  // If `decides_frees` is false, every free goes straight to the driver. The model then serves only to detect
  // bugs, and adds no markers to the program's work.
  explicit WorkModel(bool decides_frees) : decides_frees_(decides_frees) {}

  // Must be called before the program's first call.
  void set_order_listener(OrderListener& listener) { order_ = &listener; }

  // The creation and destruction of queues and immediate lists.
  QueueRef add(const QueueDescription& description);
  ze_result_t destroy(const QueueRef& queue, DriverCall in_driver);
  // Intel's driver lets a program destroy a command queue that has unfinished work, and still protects that
  // work's memory. Only the queue can tell when the work ends, so the layer keeps it until then. Returns true
  // if it has kept this queue.
  bool abandon_if_busy(const QueueRef& queue);
  // Destroys the abandoned queues, and the markers of destroyed lists, whose work has ended. If `context` is
  // not null, it also destroys all that belong to that context.
  void destroy_abandoned(ze_context_handle_t context);
  void forget_context(ze_context_handle_t context);
  // Frees the driver memory that the markers of idle lists take. Returns true if there were any.
  bool destroy_idle_markers();
  void restart_in_child();

  // The creation, destruction and use of events and fences. Call the three `add` functions after the driver's
  // call, and the others before it.
  void add_event_pool(ze_event_pool_handle_t pool, EventKind kind);
  void add_event(ze_event_handle_t event, ze_event_pool_handle_t pool);
  void add_event(const void* handle, EventKind kind, bool is_set);
  void remove_event_pool(ze_event_pool_handle_t pool);
  void remove_event(const void* handle);
  void note_host_reset(const void* handle);
  void note_host_signal(ze_event_handle_t event);
  // A command that signals the event is being recorded into a regular list.
  void note_recorded_signal(ze_event_handle_t event);
  // From now on the event may be signalled or reset without the layer seeing it. A handle that is not an
  // event's is ignored.
  void distrust(const void* handle);

  // The program's submissions. `lists` are the regular lists that the call runs. `execute` passes on the
  // program's fence, or else one of the layer's.
  using Lists = std::span<const RecordingRef>;
  ze_result_t append(WorkQueue& list, Command command, Lists lists, DriverCall in_driver);
  ze_result_t execute(WorkQueue& queue, Lists lists, ze_fence_handle_t fence,
                      FunctionRef<ze_result_t(ze_fence_handle_t)> in_driver);
  // For a call in which the driver appends to lists that the layer does not know of.
  ze_result_t let_driver_append(DriverCall in_driver);
  // Records work that such a call has appended, when the layer cannot tell to which list.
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
  // Queries the driver about the marked work, and never waits. Returns true if all of it has ended.
  bool poll(WorkMark mark) { return wait(mark, Timeout::zero()) == ZE_RESULT_SUCCESS; }
  void poll_all();
  ze_result_t wait(WorkMark mark, Timeout timeout);

  // The commands that the driver would wait for at a blocking free of the block, if there were no layer.
  Awaited awaited_by_free(const BlockFacts& block);
  // `timeout` is zero or no_timeout. No lock is held meanwhile.
  ze_result_t wait(const Awaited& awaited, Timeout timeout);

  // Finds a command that names the block in the role `least` or a more certain one, and that the driver
  // confirms to be unfinished. If `on` is not null, only commands on that root device count.
  std::optional<UnfinishedUse> find_unfinished_use(const BlockFacts& block, Role least, const Device* on);

  // Makes the call only if no work uses any memory, and blocks new submissions meanwhile. Otherwise it
  // returns NOT_READY.
  ze_result_t call_if_idle(DriverCall in_driver);

 private:
  using Guard = std::unique_lock<Lock>;

  struct Last {
    std::shared_ptr<const Command> command;
    const void* signal = nullptr;  // the program's event or fence, if it gave one
    EventRef marker;               // otherwise a marker from take_marker()
  };

  // These are called without the lock. For a list, the caller of the first six must hold its `call_mutex`.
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

  // These are called with the lock held, and may release it for a while.
  ze_result_t ask_event(Guard& guard, const EventRef& event, Timeout timeout);
  bool catch_up(Guard& guard, WorkQueue& queue);
  bool review(Guard& guard, WorkQueue& queue);
  static void stop_relying_on(Guard& guard, TrackedEvent& event);
  void settle(Guard& guard, const EventRef& event);
  // This is called with the lock held, and never releases it.
  void accept(const Ledger::Batch& batch);

  const bool decides_frees_;
  OrderListener* order_ = nullptr;
  const std::shared_ptr<const Command> barrier_ =
      std::make_shared<Command>("", Signals{.is_barrier = true, .holds_up_later = true}, MemoryUse{});

  Lock lock_{LockRank::work};
  Ledger ledger_;
  EventTable events_;
  std::unordered_map<ze_context_handle_t, std::unordered_set<QueueRef>> queues_;
  // A placeholder command for the end of each submission to a queue, and for any commands of regular lists
  // that the layer has missed.
  std::shared_ptr<const Command> end_of_run_ = std::make_shared<Command>();
  std::vector<QueueRef> abandoned_;
  Graphs graphs_;

  std::atomic<bool> has_captures_{false};
  std::atomic<unsigned> pauses_{0};  // calls of call_if_idle() that are in the driver
  // let_driver_append() holds this shared. The layer touches another thread's list only while it holds this
  // exclusively.
  std::shared_mutex driver_appends_;
};

}  // namespace zemem
