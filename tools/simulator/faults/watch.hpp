// Turns the faults of the host, and of kernels that do not check themselves, into reports to the layer.
//
// An access to a guard or to freed memory is let through. For the host its page is opened for that one
// instruction, so that the next bug on the same page faults too. For a kernel it stays open until the kernel
// ends. A kernel's access to memory that cannot be opened, such as through a null pointer, ends the process.
//
// A kernel's faults are reported when it ends. Its threads start in the middle of the range, so the first
// fault may be far from the block that the kernel has run out of, and only all of them show which that is.
#pragma once

#include <memory>

#include "simulator/work/command.hpp"
#include "support/simulator_guards.hpp"

namespace zemem::sim {

// Unless it says otherwise, each of these is called under the simulator's lock, and does nothing before
// start_watching().
void start_watching(guards::Observer& observer, guards::KernelChecks checks);
// These three need no lock. The observer is null before start_watching().
bool is_watching();
guards::Observer* observer();
guards::KernelChecks kernel_checks();
// After an allocation was made or sealed: no page stays open for an earlier fault.
void rearm_guards();

// From now on a thread that writes to frozen pages waits until they thaw. This needs no start_watching().
void catch_writes_to_frozen_pages();

// Before the host watch hides pages.
void catch_faults_in_hidden_pages();
// This thread has submitted a command whose writes are watched, and so is none of the engine's.
void note_host_thread();

// For the built-in kernels, which check before they touch. `range` was reached from `pointer`. False if the
// access must be skipped.
bool check_builtin_access(const Launch& launch, Address pointer, Range range, guards::Access access,
                          Execution execution);
// For a copy or fill, whose block may have been freed since the layer looked at the command.
void check_command_access(Address address, guards::Access access, Execution execution);

struct RunningKernel;

// Whether a kernel checks its own accesses.
enum class Checking : std::uint8_t { guards_only, bounds };

// Lives while a compiled kernel runs on a worker, from before the first call of Observer::find_block for it.
// It lets go of the lock to report.
class WatchedLaunch {
 public:
  WatchedLaunch(const Launch& launch, Execution execution, Checking checking);
  WatchedLaunch(const WatchedLaunch&) = delete;
  ~WatchedLaunch();

  // The fields that every report about this launch has. Only after start_watching().
  guards::Fault fault() const;

 private:
  std::shared_ptr<RunningKernel> kernel_;
};

}  // namespace zemem::sim
