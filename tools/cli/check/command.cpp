#include "cli/check/command.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "cli/check/run_log_file.hpp"
#include "cli/check/sarif.hpp"
#include "cli/check/verdict.hpp"
#include "frameworks/table.hpp"
#include "settings/environment.hpp"
#include "support/run_tally.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

// The settings that find the most.
constexpr std::array<std::pair<std::string_view, const char*>, 4> check_defaults{
    {{"check", "full"}, {"kernel-checks", "all"}, {"fill", "nan"}, {"error-exitcode", "1"}}};

// If a standard stream is closed, the first file that the command opens would get its number, and so its
// messages. The /dev/null that fills the gap closes at exec, so the program still finds the stream closed.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!FileIdentity::of(stream)) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

// Opened before the program starts, so that a bad path is told at once and no earlier run's findings remain.
class SarifFile {
 public:
  explicit SarifFile(const std::string& pattern) : path_(expand_path(absolute_pattern(pattern))) {
    std::error_code told_by_open;
    std::filesystem::create_directories(path_.parent_path(), told_by_open);
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (descriptor_ < 0) throw UsageError(complaint(errno));
  }
  SarifFile(const SarifFile&) = delete;
  SarifFile& operator=(const SarifFile&) = delete;
  ~SarifFile() { close(descriptor_); }

  // Prints a message and returns false if the write fails.
  bool write(std::string_view text) {
    // The program may have deleted the file, as when it cleans its build folder.
    if (struct stat file{}; fstat(descriptor_, &file) == 0 && file.st_nlink == 0 && S_ISREG(file.st_mode) &&
                            !path_.native().starts_with("/dev/")) {
      std::error_code told_by_open;
      std::filesystem::create_directories(path_.parent_path(), told_by_open);
      close(std::exchange(descriptor_, open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)));
    }
    const int cause = descriptor_ < 0 ? errno : write_quietly(descriptor_, text);
    if (cause != 0) write_quietly(STDERR_FILENO, fmt::format("zemem: {}\n", complaint(cause)));
    return cause == 0;
  }

 private:
  std::string complaint(int cause) const {
    return fmt::format("cannot write {} for --sarif: {}", printable(path_.native()), std::strerror(cause));
  }

  std::filesystem::path path_;
  int descriptor_ = -1;
};

struct EndedRun {
  Ending ending;
  CollectedRun run;
};

EndedRun run_to_end(Launch& launch, const std::vector<std::string>& program, BlockCount count) {
  EndedRun ended;
  {
    RunLogFile log(count);
    const Orphans orphans;
    launch.variables[run_logs_variable] = log.listed_with_outer_logs();
    ended.ending = supervise([&] { return launch.become(program); }, [&] { log.remove(); });
    ended.run = log.collect(FileIdentity::of(STDERR_FILENO), orphans);
  }
  release_signals();
  write_quietly(STDERR_FILENO, findings_text(ended.run, launch.settings.log_level));
  return ended;
}

}  // namespace

void add_check_defaults(LaunchFlags& flags) {
  for (const auto& [flag, value] : check_defaults)
    flags.values.try_emplace(&*std::ranges::find(setting_table(), flag, &Setting::flag), value);
}

int run_and_collect(Launch launch, const std::vector<std::string>& program) {
  fill_closed_streams();
  const auto [ending, run] = run_to_end(launch, program, BlockCount::not_needed);
  if (launch.settings.log_level <= LogLevel::warn) {
    for (const std::string& remark : remarks_on_missing_errors(run))
      write_quietly(STDERR_FILENO, fmt::format("zemem: {}\n", remark));
  }
  if (ending.signal) die_by(*ending.signal);
  const bool has_failed = run.error_count() != 0 || run.was_log_removed;
  return ending.status == 0 && has_failed ? launch.settings.error_exitcode.value_or(0) : ending.status;
}

int check_command(Launch launch, const std::vector<std::string>& program, const std::string& sarif_pattern) {
  if (launch.settings.error_exitcode.value_or(0) == 0)
    throw UsageError("a failed check needs a status: give --error-exitcode 1 to 255, or use zemem run");
  // With regular lists SYCL puts everything on one command queue, where commands run in order. That hides
  // missing waits.
  const Variable immediate = frameworks::sycl.immediate_lists;
  if (std::getenv(immediate.name) == nullptr) launch.variables.try_emplace(immediate.name, immediate.value);
  fill_closed_streams();
  std::optional<SarifFile> sarif;
  if (!sarif_pattern.empty()) sarif.emplace(sarif_pattern);
  const std::filesystem::path root = sarif ? std::filesystem::current_path() : "";

  const auto [ending, run] = run_to_end(launch, program, BlockCount::exact);
  const bool is_written =
      !sarif || sarif->write(sarif_text(run, root, !ending.signal && !is_inconclusive(run)));
  write_quietly(STDERR_FILENO, verdict_text(run, ending, launch));
  if (ending.signal) die_by(*ending.signal);
  if (run.error_count() != 0 || (ending.status == 0 && is_inconclusive(run)))
    return launch.settings.error_exitcode.value_or(ending.status);
  return ending.status == 0 && !is_written ? usage_status : ending.status;
}

}  // namespace zemem::cli
