#include "cli/report/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <future>
#include <thread>

#include "cli/report/answer.hpp"
#include "cli/report/files.hpp"
#include "cli/report/page.hpp"
#include "cli/report/parse.hpp"
#include "cli/report/search.hpp"
#include "cli/report/summary.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace reports {
namespace {

constexpr int bad_input_status = 2;

void complain(const std::string& file, const BadFile& problem) {
  fmt::print(stderr, "zemem: {} {}\n", file.empty() ? "''" : printable(file), problem.what());
}

struct Loaded {
  snapshot::Report report;
  std::optional<Answer> answer;
};

Loaded load(const std::string& file, std::optional<Address> address) {
  Loaded loaded{parse_report(read_report_text(file))};
  if (address) loaded.answer = answer_from(loaded.report, *address);
  return loaded;
}

struct Gathered {
  Merge merge;
  Answers answers;
  Loaded worst;
  std::size_t bad_files = 0;
};

// Merges the files in the order given, while other threads already parse the next few.
Gathered gather(const std::vector<std::string>& files, std::optional<Address> address) {
  const std::size_t most_ahead = std::clamp(std::thread::hardware_concurrency(), 2U, 8U);
  Gathered gathered;
  std::deque<std::future<Loaded>> ahead;
  auto unstarted = files.begin();
  for (const std::string& file : files) {
    while (unstarted != files.end() && ahead.size() < most_ahead) {
      ahead.push_back(std::async(std::launch::async | std::launch::deferred, load, *unstarted++, address));
    }
    try {
      Loaded loaded = ahead.front().get();
      const auto rank = static_cast<RankIndex>(gathered.merge.ranks().size());
      if (loaded.answer) gathered.answers.add(rank, std::move(*loaded.answer));
      if (gathered.merge.add(file, loaded.report)) gathered.worst = std::move(loaded);
    } catch (const BadFile& problem) {
      complain(file, problem);
      ++gathered.bad_files;
    }
    ahead.pop_front();
  }
  return gathered;
}

bool print_whole(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return true;
  fmt::print(stderr, "zemem: cannot write to standard output: {}\n", std::strerror(errno));
  return false;
}

// Returns whether all went well. Throws BadValue for a bad --address, and BadFile for a bad --html.
bool carry_out(const ReportRequest& request) {
  std::optional<Address> address;
  if (request.address) address = parse_address(*request.address);
  if (request.html) require_room_for_page(*request.html, request.files);

  const Gathered gathered = gather(distinct_files(request.files), address);
  const Merge& merge = gathered.merge;
  if (merge.ranks().empty()) return false;
  // The page is written before the summary, because closing a pager early ends this process with SIGPIPE.
  if (request.html) write_for_owner(*request.html, page_text(merge, gathered.worst.report));
  const bool printed =
      print_whole(address ? gathered.answers.text(merge) : summary_text(merge, gathered.worst.report));
  if (request.html) fmt::print(stderr, "zemem: wrote {}\n", printable(*request.html));
  if (gathered.bad_files > 0) {
    fmt::print(stderr, "zemem: left out {} of {} files\n", gathered.bad_files,
               gathered.bad_files + merge.ranks().size());
  }
  return printed && gathered.bad_files == 0;
}

}  // namespace
}  // namespace reports

int report_command(const ReportRequest& request) {
  try {
    if (reports::carry_out(request)) return 0;
  } catch (const BadValue& problem) {
    fmt::print(stderr, "zemem: --address '{}': {}. Give it as 0x7f3a00001000 or 7f3a00001000\n",
               printable(request.address.value_or("")), problem.what());
  } catch (const reports::BadFile& problem) {
    reports::complain(request.html.value_or(""), problem);
  }
  return reports::bad_input_status;
}

}  // namespace zemem::cli
