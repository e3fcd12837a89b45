// What Linux tells of this process's threads.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace zemem {

struct ThreadTimes {
  std::chrono::nanoseconds running{};
  std::chrono::nanoseconds ready{};  // while it waited for a processor
};

// Zeroes for a thread that has ended.
ThreadTimes times_of_thread(pid_t thread);
// Whether it is running, or waits for a processor or the disk. False if /proc cannot be read.
bool is_thread_busy(pid_t thread);
bool is_another_thread_busy();

}  // namespace zemem
