// Reads memory of this process that another thread may unmap at any moment, without faulting on it.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/host_readable.hpp"

namespace zemem {

// The Linux kernel does the copying. That costs a system call, so each call copies a whole window. Most of
// the window is below the address, because callers read records from the top of a stack downwards.
class MemoryPeeker {
 public:
  // `trusted` is known to stay mapped, and is read directly.
  explicit MemoryPeeker(Range trusted) : trusted_(trusted) {}

  void trust(Range trusted) { trusted_ = trusted; }

  // 0 if the address cannot be read, or is not aligned for the type.
  template <typename Number = Address>
  Number read(Address address) {
    const Range wanted{address, sizeof(Number)};
    Number number = 0;
    if (address % sizeof number != 0) return 0;
    if (trusted_.covers(wanted)) return read_directly<Number>(address);
    if (window_.covers(wanted) || move_window(address))
      std::memcpy(&number, &copy_[address - window_.base], sizeof number);
    return number;
  }

  template <typename Number = Address>
  __attribute__((no_sanitize("address", "thread"))) static Number read_directly(Address address) {
    return *static_cast<const Number*>(pointer_to(address));
  }

 private:
  static constexpr Bytes page = 4 * KiB;
  static constexpr Bytes above = 128;

  bool move_window(Address address) {
    const Address page_start = address & ~(page - 1);
    const Address end = std::min(round_up(address + above, 8), page_start + page);
    const Address start = end - std::min<Bytes>(end - page_start, copy_.size());
    const iovec to{copy_.data(), end - start};
    const iovec from{pointer_to(start), end - start};
    const int programs_errno = errno;
    if (thread_ == 0) thread_ = gettid();
    bool is_copied = process_vm_readv(thread_, &to, 1, &from, 1, 0) == static_cast<ssize_t>(to.iov_len);
    // Some sandboxes forbid that system call. The fallback checks the page first, which leaves only a short
    // time in which it could be unmapped.
    if (!is_copied && errno != EFAULT && is_host_readable(start)) {
      for (Address at = start; at < end; ++at) copy_[at - start] = read_directly<std::byte>(at);
      is_copied = true;
    }
    errno = programs_errno;
    window_ = is_copied ? Range{start, end - start} : Range{};
    return is_copied;
  }

  Range trusted_;
  Range window_;
  pid_t thread_ = 0;
  std::array<std::byte, 2 * KiB> copy_;
};

}  // namespace zemem
