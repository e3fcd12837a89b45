// The run log: one file through which every process of a run tells the zemem command what it found. The
// command makes it, and reads it when the program has ended. The preload includes this too, so it needs only
// the C library.
//
// The file starts with a RunTally, which each process maps. A count is therefore safe from closed
// descriptors, a full disk and SIGKILL. Lines of text are appended from `run_lines_offset` on. The format is
// private: the command and the layer come from one build.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "quiet_write.hpp"

namespace zemem {

// The paths of the run logs, separated by colons. There are several under nested commands, innermost first.
inline constexpr const char* run_logs_variable = "ZEMEM_RUN_LOGS";
inline constexpr off_t run_lines_offset = 4096;
// A line is a finding as a JSON object, or this prefix and a remark.
inline constexpr std::string_view remark_prefix = "remark ";

struct RunTally {
  using Count = std::atomic<std::uint64_t>;
  static constexpr std::uint64_t this_format = 0x31'6e'75'72'6d'65'6d'7a;  // "zmemrun1"

  std::uint64_t format = this_format;
  bool needs_every_block = false;  // the command will print `blocks`, so no allocation may take a fast path
  Count processes{0};         // the processes that started the layer, or were forked from one and used it
  Count closed_processes{0};  // the processes that have run their leak check
  Count launches{0};
  Count blocks{0};
  Count unlisted_errors{0};        // places past a process's limit for one id, which get no line in the log
  Count undescribed_processes{0};  // the processes that found an error and have not written its line
  Count last_block_at{0};          // on the monotonic clock, which all processes share
};

inline std::uint64_t monotonic_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(now.tv_nsec);
}

// Calls visit(path, descriptor) for each log in the list, and closes the descriptor. It is negative if the
// log cannot be opened, and errno then says why.
template <typename Visit>
void for_each_run_log(const char* list, int flags, Visit visit) {
  const NoCancellation no_cancellation;
  for (std::string_view rest = list == nullptr ? "" : list; !rest.empty();) {
    const std::size_t length = std::min(rest.find(':'), rest.size());
    std::array<char, PATH_MAX> path{};
    std::copy_n(rest.data(), std::min(length, path.size() - 1), path.data());
    rest.remove_prefix(std::min(length + 1, rest.size()));
    const int descriptor = open(path.data(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    visit(path.data(), descriptor);
    if (descriptor >= 0) close(descriptor);
  }
}

// `text` starts and ends with a line break, so that a line cut short by SIGKILL spoils no other. It goes out
// in one write, so that lines of different processes do not mix. False if a log did not take it.
inline bool append_to_run_logs(const char* list, std::string_view text) {
  bool is_written = true;
  for_each_run_log(list, O_WRONLY | O_APPEND, [&](const char* /*path*/, int log) {
    is_written &= log >= 0 && write_quietly(log, text) == 0;
  });
  return is_written;
}

// For use in the preload. The layer calls RunLog::add_remark instead.
inline void add_remark_to_run(const char* sentence) {
  std::array<char, 1024> line{};
  std::snprintf(line.data(), line.size(), "\nremark %.1000s\n", sentence);
  append_to_run_logs(std::getenv(run_logs_variable), line.data());
}

// Whether any process of the run has allocated a block since this time. If so, a process that has allocated
// nothing is most likely a launcher or an idle worker, and not one that picked the wrong device.
inline bool run_has_had_blocks_since(std::uint64_t nanoseconds) {
  bool has_had_blocks = false;
  for_each_run_log(std::getenv(run_logs_variable), O_RDONLY, [&](const char* /*path*/, int log) {
    RunTally tally;
    has_had_blocks |=
        pread(log, &tally, sizeof tally, 0) == sizeof tally && tally.last_block_at > nanoseconds;
  });
  return has_had_blocks;
}

}  // namespace zemem
