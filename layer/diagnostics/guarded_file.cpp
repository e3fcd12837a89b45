#include "diagnostics/guarded_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "diagnostics/descriptor.hpp"
#include "support/own_descriptors.hpp"

namespace zemem {
namespace {

// Near the top of the usual limit. A higher number would make the kernel grow the program's table further.
int lowest_shortcut_number() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1024) * 15 / 16);
}

}  // namespace

GuardedFile::GuardedFile(std::string path, int flags, std::optional<FileIdentity> identity)
    : path_(std::move(path)), flags_(flags | O_CLOEXEC | O_NOCTTY), identity_(identity) {}

GuardedFile::~GuardedFile() {
  const NoCancellation no_cancellation;
  if (has_shortcut()) close(*shortcut_);
}

bool GuardedFile::has_shortcut() {
  if (shortcut_ && FileIdentity::of(*shortcut_) != identity_) shortcut_.reset();
  return shortcut_.has_value();
}

void GuardedFile::open_and_use(const std::function<void(int)>& action) {
  // The first open of a named pipe waits for its reader. A later open must not wait, as the reader may have
  // left.
  const int flags = identity_ ? (flags_ & ~O_CREAT) | O_NONBLOCK : flags_;
  const Descriptor file(open(path_.c_str(), flags, 0666));
  const std::optional<FileIdentity> opened = FileIdentity::of(file.get());
  // A path such as /dev/fd/5 may now refer to one of the program's files.
  if (identity_ && opened != identity_) throw std::runtime_error("another file has taken its path");
  identity_ = opened;
  action(file.get());
}

void GuardedFile::open_shortcut() {
  const NoCancellation no_cancellation;
  open_and_use([&](int file) {
    if (const int high = fcntl(file, F_DUPFD_CLOEXEC, lowest_shortcut_number()); high >= 0) shortcut_ = high;
  });
}

void GuardedFile::use(const std::function<void(int)>& action) {
  if (has_shortcut()) return action(*shortcut_);
  run_with_own_descriptors([&] { open_and_use(action); });
}

void GuardedFile::write(std::string_view text, std::optional<off_t> offset) {
  use([&](int file) {
    if (const int error = write_quietly(file, text, offset)) throw_system_error(error);
  });
}

void GuardedFile::truncate(off_t size) {
  use([&](int file) {
    // Growing a file past `ulimit -f` would raise SIGXFSZ, so this only ever shortens it.
    if (lseek(file, 0, SEEK_END) > size && ftruncate(file, size) != 0) throw_system_error();
  });
}

}  // namespace zemem
