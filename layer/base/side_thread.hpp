// Threads of the layer's own, inside someone else's process.
#pragma once

#include <pthread.h>

#include <csignal>

namespace zemem {

// Starts a detached thread that takes none of the program's signals. False if there can be none.
inline bool start_side_thread(const char* name, void* (*body)(void*), void* argument) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, body, argument);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) return false;
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

}  // namespace zemem
