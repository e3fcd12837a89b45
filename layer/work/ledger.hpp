// Holds all commands that are not known to have ended. When one ends, it works out which others must have
// ended too. It never calls the driver. Everything but progress() and now() needs the WorkModel's lock.
#pragma once

#include <map>

#include "support/function_ref.hpp"
#include "work/work_queue.hpp"

namespace zemem {

class Ledger {
 public:
  // The commands that one driver call submits. They have consecutive tickets.
  struct Batch {
    WorkQueue* queue = nullptr;
    Ticket first = 0;
    Ticket last = 0;
  };
  // The start of a wait, which covers the batches that the driver has accepted by then. A ticket alone is not
  // enough: two threads may be submitting to one queue, and the driver can take them in either order.
  struct Moment {
    Ticket ticket = 0;
    std::uint64_t acceptances = 0;
  };

  const Progress& progress() const { return progress_; }
  Moment now() const {
    const std::uint64_t acceptances = acceptances_.load();
    return {progress_.latest_.load(), acceptances};
  }

  // A batch is recorded before the driver is called, since its work may start before that call returns. If
  // one of these functions throws, the caller must withdraw the batch.
  Batch begin(WorkQueue& queue) const { return {&queue, progress_.latest() + 1, progress_.latest()}; }
  void add_run(Batch& batch, const RecordingRef& list, const EventTable& events);
  // The last command of a batch. It ends after all the others. `signal` is its event or its fence.
  void add_last(Batch& batch, std::shared_ptr<const Command> command, EventRef signal,
                const EventTable& events);
  void accept(const Batch& batch);
  void withdraw(const Batch& batch);
  void drop_all(WorkQueue& queue) { withdraw({&queue, 0, progress_.latest()}); }

  // Both also end every command that the ended ones had waited for.
  void end(Submission& submission);
  void end_accepted(WorkQueue& queue, Moment moment);

  // The first event or fence whose signal will show that this command has ended. Null if there is none.
  static EventRef signal_after(Submission& submission, bool must_last);
  // The oldest unfinished command that the mark covers, or null.
  Submission* oldest_of(WorkMark mark) const;
  // Both visit the newest command first, and stop when `visit` returns false.
  void for_each_naming(Address base, Ticket after, FunctionRef<bool(Submission&, Role)> visit) const;
  void for_each_indirect(FunctionRef<bool(Submission&)> visit) const;

 private:
  struct Naming {
    Submission* submission;
    Role role;
  };

  Submission& add(Batch& batch, std::shared_ptr<const Command> command, Predecessors after, bool is_exact);
  static void add_events(Submission& submission, EventRef signal, const EventTable& events);
  void remove(Submission& submission);
  void publish();

  Progress progress_;
  std::atomic<std::uint64_t> acceptances_{0};
  // The commands that use memory, those of them that can reach any block, and those with indirect access.
  IntrusiveList<Submission, &Submission::in_users> users_;
  IntrusiveList<Submission, &Submission::in_kernels> kernels_;
  IntrusiveList<Submission, &Submission::in_indirect> indirect_;
  std::map<std::pair<Address, Ticket>, Naming> namings_;
};

}  // namespace zemem
