#include "cli/report/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <thread>

#include "cli/report/answer.hpp"
#include "cli/report/diff.hpp"
#include "cli/report/diff_text.hpp"
#include "cli/report/files.hpp"
#include "cli/report/folded.hpp"
#include "cli/report/page.hpp"
#include "cli/report/parse.hpp"
#include "cli/report/search.hpp"
#include "cli/report/summary.hpp"
#include "cli/report/watch.hpp"
#include "cli/report/wording.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace reports {
namespace {

constexpr int bad_input_status = 2;
constexpr std::string_view standard_output = "-";

// Calls `action`, and puts the file's name before the text of a BadFile that it throws.
template <typename Action>
auto with_file(const std::string& file, Action action) {
  try {
    return action();
  } catch (const BadFile& problem) {
    throw BadRequest(fmt::format("{} {}", file.empty() ? "''" : printable(file), problem.what()));
  }
}

snapshot::Report load(const std::string& file) {
  return with_file(file, [&] { return parse_report(read_report_text(file)); });
}

void write_output(const std::string& file, std::string_view text) {
  with_file(file, [&] { write_for_owner(file, text); });
  fmt::print(stderr, "zemem: wrote {}\n", printable(file));
}

std::optional<Address> address_of(const ReportRequest& request) {
  if (!request.address) return std::nullopt;
  try {
    return parse_address(*request.address);
  } catch (const BadValue& problem) {
    throw BadRequest(fmt::format("--address '{}': {}. Give it as 0x7f3a00001000 or 7f3a00001000",
                                 printable(*request.address), problem.what()));
  }
}

struct Gathered {
  Merge merge;
  Answers answers;
  Page page;
  snapshot::Report worst;
  std::size_t bad_files = 0;
};

// Merges the files in the order given, while other threads already parse the next few.
Gathered gather(const std::vector<std::string>& files, std::optional<Address> address, bool for_page) {
  const std::size_t most_ahead = std::clamp(std::thread::hardware_concurrency(), 2U, 8U);
  Gathered gathered;
  std::deque<std::future<snapshot::Report>> ahead;
  auto unstarted = files.begin();
  for (const std::string& file : files) {
    while (unstarted != files.end() && ahead.size() < most_ahead)
      ahead.push_back(std::async(std::launch::async | std::launch::deferred, load, *unstarted++));
    try {
      snapshot::Report report = ahead.front().get();
      const auto rank = static_cast<RankIndex>(gathered.merge.ranks().size());
      if (address) gathered.answers.add(rank, answer_from(report, *address));
      // The caller adds the worst report to the page in full, and a single report is the worst.
      if (for_page && files.size() > 1) gathered.page.set_report(rank, report, files.size());
      if (gathered.merge.add(file, report)) gathered.worst = std::move(report);
    } catch (const BadRequest& problem) {
      fmt::print(stderr, "zemem: {}\n", problem.what());
      ++gathered.bad_files;
    }
    ahead.pop_front();
  }
  return gathered;
}

// Returns whether every file was good.
bool summarise(const ReportRequest& request, const ProfileChoice& choice) {
  const std::optional<Address> address = address_of(request);
  auto [merge, answers, page, worst, bad_files] =
      gather(distinct_files(request.files), address, request.html.has_value());
  if (merge.ranks().empty()) return false;
  const snapshot::Profile* chosen = choose_profile(worst, choice);

  // Files are written before the summary, because closing a pager early ends this process with SIGPIPE.
  if (request.html) {
    page.set_report(merge.worst_first().front(), worst, 1, choice);
    write_output(*request.html, page.text(merge));
  }
  const std::string folded = request.folded && chosen != nullptr ? folded_text(worst, *chosen) : "";
  if (request.folded == standard_output) {
    print_whole(folded);
  } else {
    if (request.folded) write_output(*request.folded, folded);
    print_whole(address ? answers.text(merge) : summary_text(merge, worst, choice));
  }
  if (bad_files > 0)
    fmt::print(stderr, "zemem: left out {} of {} files\n", bad_files, bad_files + merge.ranks().size());
  return bad_files == 0;
}

void show_difference(const ReportRequest& request, const ProfileChoice& choice) {
  if (request.files.size() != 2) throw BadRequest("--diff takes two reports: zemem report --diff OLD NEW");
  const std::array reports{load(request.files[0]), load(request.files[1])};
  const std::vector<Comparison> comparisons = compare(reports[0], reports[1], choice);
  std::string text;
  Merge merge;
  Page page;
  for (const RankIndex index : {0, 1}) {
    const snapshot::Process& process = reports.at(index).process;
    text += fmt::format("{} {}: {}, written {}\n", index == 0 ? "old" : "new", shown(request.files[index]),
                        shown(process.command, 200), moment_of(process));
    if (!request.html) continue;
    merge.add(request.files[index], reports.at(index));
    page.set_report(index, reports.at(index), reports.size(), choice);
  }
  if (request.html) {
    page.set_comparisons(comparisons);
    write_output(*request.html, page.text(merge));
  }
  for (const Comparison& comparison : comparisons) text += comparison_text(comparison);
  print_whole(text);
}

// Returns whether every file was good. Throws BadRequest, and std::system_error about standard output.
bool carry_out(const ReportRequest& request) {
  const ProfileChoice choice = parse_choice(request.memory, request.moment);
  const auto check_output = [&](std::string_view flag, const std::optional<std::string>& file) {
    if (file) with_file(*file, [&] { require_room_for_output(flag, *file, request.files); });
  };
  check_output("--html", request.html);
  check_output("--folded", request.folded);
  if (request.html && request.html == request.folded)
    throw BadRequest("--html and --folded name the same file");

  if (request.watch) {
    if (request.files.size() != 1) throw BadRequest("--watch takes one report");
    with_file(request.files[0], [&] { watch(request.files[0], choice.memory); });
    return true;
  }
  if (!request.diff) return summarise(request, choice);
  show_difference(request, choice);
  return true;
}

}  // namespace
}  // namespace reports

int report_command(const ReportRequest& request) {
  try {
    if (reports::carry_out(request)) return 0;
  } catch (const std::runtime_error& problem) {
    fmt::print(stderr, "zemem: {}\n", problem.what());
  }
  return reports::bad_input_status;
}

}  // namespace zemem::cli
