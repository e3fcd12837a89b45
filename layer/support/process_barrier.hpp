// The slow half of an asymmetric fence: the kernel runs a memory barrier on every thread of the process, so
// that the threads' own fast paths need only plain loads and stores.
#pragma once

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace zemem {

// False on a kernel, or in a sandbox, without it.
inline bool enable_process_barrier() {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}
inline void process_barrier() { syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0); }

}  // namespace zemem
