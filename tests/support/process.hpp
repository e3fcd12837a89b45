// Runs a program to its end, and reads what zemem said in it.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace zemem::test {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct Finding {
  std::string severity;
  std::string id;
  std::string text;  // all its lines

  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
  // Whether the stack with this label, such as "freed at", has the text in one of its frames.
  bool stack_has(std::string_view label, std::string_view part) const;
  // From these words to the end of their line. Empty if they are not there.
  std::string line_with(std::string_view start) const;
};

// The closing line of --log-level=info.
struct Summary {
  std::uint64_t requests = 0;
  double percent_pooled = 0;
  std::uint64_t driver_allocations = 0;
};

struct Outcome {
  int status = 0;  // as a shell gives it: 128 + N after signal N
  bool timed_out = false;
  std::string out;
  std::string err;
  std::string marks;

  bool says(std::string_view part) const { return err.find(part) != std::string::npos; }
  std::vector<Finding> findings() const;
  // In the order printed.
  Words ids() const;
  // The first with this id; one with no text if there is none.
  Finding finding(std::string_view id) const;
  std::optional<Summary> summary() const;
  // "file.cpp:88)", as a frame ends, for the line of MARKED(label, ...) in a child.
  std::string place(std::string_view label) const;
};

std::ostream& operator<<(std::ostream& stream, const Finding& finding);
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Only a hang takes this long, even under a sanitizer on a busy machine.
inline constexpr std::chrono::seconds watchdog{120};

// The program gets this process's environment without Level Zero's, zemem's and GoogleTest's variables,
// plus `environment`. Tests call run_program, which also works between calls of in_child.
Outcome spawn(const Words& argv, const Environment& environment, std::chrono::seconds limit = watchdog);

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);
void append_to_file(const std::string& path, std::string_view text);

}  // namespace zemem::test
