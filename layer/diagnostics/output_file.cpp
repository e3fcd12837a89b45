#include "diagnostics/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "diagnostics/descriptor.hpp"
#include "settings/environment.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// Gives the file a second name; false if that is taken.
bool link_if_free(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EEXIST) throw_system_error();
  return false;
}

bool take_name(const std::string& temporary, const std::string& path) {
  if (link_if_free(temporary, path)) {
    unlink(temporary.c_str());
    return true;
  }
  const Descriptor earlier(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat opened {};
  struct stat named {};
  if (!earlier.is_open() || flock(earlier.get(), LOCK_EX | LOCK_NB) != 0) return false;
  // Its writer may have replaced it between the open and the lock.
  if (fstat(earlier.get(), &opened) != 0 || lstat(path.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino) {
    return false;
  }
  for (unsigned number = 1; opened.st_size != 0 && !link_if_free(path, fmt::format("{}.{}", path, number));)
    ++number;
  if (rename(temporary.c_str(), path.c_str()) != 0) throw_system_error();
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
  run_with_own_descriptors([&] { write_and_rename(content); });
}

void OutputFile::write_and_rename(std::string_view content) {
  const std::string_view name = file_name(path_);
  std::string temporary = fmt::format("{}.zemem-XXXXXX", path_.substr(0, path_.size() - name.size()));
  const Descriptor fresh(mkostemp(temporary.data(), O_CLOEXEC));
  flock(fresh.get(), LOCK_EX | LOCK_NB);
  try {
    if (const int error = write_quietly(fresh.get(), content)) throw_system_error(error);
    if (!is_claimed()) {
      claim(temporary);
    } else if (rename(temporary.c_str(), path_.c_str()) != 0) {
      throw_system_error();
    }
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  forget();
  file_.emplace(path_, O_WRONLY | O_NOFOLLOW, FileIdentity::of(fresh.get()));
  void* mapping = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, fresh.get(), 0);
  lock_mapping_ = mapping == MAP_FAILED ? nullptr : mapping;
}

void OutputFile::write_at(Bytes offset, std::string_view content) {
  file_.value().write(content, static_cast<off_t>(offset));
}

void OutputFile::truncate(Bytes size) { file_.value().truncate(static_cast<off_t>(size)); }

void OutputFile::open_shortcut() {
  try {
    if (file_) file_->open_shortcut();
  } catch (const std::runtime_error&) {
    // The next write meets the same fault, and reports it.
  }
}

void OutputFile::forget() {
  file_.reset();
  if (lock_mapping_ != nullptr) munmap(std::exchange(lock_mapping_, nullptr), 1);
}

}  // namespace zemem
