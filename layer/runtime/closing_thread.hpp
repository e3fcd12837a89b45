// Where the last work at exit runs. The loader's finaliser has freed its dispatch table by then, and threads
// that have not come to the exit gate go on calling through it. They survive while nothing reuses that
// memory, so the layer must not call malloc on the exiting thread; another thread allocates from another
// arena.
#pragma once

#include <semaphore.h>
#include <unistd.h>

#include "support/background_thread.hpp"

namespace zemem {

class ClosingThread {
 public:
  explicit constexpr ClosingThread(void (*work)()) : work_(work) {}

  // Before the loader's finaliser, since starting a thread allocates too.
  void prepare() {
    if (!program_has_other_threads()) return;
    sem_init(&begin_, 0, 0);
    sem_init(&done_, 0, 0);
    if (start_background_thread("zemem exit", wait_and_work, this)) process_ = getpid();
  }

  void run() {
    if (process_ != getpid()) return work_();
    sem_post(&begin_);
    wait_for(done_);
  }

 private:
  static void wait_for(sem_t& semaphore) {
    while (sem_wait(&semaphore) != 0) {
    }
  }

  static void* wait_and_work(void* self) {
    auto& thread = *static_cast<ClosingThread*>(self);
    wait_for(thread.begin_);
    thread.work_();
    sem_post(&thread.done_);
    return nullptr;
  }

  void (*work_)();
  pid_t process_ = 0;
  sem_t begin_{};
  sem_t done_{};
};

}  // namespace zemem
