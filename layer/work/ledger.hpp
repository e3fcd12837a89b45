// All commands that are not known to have ended, and what follows when one of them has. It never calls the
// driver. All but progress() and now() need the WorkModel's lock.
#pragma once

#include <map>

#include "support/function_ref.hpp"
#include "work/work_queue.hpp"

namespace zemem {

class Ledger {
 public:
  // The commands of one call of the driver's, which have consecutive tickets.
  struct Batch {
    WorkQueue* queue = nullptr;
    Ticket first = 0;
    Ticket last = 0;
  };
  // A wait that begins at this moment covers the batches that the driver has accepted by then. Two threads
  // may be submitting to one queue, and the driver takes them in either order, so tickets alone cannot tell.
  struct Moment {
    Ticket ticket = 0;
    std::uint64_t acceptances = 0;
  };

  const Progress& progress() const { return progress_; }
  Moment now() const {
    const std::uint64_t acceptances = acceptances_.load();
    return {progress_.latest_.load(), acceptances};
  }

  // A batch is entered before the driver's call, since its work may start before that call returns. If one of
  // these throws, the batch is to be withdrawn.
  Batch begin(WorkQueue& queue) const { return {&queue, progress_.latest() + 1, progress_.latest()}; }
  void add_run(Batch& batch, const RecordingRef& list, const EventTable& events);
  // The last command of a batch. It ends after all the others. `signal` is its event or its fence.
  void add_last(Batch& batch, std::shared_ptr<const Command> command, EventRef signal,
                const EventTable& events);
  void accept(const Batch& batch);
  void withdraw(const Batch& batch);
  void drop_all(WorkQueue& queue) { withdraw({&queue, 0, progress_.latest()}); }

  // These also end all that the ended commands have waited for.
  void end(Submission& submission);
  void end_accepted(WorkQueue& queue, Moment moment);

  // The first event or fence whose signal will show that this command has ended. Null if there is none.
  static EventRef signal_after(Submission& submission, bool must_last);
  // The oldest command that keeps the mark from having ended, or null.
  Submission* oldest_of(WorkMark mark) const;
  // These visit the newest first, for as long as `visit` gives true.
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
