#include "cli/report/watch.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <memory>
#include <sstream>
#include <thread>
#include <utility>

#include "cli/report/diff.hpp"
#include "cli/report/files.hpp"
#include "cli/report/merge.hpp"
#include "cli/report/parse.hpp"
#include "cli/report/summary.hpp"
#include "cli/report/wording.hpp"
#include "format/function_name.hpp"
#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

using ReportPointer = std::shared_ptr<const snapshot::Report>;

// Changes whenever the file is written or replaced. None while the file does not exist.
using FileVersion = std::optional<std::array<std::int64_t, 4>>;

FileVersion version_of(const std::string& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return std::nullopt;
  return {{static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
           status.st_mtim.tv_nsec}};
}

// A process on another machine cannot be asked, so it counts as running until it writes its last report.
bool has_vanished(const snapshot::Process& process) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return process.host == host.data() && process.pid > 0 && kill(static_cast<pid_t>(process.pid), 0) != 0 &&
         errno == ESRCH;
}

// Standard output. A terminal is redrawn in place; anything else gets one screen after the other.
class Screen {
 public:
  Screen() { is_terminal_ = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size_) == 0 && size_.ws_row > 0; }

  std::size_t rows() const { return is_terminal_ ? size_.ws_row : 40; }
  std::size_t columns() const {
    return is_terminal_ ? std::max<std::size_t>(size_.ws_col, 20) : std::string::npos;
  }
  bool operator==(const Screen& other) const {
    return rows() == other.rows() && size_.ws_col == other.size_.ws_col;
  }

  void show(const std::string& text) const {
    if (!is_terminal_) return print_whole(text + '\n');
    // Goes to the top left and clears the screen. Long lines are cut, as wrapped ones would scroll it.
    std::string screen = "\x1b[H\x1b[J";
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) screen += shortened(line, columns()) + '\n';
    print_whole(screen);
  }

 private:
  winsize size_{};
  bool is_terminal_ = false;
};

std::string rate_text(const Change& change, double seconds) {
  if (seconds <= 0 || change.growth() == 0) return "";
  const double rate = std::min(std::abs(change.growth()) / seconds, 1e18);
  if (change.counts_objects) return fmt::format("{:+.3g}", std::copysign(rate, change.growth()));
  const bool estimated = change.before.amount.estimated || change.after.amount.estimated;
  return fmt::format("{}{}{}", estimated ? "~" : "", change.growth() > 0 ? '+' : '-',
                     brief_size(static_cast<Bytes>(rate)));
}

std::string findings_line(const snapshot::Report& report) {
  if (report.findings.empty()) return "\nNo findings\n";
  Merge merge;
  merge.add("", report);
  const snapshot::Finding& latest = report.findings.back();
  return fmt::format("\nFindings: {}. The latest is {}: {}\n", merge.ranks().front().findings_text(),
                     shown(latest.id, 40), shown(latest.message));
}

// The table of live lines.
class LiveTable {
 public:
  explicit LiveTable(double seconds_since_previous) : seconds_(seconds_since_previous) {}

  std::size_t size() const { return rows_.size() - 1; }

  // `recent_changes` are those since the previous report. Gives the callers of the same line among them.
  std::span<const Change> add(const Change& change, std::span<const Change> recent_changes,
                              const std::string& prefix, const std::string& name) {
    const auto recent = std::ranges::find_if(recent_changes, [&](const Change& other) {
      return other.memory == change.memory && other.after.amount.bytes > 0 && other.path() == change.path();
    });
    const bool is_known = recent != recent_changes.end();
    const Amount& live = change.after.amount;
    rows_.push_back({change.amount_text(change.after),
                     change.counts_objects ? "" : live.mark() + std::to_string(live.blocks),
                     change.growth_text(), change.error_text(), is_known ? rate_text(*recent, seconds_) : "",
                     ""});
    names_.push_back(
        {prefix + name, change.path().empty() ? prefix + name : prefix + brief_name(*change.path().front())});
    return is_known ? std::span(recent->callers) : std::span<const Change>();
  }

  std::string text(std::size_t columns) {
    constexpr std::string_view alignment = ">>>>><";
    hide_if_empty(rows_, 3);
    const std::size_t taken = table_lines(alignment, rows_).find('\n') + 2;
    for (std::size_t row = 1; row < rows_.size(); ++row) {
      const Name& name = names_[row - 1];
      rows_[row].back() = taken + name.full.size() <= columns ? name.full : name.brief;
    }
    return table_lines(alignment, rows_);
  }

 private:
  struct Name {
    std::string full;
    std::string brief;
  };

  // Without the namespaces and classes, so that the screen's edge does not cut off the function.
  static std::string brief_name(snapshot::Frame frame) {
    const std::string name = short_function_name(frame.function);
    frame.function = name.substr(unqualified_start(name));
    return describe(frame);
  }

