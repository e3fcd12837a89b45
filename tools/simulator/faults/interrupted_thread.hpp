// The x86-64 thread that has faulted: what it touched, whose code it runs, and how to run one more
// instruction.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "support/simulator_guards.hpp"

namespace zemem::sim {

class InterruptedThread {
 public:
  explicit InterruptedThread(void* context) : context_(*static_cast<ucontext_t*>(context)) {}

  Address instruction() const { return value_of(REG_RIP); }
  Address stack_pointer() const { return value_of(REG_RSP); }

  struct Touch {
    std::optional<Address> address;
    guards::Access access;
  };
  // Returns nothing if the signal was sent by a process, or the instruction could not be fetched. For a
  // non-canonical or misaligned address, the processor reports neither the address nor the kind of access.
  std::optional<Touch> touch(const siginfo_t& signal) const;

  // Whether the thread may be running a kernel. Call this only while some kernel is running.
  bool may_run_kernel() const;

  // Makes SIGTRAP follow the next instruction. Returns whether the thread had that signal blocked.
  bool start_single_step();
  void end_single_step(bool was_blocked);

 private:
  Address value_of(int index) const { return static_cast<Address>(context_.uc_mcontext.gregs[index]); }

  ucontext_t& context_;
};

}  // namespace zemem::sim
