// The command's side of the run log (support/run_tally.hpp): it makes the file, reads it and removes it.
#pragma once

#include <filesystem>

#include "cli/check/collected_run.hpp"
#include "cli/check/orphans.hpp"

namespace zemem::cli {

enum class BlockCount : std::uint8_t { not_needed, exact };

class RunLogFile {
 public:
  // Throws std::runtime_error if no temporary folder can be written to.
  explicit RunLogFile(BlockCount count);
  RunLogFile(const RunLogFile&) = delete;
  RunLogFile& operator=(const RunLogFile&) = delete;
  ~RunLogFile();

  // The variable's value for the program: this log, and those of any commands around this one.
  std::string listed_with_outer_logs() const;
  // Once the program has ended.
  CollectedRun collect(std::optional<FileIdentity> own_stderr, const Orphans& orphans) const;
  void remove();

 private:
  bool create_in(const std::filesystem::path& temporary_folder, BlockCount count);
  bool wait_for_stragglers(const Orphans& orphans) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace zemem::cli
