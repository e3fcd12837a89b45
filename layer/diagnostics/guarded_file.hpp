// A file that the layer writes again and again, in a process that may close any descriptor at any time.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/quiet_write.hpp"

namespace zemem {

// Each use reopens the file in a descriptor table that the program cannot reach. That needs a thread, so a
// file can also have a shortcut: a descriptor with a high number, which the program is unlikely ever to get.
// The shortcut is checked before each use, and abandoned once it is closed or refers to another file.
// Failures throw std::runtime_error.
class GuardedFile {
 public:
  // `flags` are passed to open. Give `identity` if the file exists and must not be replaced by another at its
  // path.
  GuardedFile(std::string path, int flags, std::optional<FileIdentity> identity = std::nullopt);
  GuardedFile(const GuardedFile&) = delete;
  GuardedFile& operator=(const GuardedFile&) = delete;
  ~GuardedFile();

  // This takes a low number for a moment. So call it only while the layer starts: the loader is then opening
  // libraries, and no correct program closes descriptors that it does not know.
  void open_shortcut();
  void write(std::string_view text, std::optional<off_t> offset = std::nullopt);
  void truncate(off_t size);
  const std::string& path() const { return path_; }

 private:
  bool has_shortcut();
  void open_and_use(const std::function<void(int)>& action);
  void use(const std::function<void(int)>& action);

  std::string path_;
  int flags_;
  std::optional<FileIdentity> identity_;
  std::optional<int> shortcut_;
};

}  // namespace zemem
