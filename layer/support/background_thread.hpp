// Threads of the layer's own, inside someone else's process.
#pragma once

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>

#include "support/no_signals.hpp"
#include "support/preload_facts.hpp"

namespace zemem {

// Starts a thread that takes none of the program's signals, and whose stack does not depend on `ulimit -s`.
inline std::optional<pthread_t> start_thread_without_signals(void* (*body)(void*), void* argument) {
  // The program's thread-local variables come out of this too.
  constexpr std::size_t stack_size = std::size_t{8} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  const NoSignals no_signals;
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  return error == 0 ? std::optional(thread) : std::nullopt;
}

// The background threads that are running.
inline std::atomic<std::size_t> background_thread_count{0};

// Includes the main thread even after its pthread_exit.
inline std::optional<std::size_t> thread_count() {
  // The folder's link count is two, plus one for each thread.
  struct stat tasks {};
  return stat("/proc/self/task", &tasks) == 0 ? std::optional(tasks.st_nlink - 2) : std::nullopt;
}

// Whether the program has threads besides the calling one. If that cannot be found out, the answer is yes.
inline bool program_has_other_threads() { return thread_count() != 1 + background_thread_count; }

// Whether only the layer's background threads keep the process alive. The link in /proc disappears when the
// main thread ends.
inline bool is_last_thread() {
  char first = 0;
  return !program_has_other_threads() && readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT;
}

// Starts a thread without signals, and detaches it. False if there can be none.
inline bool start_background_thread(const char* name, void* (*body)(void*), void* argument) {
  struct Start {
    const char* name;
    void* (*body)(void*);
    void* argument;
  };
  const auto run = [](void* own) -> void* {
    const std::unique_ptr<Start> start(static_cast<Start*>(own));
    pthread_setname_np(pthread_self(), start->name);
    ++background_thread_count;
    start->body(start->argument);
    // The program's last thread may have begun exit already. If this thread ended now, the C library would
    // call exit a second time.
    while (has_main_thread_ended() && !is_last_thread()) sleep(1);
    --background_thread_count;
    return nullptr;
  };
  if (is_loader_gone()) return false;
  auto* start = new (std::nothrow) Start{name, body, argument};
  const auto thread = start == nullptr ? std::nullopt : start_thread_without_signals(run, start);
  if (thread) {
    pthread_detach(*thread);
  } else {
    delete start;
  }
  return thread.has_value();
}

}  // namespace zemem
