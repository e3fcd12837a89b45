#include "cli/report/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <system_error>

#include "cli/report/parse.hpp"

namespace zemem::cli::reports {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void throw_errno(std::string_view verb) {
  throw BadFile(fmt::format("cannot be {}: {}", verb, std::generic_category().message(errno)));
}

}  // namespace

std::vector<std::string> distinct_files(std::span<const std::string> paths) {
  std::set<std::pair<dev_t, ino_t>> seen;
  std::vector<std::string> distinct;
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || seen.emplace(status.st_dev, status.st_ino).second) {
      distinct.push_back(path);
    }
  }
  return distinct;
}

std::string read_report_text(const std::string& path) {
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file && errno == ENOENT) throw BadFile("does not exist");
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw_errno("read");

  // Read in pieces, because the size of a pipe is not known in advance.
  std::string text;
  std::array<char, 64 * KiB> piece{};
  while (const std::size_t length = std::fread(piece.data(), 1, piece.size(), file.get())) {
    if (text.empty() && piece[0] == '[') {
      throw BadFile(
          "is not a zemem report: it begins as a JSON array, like a timeline. Open those in Perfetto");
    }
    const Bytes known_size = std::max<Bytes>(status.st_size, text.size() + length);
    if (known_size > most_file_bytes) {
      throw BadFile(fmt::format("is too large: a report has at most {}", brief_size(most_file_bytes)));
    }
    text.reserve(known_size);
    text.append(piece.data(), length);
  }
  if (std::ferror(file.get()) != 0) throw_errno("read");
  return text;
}

void require_room_for_output(std::string_view flag, const std::string& path,
                             std::span<const std::string> inputs) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  for (const std::string& input : inputs) {
    if (std::filesystem::equivalent(path, input, absent))
      throw BadFile(fmt::format("is an input, and {} would overwrite it", flag));
  }
  // Someone who types "--html mem.*.json" and forgets the page's name makes a report the flag's value.
  char first = 0;
  std::ifstream(path) >> first;
  if (first == '{' || first == '[') {
    throw BadFile(fmt::format(
        "looks like a report or a timeline, and {0} would overwrite it. Give {0} the name of its output",
        flag));
  }
}

void write_for_owner(const std::string& path, std::string_view text) {
  constexpr mode_t owner_only = S_IRUSR | S_IWUSR;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, owner_only);
  const OpenFile file(descriptor < 0 ? nullptr : fdopen(descriptor, "wb"));
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw_errno("written");
  const bool open_to_others = S_ISREG(status.st_mode) && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0;
  if (open_to_others && fchmod(fileno(file.get()), owner_only) != 0) throw_errno("made private");
  if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fflush(file.get()) != 0) {
    throw_errno("written");
  }
}

void print_whole(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace zemem::cli::reports
