// What only the preload can know, because it is there from the start of the process and sees some of the
// program's calls to the C library. The preload includes this too, so it needs only the C library.
#pragma once

#include <atomic>
#include <cstdint>

#include "quiet_write.hpp"

namespace zemem {

struct PreloadFacts {
  // The file that descriptor 2 referred to at the start, or that the program has since put there on purpose.
  // If a program closes descriptor 2, the next file that it opens gets that number, and must not be mistaken
  // for stderr.
  std::atomic<dev_t> stderr_device{0};
  std::atomic<ino_t> stderr_inode{0};
  // Calls of dlclose. After one, an address may belong to another library.
  std::atomic<std::uint64_t> unloads_begun{0};
  std::atomic<std::uint64_t> unloads_ended{0};
  std::uint64_t started_at = 0;  // in nanoseconds, on the monotonic clock
  // Set once the main thread has called pthread_exit. The C library then calls exit when its count of threads
  // falls to zero. A thread that starts and ends during that exit brings the count to zero again, and so
  // calls exit a second time.
  std::atomic<bool> has_main_thread_ended{false};
  // The loader's finaliser has run, so the process is about to end.
  std::atomic<bool> is_loader_gone{false};
};

}  // namespace zemem

// Its address is null in a process without the preload.
extern "C" [[gnu::weak, gnu::visibility("default")]] zemem::PreloadFacts zememPreloadFacts;

namespace zemem {

inline bool has_main_thread_ended() {
  const PreloadFacts* facts = &zememPreloadFacts;
  return facts != nullptr && facts->has_main_thread_ended;
}

inline bool is_loader_gone() {
  const PreloadFacts* facts = &zememPreloadFacts;
  return facts != nullptr && facts->is_loader_gone;
}

// None if descriptor 2 is closed, or has become some other file.
inline std::optional<FileIdentity> programs_stderr() {
  const PreloadFacts* facts = &zememPreloadFacts;
  const auto file = FileIdentity::of(STDERR_FILENO);
  return facts == nullptr || file == FileIdentity{facts->stderr_device, facts->stderr_inode} ? file
                                                                                             : std::nullopt;
}

// All of the layer's output to stderr goes through here. The text is dropped if the program has no stderr.
inline void write_to_stderr(std::string_view text) {
  const int programs_errno = errno;
  if (programs_stderr()) write_quietly(STDERR_FILENO, text);
  errno = programs_errno;
}

}  // namespace zemem
