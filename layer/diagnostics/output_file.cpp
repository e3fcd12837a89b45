#include "diagnostics/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "settings/environment.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

[[noreturn]] void fail(int cause = errno) { throw std::system_error(cause, std::generic_category()); }

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

void write_all(int file, Bytes offset, std::string_view content) {
  // Passing this limit would end the program with SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + content.size() > limit.rlim_cur) fail(EFBIG);
  while (!content.empty()) {
    const ssize_t written = pwrite(file, content.data(), content.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    content.remove_prefix(written);
    offset += written;
  }
}

// Gives the file a second name; false if that is taken.
bool link_if_free(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EEXIST) fail();
  return false;
}

bool take_name(const std::string& temporary, const std::string& path) {
  if (link_if_free(temporary, path)) {
    unlink(temporary.c_str());
    return true;
  }
  const Descriptor earlier{open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  struct stat opened {};
  struct stat named {};
  if (earlier.number < 0 || flock(earlier.number, LOCK_EX | LOCK_NB) != 0) return false;
  // Its writer may have replaced it between the open and the lock.
  if (fstat(earlier.number, &opened) != 0 || lstat(path.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino) {
    return false;
  }
  for (unsigned number = 1; opened.st_size != 0 && !link_if_free(path, fmt::format("{}.{}", path, number));)
    ++number;
  if (rename(temporary.c_str(), path.c_str()) != 0) fail();
  return true;
}

std::string with_tag(const std::string& path, const std::string& tag) {
  const std::string_view name = file_name(path);
  const std::size_t dot = name.rfind('.');
  const std::size_t at =
      dot == std::string_view::npos || dot == 0 ? path.size() : path.size() - name.size() + dot;
  return fmt::format("{}.{}{}", path.substr(0, at), tag, path.substr(at));
}

}  // namespace

void OutputFile::claim(const std::string& temporary) {
  const std::string wanted = path_;
  diverted_ = !take_name(temporary, wanted);
  if (!diverted_) return;
  // Ranks on other hosts may have this process id too.
  path_ = with_tag(wanted, std::to_string(getpid()));
  for (unsigned number = 1; !link_if_free(temporary, path_); ++number) {
    path_ = with_tag(wanted, fmt::format("{}-{}", getpid(), number));
  }
  unlink(temporary.c_str());
}

void OutputFile::replace(std::string_view content) {
  if (!is_claimed()) {
    path_ = expand_path(pattern_);
    struct stat existing {};
    if (lstat(path_.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
      throw std::runtime_error("it is not a regular file");
    }
  }
  const std::string_view name = file_name(path_);
  std::string temporary = fmt::format("{}.zemem-XXXXXX", path_.substr(0, path_.size() - name.size()));
  Descriptor fresh{mkostemp(temporary.data(), O_CLOEXEC)};
  if (fresh.number < 0) fail();
  try {
    flock(fresh.number, LOCK_EX | LOCK_NB);
    write_all(fresh.number, 0, content);
    if (!is_claimed()) {
      claim(temporary);
    } else if (rename(temporary.c_str(), path_.c_str()) != 0) {
      fail();
    }
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  std::swap(file_, fresh.number);
}

void OutputFile::write_at(Bytes offset, std::string_view content) const { write_all(file_, offset, content); }

void OutputFile::truncate(Bytes size) const {
  if (ftruncate(file_, static_cast<off_t>(size)) != 0) fail();
}

void OutputFile::forget() {
  if (is_claimed()) close(std::exchange(file_, -1));
}

}  // namespace zemem
