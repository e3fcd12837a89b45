// Asks the kernel whether an address can be read, without faulting on it.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "support/units.hpp"

namespace zemem {

// rt_sigprocmask is the cheapest system call that reads from an address. It copies the signal set in before
// it looks at the operation, so an invalid operation gives EFAULT for a bad address and EINVAL for a good
// one.
inline bool is_host_readable(Address address) {
  constexpr int no_such_operation = -1;
  constexpr Bytes kernel_signal_set = 8;
  const int saved = errno;
  syscall(SYS_rt_sigprocmask, no_such_operation, address & ~(kernel_signal_set - 1), nullptr,
          kernel_signal_set);
  const bool readable = errno == EINVAL;
  errno = saved;
  return readable;
}

}  // namespace zemem
