// Keeps what engines have built, for later processes. An entry is one file, which holds its whole key and a
// checksum, so a damaged file or a clash of names is only a miss. No process ever waits for another.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/units.hpp"

namespace zemem::sim {

// Under XDG_CACHE_HOME or HOME. Empty if neither is an absolute path.
std::filesystem::path default_cache_folder();

class BuildCache {
 public:
  // With an empty path nothing is kept. The folder is made by the first store.
  BuildCache(std::filesystem::path folder, Bytes bound) : folder_(std::move(folder)), bound_(bound) {}

  std::optional<std::string> find(std::string_view key) const;
  // Does nothing if it cannot write. Past the bound, the entries that were used longest ago are removed.
  void store(std::string_view key, std::string_view value) const;

 private:
  bool is_off() const { return folder_.empty() || bound_ == 0; }
  void account_for(Bytes size) const;
  Bytes trim() const;

  std::filesystem::path folder_;
  Bytes bound_;
};

}  // namespace zemem::sim
