// Keeps the program's signal handlers from running on this thread for a moment.
#pragma once

#include <csignal>

namespace zemem {

// A signal that arrives in this scope is handled when the scope ends, or by another thread. A thread that is
// started in it has all signals blocked.
class NoSignals {
 public:
  NoSignals() {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  NoSignals(const NoSignals&) = delete;
  NoSignals& operator=(const NoSignals&) = delete;
  ~NoSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace zemem
