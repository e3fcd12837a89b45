#include "simulator/faults/interrupted_thread.hpp"

#include <dlfcn.h>

#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

constexpr greg_t trap_flag = 1 << 8;
// Bits of the page fault's error code.
constexpr Address was_write = 1 << 1;
constexpr Address was_fetch = 1 << 4;
constexpr Address page_fault = 14;

}  // namespace

std::optional<InterruptedThread::Touch> InterruptedThread::touch(const siginfo_t& signal) const {
  if (signal.si_code <= 0) return std::nullopt;
  if (signal.si_code == SI_KERNEL) return Touch{std::nullopt, guards::Access::read};
  if (value_of(REG_TRAPNO) != page_fault || (value_of(REG_ERR) & was_fetch) != 0) return std::nullopt;
  return Touch{address_of(signal.si_addr),
               (value_of(REG_ERR) & was_write) != 0 ? guards::Access::write : guards::Access::read};
}

// The simulator's workers and the engine's threads are recognised by their signal mask. Intel's engine also
// uses TBB's threads, which the program may have started. On those, a kernel is recognised as code that
// belongs to no file.
bool InterruptedThread::may_run_kernel() const {
  Dl_info file{};
  return ProgramSignalsBlocked::has_made(context_.uc_sigmask) ||
         dladdr(pointer_to(instruction()), &file) == 0;
}

bool InterruptedThread::start_single_step() {
  const bool was_blocked = sigismember(&context_.uc_sigmask, SIGTRAP) == 1;
  sigdelset(&context_.uc_sigmask, SIGTRAP);
  context_.uc_mcontext.gregs[REG_EFL] |= trap_flag;
  return was_blocked;
}

void InterruptedThread::end_single_step(bool was_blocked) {
  if (was_blocked) sigaddset(&context_.uc_sigmask, SIGTRAP);
  context_.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

}  // namespace zemem::sim
