#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace zemem::test {
namespace {

Words environment_for(Environment added) {
  // What the simulator and its engines build stays in the build tree.
  added.emplace("XDG_CACHE_HOME", std::filesystem::read_symlink("/proc/self/exe").replace_filename("cache"));
  constexpr std::array dropped{"ZEMEM_", "ZE_", "ZEL_", "GTEST_", "PMI", "OMPI_", "SLURM_", "TORCHELASTIC_"};
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const bool is_dropped =
        !text.starts_with("ZEMEM_TESTED_") &&
        std::ranges::any_of(dropped, [&](auto* start) { return text.starts_with(start); });
    if (!is_dropped && !added.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.push_back(std::string(name).append("=").append(value));
  return entries;
}

std::vector<char*> c_strings(const Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](auto& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

class Capture {
 public:
  Capture() { fcntl(file_, F_SETFL, O_APPEND); }
  Capture(const Capture&) = delete;
  ~Capture() { close(file_); }
  int file() const { return file_; }
  std::string text() const { return read_file("/proc/self/fd/" + std::to_string(file_)); }

 private:
  int file_ = memfd_create("output", MFD_CLOEXEC);
};

void put_in_file(const std::string& path, std::string_view text, std::ios::openmode mode) {
  std::ofstream file(path, mode);
  if (!(file << text << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace

Outcome spawn(const Words& argv, const Environment& environment, std::chrono::seconds limit) {
  const Capture out;
  const Capture err;
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&streams, out.file(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, err.file(), STDERR_FILENO);
  // A group of its own, so that the watchdog also ends what it forked.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv.at(0).c_str(), &streams, &attributes, c_strings(argv).data(),
                                 c_strings(environment_for(environment)).data());
  posix_spawn_file_actions_destroy(&streams);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + argv[0]);

  Outcome outcome;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) outcome.timed_out = kill(-child, SIGKILL) == 0;
    usleep(1000);
  }
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.out = out.text();
  outcome.err = err.text();
  return outcome;
}

std::string Finding::line_with(std::string_view start) const {
  const std::size_t at = text.find(start);
  return at == std::string::npos ? "" : text.substr(at, text.find('\n', at) - at);
}

bool Finding::stack_has(std::string_view label, std::string_view part) const {
  bool inside = false;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    inside = line.starts_with("  " + std::string(label) + ' ') || (inside && line.starts_with("    from "));
    if (inside && line.find(part) != std::string::npos) return true;
  }
  return false;
}

std::vector<Finding> Outcome::findings() const {
  std::vector<Finding> found;
  bool inside = false;
  std::istringstream lines(err);
  for (std::string line; std::getline(lines, line);) {
    std::array<char, 32> severity{};
    std::array<char, 64> id{};
    if (std::sscanf(line.c_str(), "zemem: %31[a-z][%63[a-z-]]:", severity.data(), id.data()) == 2) {
      found.push_back({severity.data(), id.data(), line});
      inside = true;
    } else if (inside && line.starts_with("  ")) {
      found.back().text += '\n' + line;
    } else {
      inside = false;
    }
  }
  return found;
}

Words Outcome::ids() const {
  Words found;
  for (const Finding& each : findings()) found.push_back(each.id);
  return found;
}

Finding Outcome::finding(std::string_view id) const {
  for (const Finding& each : findings()) {
    if (each.id == id) return each;
  }
  return {};
}

std::optional<Summary> Outcome::summary() const {
  const std::size_t start = err.find("zemem: summary: ");
  Summary read;
  const bool complete =
      start != std::string::npos &&
      std::sscanf(err.c_str() + start, "zemem: summary: %" SCNu64 " %*s %lf%% pooled, %" SCNu64,
                  &read.requests, &read.percent_pooled, &read.driver_allocations) == 3;
  return complete ? std::optional(read) : std::nullopt;
}

std::string Outcome::place(std::string_view label) const {
  std::istringstream lines(marks);
  for (std::string name, where; std::getline(lines, name) && std::getline(lines, where);) {
    if (name == label) return where;
  }
  throw std::runtime_error("the child never passed MARKED(\"" + std::string(label) + "\", ...)");
}

std::ostream& operator<<(std::ostream& stream, const Finding& finding) { return stream << finding.text; }

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  constexpr std::size_t most = 8000;
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out.substr(0, most) << "\nstderr:\n"
                << outcome.err.substr(0, most);
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write_file(const std::string& path, std::string_view text) { put_in_file(path, text, std::ios::trunc); }
void append_to_file(const std::string& path, std::string_view text) {
  put_in_file(path, text, std::ios::app);
}

}  // namespace zemem::test
