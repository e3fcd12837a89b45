// What only the preload can know, because it is there from the start of the process and sees some of the
// program's calls to the C library. The preload includes this too, so it needs only the C library.
#pragma once

#include <atomic>
#include <cstdint>

#include "quiet_write.hpp"

namespace zemem {

struct PreloadFacts {
  // The file that descriptor 2 was at the start, or that the program has since put there on purpose.
  // A program that closes descriptor 2 gets that number for the next file that it opens, whatever it is.
  std::atomic<dev_t> stderr_device{0};
  std::atomic<ino_t> stderr_inode{0};
  // Calls of dlclose. After one, an address may belong to another library.
  std::atomic<std::uint64_t> unloads_begun{0};
  std::atomic<std::uint64_t> unloads_ended{0};
};

}  // namespace zemem

// Its address is null in a process without the preload.
extern "C" [[gnu::weak, gnu::visibility("default")]] zemem::PreloadFacts zememPreloadFacts;

namespace zemem {

// The one way to stderr. The text is dropped if descriptor 2 is closed, or has become some other file.
inline void write_to_stderr(std::string_view text) {
  const PreloadFacts* facts = &zememPreloadFacts;
  const int programs_errno = errno;
  if (facts == nullptr ||
      FileIdentity::of(STDERR_FILENO) == FileIdentity{facts->stderr_device, facts->stderr_inode}) {
    write_quietly(STDERR_FILENO, text);
  }
  errno = programs_errno;
}

}  // namespace zemem
