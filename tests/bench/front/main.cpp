// zemem_bench: measures zemem beside its peers, and prints the table of targets.
#include <fmt/format.h>
#include <fnmatch.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>

#include "front/output.hpp"
#include "front/workers.hpp"
#include "support/text.hpp"

namespace zemem::bench {
namespace {

std::vector<Row> chosen_rows(const std::vector<std::string>& patterns) {
  const auto matches = [](const std::string& pattern, const Row& row) {
    return fnmatch(pattern.c_str(), row.id.c_str(), 0) == 0;
  };
  std::vector<Row> rows = all_rows();
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(rows, [&](const Row& row) { return matches(pattern, row); })) continue;
    throw std::runtime_error(fmt::format("no row is named '{}'; --list shows them", printable(pattern)));
  }
  std::erase_if(rows, [&](const Row& row) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) { return matches(pattern, row); });
  });
  return rows;
}

Outcome measure_row(Workers& workers, const Row& row) {
  fmt::print(stderr, "measuring {}\n", row.id);
  workers.measure(row.workload, row.field);
  Outcome outcome{row};
  for (const Contender contender : row.field) {
    outcome.figures[contender] = workers.figure(row.workload, contender, row.figure);
  }
  std::optional<double> reference;
  if (row.reference) {
    workers.measure(*row.reference, {&row.judged, 1});
    reference = workers.figure(*row.reference, row.judged, row.figure);
  }
  outcome.result = result_of(outcome, reference);
  return outcome;
}

bool has_failure(const Outcome& outcome) {
  return !outcome.result ||
         std::ranges::any_of(outcome.figures, [](const auto& entry) { return !entry.second; });
}

int bench_command(int count, char** arguments) {
  CLI::App app(
      "Measures zemem, UMF, mimalloc and the bare driver, on Intel's driver as a pvc and on the simulator.",
      "zemem_bench");
  app.footer("The status is 1 if something could not be measured. A missed target does not change it.");
  std::vector<std::string> patterns{"*"};
  unsigned rounds = 6;
  bool quick = false;
  bool list = false;
  std::string chart;
  std::string baseline;
  app.add_option("ROW", patterns, "Rows to run, such as pair or 'churn-*' [all]");
  app.add_flag("--list", list, "Name the rows, and run nothing");
  app.add_flag("--quick", quick, "Only the contenders that a row's verdict needs");
  app.add_option("--rounds", rounds, "Processes for each timed figure, of which the best counts [6]")
      ->check(CLI::Range(1, 100));
  app.add_option("--chart", chart, "Write an SVG chart of the ratios")->type_name("FILE");
  app.add_option("--baseline", baseline, "Also measure this zemem command, such as an earlier release's")
      ->check(CLI::ExistingFile);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  std::vector<Row> rows = chosen_rows(patterns);
  if (list) {
    for (const Row& row : rows) fmt::print("{:<16} {}\n", row.id, row.title);
    return 0;
  }
  std::erase_if(rows, [](const Row& row) {
    if (is_installed(row.workload.program)) return false;
    fmt::print(stderr, "skipping {}; `tests/frameworks/run --install dpnp` installs what it needs\n", row.id);
    return true;
  });
  Workers workers(rounds, baseline);
  std::vector<Outcome> outcomes;
  for (Row& row : rows) {
    if (quick) std::erase_if(row.field, [&](Contender contender) { return !row.verdict_needs(contender); });
    // A release may be too old to run SYCL programs.
    if (!baseline.empty() && row.workload.program == Program::level_zero)
      row.field.push_back(row.judged == Contender::zemem ? Contender::baseline : Contender::baseline_full);
    outcomes.push_back(measure_row(workers, row));
  }
  fmt::print(
      "\nTimes are for one allocation with its free, or one append. The driver's are a simulation's.\n\n");
  const auto details =
      std::ranges::find_if(outcomes, [](const Outcome& one) { return !one.row.is_for_users; });
  for (const std::span<const Outcome> table :
       {std::span(outcomes.begin(), details), std::span(details, outcomes.end())}) {
    if (!table.empty()) fmt::print("{}\n", markdown_table(table));
  }
  fmt::print("Targets met: {} of {}.\n", std::ranges::count_if(outcomes, &Outcome::met),
             std::ranges::count_if(rows, [](const Row& row) { return row.target.has_value(); }));
  if (!chart.empty() && !(std::ofstream(chart) << svg_chart(outcomes) << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + printable(chart));
  }
  return std::ranges::any_of(outcomes, has_failure) ? 1 : 0;
}

}  // namespace
}  // namespace zemem::bench

int main(int count, char** arguments) {
  try {
    return zemem::bench::bench_command(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "zemem_bench: %s\n", error.what());
    return 2;
  }
}
