#include "cli/check/run_log_file.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <chrono>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>
#include <utility>

#include "support/run_tally.hpp"

namespace zemem::cli {
namespace {

namespace fs = std::filesystem;

// A test runner often ends a moment before its workers have. A daemon may run for ever, and is not waited
// for.
constexpr std::chrono::seconds time_for_stragglers{2};

void read_tally(int log, RunTally& tally) {
  if (pread(log, &tally, sizeof tally, 0) != sizeof tally)
    throw std::runtime_error("the run's log has been emptied, so there is no verdict");
}

}  // namespace

RunLogFile::RunLogFile(BlockCount count) {
  const char* chosen = std::getenv("TMPDIR");
  // /dev/shm comes first, because test suites often empty the temporary folder.
  for (const char* folder : {"/dev/shm", chosen == nullptr ? "" : chosen, "/tmp"}) {
    if (*folder != '\0' && create_in(folder, count)) return;
  }
  throw std::runtime_error(fmt::format(
      "cannot make a file for the run's findings in /dev/shm, TMPDIR or /tmp: {}", std::strerror(errno)));
}

RunLogFile::~RunLogFile() { remove(); }

// A process of the run may have become another user, so anyone who knows the file's random name can write to
// it. The folder cannot be listed, and only the run's processes are told the name.
bool RunLogFile::create_in(const fs::path& temporary_folder, BlockCount count) {
  std::error_code no_current_folder;
  std::string folder = fs::absolute(temporary_folder, no_current_folder) / "zemem-run-XXXXXX";
  if (folder.find(':') != std::string::npos || mkdtemp(folder.data()) == nullptr) return false;
  std::random_device random;
  path_ = fs::path(folder) / fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

  // The tally is written out, and not left as a hole in the file. Otherwise, on a full disk, the first
  // process to update it would get SIGBUS.
  const RunTally tally{.needs_every_block = count == BlockCount::exact};
  std::string start(run_lines_offset, '\0');
  std::memcpy(start.data(), &tally, sizeof tally);
  int cause = descriptor_ < 0 ? errno : write_quietly(descriptor_, start);
  if (cause == 0 && (fchmod(descriptor_, 0666) != 0 || chmod(folder.c_str(), 0711) != 0)) cause = errno;
  if (cause != 0) remove();
  errno = cause;
  return cause == 0;
}

void RunLogFile::remove() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  unlink(path_.c_str());
  rmdir(path_.parent_path().c_str());
}

std::string RunLogFile::listed_with_outer_logs() const {
  const char* outer = std::getenv(run_logs_variable);
  return outer == nullptr || *outer == '\0' ? path_.string() : path_.string() + ':' + outer;
}

// Returns false if some process is still running. A process that has the layer need not descend from the
// command, but it holds a shared lock on the log for as long as it lives.
bool RunLogFile::wait_for_stragglers(const Orphans& orphans) const {
  const auto deadline = std::chrono::steady_clock::now() + time_for_stragglers;
  for (;;) {
    if (!orphans.are_any_left() && (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK))
      return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

CollectedRun RunLogFile::collect(std::optional<FileIdentity> own_stderr, const Orphans& orphans) const {
  CollectedRun run{.has_survivors = !wait_for_stragglers(orphans),
                   .was_log_removed = access(path_.c_str(), F_OK) != 0};
  // The tally is read before the lines. If a surviving process writes an error's line in between, that error
  // is counted twice instead of being lost.
  RunTally tally;
  read_tally(descriptor_, tally);
  run.processes = tally.processes;
  run.closed_processes = tally.closed_processes;
  run.launches = tally.launches;
  run.blocks = tally.blocks;
  run.unlisted_errors = tally.unlisted_errors;
  run.undescribed_processes = tally.undescribed_processes;

  std::ifstream lines(fmt::format("/proc/self/fd/{}", descriptor_));
  if (!lines.seekg(run_lines_offset))
    throw std::runtime_error("cannot read the run's log, so there is no verdict");
  FindingMerger merger(run, own_stderr);
  for (std::string line; std::getline(lines, line);) merger.add_line(line);
  return run;
}

}  // namespace zemem::cli
