// A file that only its owner can read, that appears whole, and that never overwrites another process's.
#pragma once

#include <string>
#include <string_view>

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
  void write_at(Bytes offset, std::string_view content) const;
  void truncate(Bytes size) const;
  // In a forked child, which needs a file of its own.
  void forget();

  bool is_claimed() const { return file_ >= 0; }
  const std::string& path() const { return path_; }
  // Whether a living process had the name that was asked for.
  bool was_diverted() const { return diverted_; }

 private:
  void claim(const std::string& temporary);

  std::string pattern_;
  std::string path_;
  int file_ = -1;
  bool diverted_ = false;
};

}  // namespace zemem
