// Turns the faults of the host, and of kernels that have no built-in checks, into reports to the layer.
//
// An access to a guard or to freed memory is allowed to complete. For the host, its page is opened for that
// one instruction, so that the next bug on the same page faults too. For a kernel, the page stays open until
// the kernel ends. A kernel's access to memory that cannot be opened, such as through a null pointer, ends
// the process.
//
// A kernel's faults are reported when it ends. Its threads start in the middle of the index range, so the
// first fault may be far from the block that was overrun. Only all the faults together identify that block.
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
// Call this after an allocation was made or sealed. It closes the pages that earlier faults left open.
void rearm_guards();

// Call this before pages are frozen for an export, or hidden by the host watch. A thread that writes to
// frozen pages then waits until they are writable again, which works without start_watching().
void catch_faults_in_closed_pages();
// This thread has submitted a command whose writes are watched, and so is none of the engine's.
void note_host_thread();

// For the built-in kernels, which check an access before they make it. `range` was derived from `pointer`.
// Returns false if the access must be skipped.
bool check_builtin_access(const Launch& launch, Address pointer, Range range, guards::Access access,
                          Execution execution);
// For a copy or fill, whose block may have been freed since the layer looked at the command.
void check_command_access(Address address, guards::Access access, Execution execution);

struct RunningKernel;

// Whether a kernel checks its own accesses.
enum class Checking : std::uint8_t { guards_only, bounds };

// Exists while a compiled kernel runs on a worker, and must be created before the kernel first calls
// Observer::find_block. It releases the simulator's lock while it reports.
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
