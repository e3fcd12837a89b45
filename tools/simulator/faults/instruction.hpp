// The x86-64 instruction that has faulted, and the ways to get past it.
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
  // Nothing if the signal is not about the address of some data: it was sent, the instruction could not be
  // fetched, or its operand is only misaligned.
  std::optional<Touch> touch(const siginfo_t& signal) const;

  // Goes on after the instruction. An integer that it would have loaded is 0. False for a jump or a call.
  bool skip_instruction();

  // SIGTRAP follows the next instruction. Gives whether the thread had that signal blocked.
  bool start_single_step();
  void end_single_step(bool was_blocked);

 private:
  Address value_of(int index) const { return static_cast<Address>(context_.uc_mcontext.gregs[index]); }

  ucontext_t& context_;
};

}  // namespace zemem::sim
