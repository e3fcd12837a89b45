// A file that only its owner can read, that appears whole, and that never overwrites another process's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "diagnostics/guarded_file.hpp"
#include "support/units.hpp"

namespace zemem {

// While a process lives it holds a lock on its file. A second process then takes name.PID.ext instead.
// A file whose writer has ended is moved aside, to name.ext.1, .2 and so on.
// Writing throws std::runtime_error.
class OutputFile {
 public:
  explicit OutputFile(std::string pattern) : pattern_(std::move(pattern)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { forget(); }

  void replace(std::string_view content);
  // These two change the file in place.
  void write_at(Bytes offset, std::string_view content);
  void truncate(Bytes size);
  // Makes those two cheap. Only while the layer starts, for the reason given at GuardedFile::open_shortcut.
  void open_shortcut();
  // In a forked child, which needs a file of its own.
  void forget();

  bool is_claimed() const { return file_.has_value(); }
  const std::string& path() const { return path_; }
  // Whether a living process had the name that was asked for.
  bool was_diverted() const { return diverted_; }

 private:
  void write_and_rename(std::string_view content);
  void claim(const std::string& temporary);

  std::string pattern_;
  std::string path_;
  std::optional<GuardedFile> file_;
  // A lock lasts as long as anything refers to the open file. A mapping does, and the program cannot close
  // it.
  void* lock_mapping_ = nullptr;
  bool diverted_ = false;
};

}  // namespace zemem
