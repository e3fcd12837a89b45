// Writing from inside someone else's process. The preload uses this too, so it needs only the C library.
#pragma once

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <string_view>

#include "no_cancellation.hpp"

namespace zemem {

// Identifies a file, so that a caller can check whether a descriptor still refers to it.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;

  static std::optional<FileIdentity> of(int descriptor) {
    struct stat facts {};
    if (fstat(descriptor, &facts) != 0) return std::nullopt;
    return FileIdentity{facts.st_dev, facts.st_ino};
  }
  bool operator==(const FileIdentity&) const = default;
};

// Gives 0, or the error number. It writes at `offset`, or else at the descriptor's own position.
inline int write_all(int descriptor, std::string_view text, std::optional<off_t> offset) {
  constexpr int full_pipe_timeout_milliseconds = 1000;
  while (!text.empty()) {
    const ssize_t written = offset ? pwrite(descriptor, text.data(), text.size(), *offset)
                                   : write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
      if (offset) *offset += written;
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT, 0};
      if (poll(&room, 1, full_pipe_timeout_milliseconds) == 0) return EAGAIN;
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// Like write_all, but the program gets no SIGPIPE for a pipe without a reader, no SIGXFSZ for a file past
// `ulimit -f` and no SIGTTOU for a terminal that is not its own. It is not a cancellation point, and
// preserves errno.
inline int write_quietly(int descriptor, std::string_view text, std::optional<off_t> offset = std::nullopt) {
  const NoCancellation no_cancellation;
  const int programs_errno = errno;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) sigaddset(&signals, signal);
  sigset_t blocked_before;
  pthread_sigmask(SIG_BLOCK, &signals, &blocked_before);
  // A signal can be pending already only if the program blocks it. Such a signal is the program's, and must
  // stay pending.
  sigset_t pending_before;
  sigemptyset(&pending_before);
  if (sigismember(&blocked_before, SIGPIPE) == 1 || sigismember(&blocked_before, SIGXFSZ) == 1)
    sigpending(&pending_before);

  const int error = write_all(descriptor, text, offset);

  const int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
  if ((error == EPIPE || error == EFBIG) && sigismember(&pending_before, raised) == 0) {
    sigemptyset(&signals);
    sigaddset(&signals, raised);
    const timespec at_once{};
    sigtimedwait(&signals, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &blocked_before, nullptr);
  errno = programs_errno;
  return error;
}

}  // namespace zemem