  double seconds_;
  std::vector<Row> rows_{{"live", "blocks", "growth", "error", "a second", ""}};
  std::vector<Name> names_;
};

// The layer may be adding a failure to the file in place, so a file that does not parse is read once more.
ReportPointer read_current(const std::string& file) {
  try {
    return std::make_shared<snapshot::Report>(parse_report(read_report_text(file)));
  } catch (const BadFile&) {
    return std::make_shared<snapshot::Report>(parse_report(read_report_text(file)));
  }
}

// Gives the version of the file that watch() must not show, as its program ended before the watch began.
FileVersion outdated_version(const std::string& file) {
  const FileVersion version = version_of(file);
  if (!version) {
    if (errno != ENOENT) read_report_text(file);  // which throws the reason
    fmt::print(stderr, "zemem: waiting for {}, which a program writes at its first allocation\n",
               printable(file));
    return version;
  }
  const ReportPointer report = read_current(file);
  if (!is_final(report->process) && !has_vanished(report->process)) return std::nullopt;
  fmt::print(stderr, "zemem: {} is from a program that has ended; waiting for the next run to replace it\n",
             printable(file));
  return version;
}

}  // namespace

std::string watch_text(const snapshot::Report& first, const snapshot::Report& previous,
                       const snapshot::Report& now, const std::optional<ProfileChoice::Memory>& memory,
                       std::size_t most_lines, std::size_t columns) {
  Comparison since_first = compare(first, now, Moment::live, memory);
  const Comparison since_previous = compare(previous, now, Moment::live, memory);
  std::vector<Change>& changes = since_first.changes;
  std::erase_if(changes, [](const Change& change) { return change.after.amount.bytes == 0; });
  std::ranges::stable_sort(changes, std::greater{}, [](const Change& change) {
    return std::pair(std::max(change.certain_growth(), 0.0), change.after.amount.bytes);
  });

  constexpr std::size_t most_object_rows = 3;
  constexpr std::size_t most_callers = 3;
  LiveTable table(now.process.seconds - previous.process.seconds);
  for (const Change& change : leading(since_first.objects, std::min(most_object_rows, most_lines / 3))) {
    if (change.growth() > 0) table.add(change, since_previous.objects, change.memory + ": ", change.text());
  }
  // A terminal is narrow, so a memory is named in a row only if there are several.
  const bool is_one_memory = !changes.empty() && std::ranges::all_of(changes, [&](const Change& change) {
    return change.memory == changes[0].memory;
  });
  std::size_t listed = 0;
  for (; listed < changes.size() && table.size() < most_lines; ++listed) {
    const Change& change = changes[listed];
    const auto recent_callers =
        table.add(change, since_previous.changes, is_one_memory ? "" : change.memory + ": ", change.text());
    for (const Change& caller : leading(change.callers, std::min(most_callers, most_lines - table.size())))
      table.add(caller, recent_callers, "  via ",
                caller.path().empty() ? "(no further caller)" : line_text(caller.path()));
  }
  std::string text = process_section(now) + memory_section(now) + findings_line(now);
  if (table.size() == 0) return text + "\nNo call site has live memory\n";
  text += fmt::format("\nCall sites{}, with their growth since {}\n{}{}",
                      is_one_memory ? " of " + changes[0].memory : "", seconds_text(first.process.seconds),
                      table.text(columns), more_line(changes.size(), listed, "line"));
  for (const std::string& note : since_first.notes) text += "  " + note + '\n';
  return text;
}

void watch(const std::string& file, const std::optional<ProfileChoice::Memory>& memory) {
  constexpr std::chrono::milliseconds poll_interval{200};
  constexpr std::size_t rows_of_frame = 16;  // what a screen has besides its devices and call sites
  ReportPointer first;
  ReportPointer previous;
  ReportPointer now;
  FileVersion version = outdated_version(file);
  Screen screen;
  for (;; std::this_thread::sleep_for(poll_interval)) {
    // Asked before the file is looked at, so that a last report is not missed.
    const bool is_gone = now && has_vanished(now->process);
    const FileVersion latest = version_of(file);
    const bool is_new = latest && latest != version;
    if (is_new) {
      version = latest;
      previous = std::exchange(now, read_current(file));
      if (!first || !is_same_process(first->process, now->process)) first = previous = now;
    }
    if (!now) continue;
    if (is_new || screen != Screen()) {
      screen = Screen();
      const std::size_t taken = rows_of_frame + now->devices.size();
      screen.show(watch_text(*first, *previous, *now, memory, std::max(screen.rows(), taken + 1) - taken,
                             screen.columns()));
    }
    if (is_final(now->process)) return print_whole("The program has ended.\n");
    if (is_gone && !is_new) return print_whole("The program has ended without a last report.\n");
  }
}

}  // namespace zemem::cli::reports
