#include "sanitizer/thread_activity.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace zemem {

ThreadTimes times_of_thread(pid_t thread) {
  std::int64_t running = 0, ready = 0;
  std::ifstream(fmt::format("/proc/self/task/{}/schedstat", thread)) >> running >> ready;
  return {std::chrono::nanoseconds(running), std::chrono::nanoseconds(ready)};
}

bool is_thread_busy(pid_t thread) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/self/task/{}/stat", thread)), status);
  // The state follows the thread's name, which is in brackets.
  const std::size_t state = status.rfind(") ");
  return state != std::string::npos && (status[state + 2] == 'R' || status[state + 2] == 'D');
}

bool is_another_thread_busy() {
  std::error_code ignored;
  const std::filesystem::directory_iterator threads("/proc/self/task", ignored);
  return std::ranges::any_of(threads, [](const auto& entry) {
    const pid_t thread = std::stoi(entry.path().filename());
    return thread != gettid() && is_thread_busy(thread);
  });
}

}  // namespace zemem
