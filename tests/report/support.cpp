#include "report/support.hpp"

#include <fstream>
#include <sstream>

#include "format/snapshot_json.hpp"

namespace zemem::report_tests {
namespace {

snapshot::Stack stack_from(const std::string& function, std::uint32_t line) {
  return {{function, "/src/model.cpp", line, "/opt/app", {0x1000U + line}},
          {"main", "/src/main.cpp", 12, "/opt/app", {0x900}},
          {"", "", 0, "/lib/libc.so.6", {0x2724a}}};
}

}  // namespace

snapshot::Report sample_report() {
  const snapshot::Usage usage{512 * MiB + 900, 514 * MiB, 896 * MiB, 900 * MiB};
  snapshot::Report report;
  report.process = {4242, "node7", std::nullopt, "./app --steps 9", 1'700'000'000, 2.5, "exit", "0.1.0"};
  report.settings = {{"budget", "1GiB"}};
  report.totals = {usage, 2 * MiB, 200, 150, 4, 51, 2};
  report.devices = {
      {.name = "Test GPU",
       .total = 2 * GiB,
       .max_alloc = GiB,
       .usable = GiB,
       .budget = GiB,
       .memory = {usage,
                  {{"device", usage}},
                  {{0.5, 514 * MiB, 512 * MiB}, {1, 900 * MiB, 896 * MiB}, {2, 514 * MiB, 512 * MiB}}}}};
  report.stacks = {stack_from("load_weights", 88), stack_from("make_scratch", 120),
                   stack_from("drop_scratch", 131), stack_from("add_token", 40),
                   stack_from("grow_cache", 55)};
  report.sites = {{3, true, 900, 3, 1200}, {0, false, 512 * MiB, 1, 512 * MiB}, {1, false, 0, 0, 384 * MiB}};
  const snapshot::Slab slab{
      {slab_address}, 2 * MiB, 900, 3, 3, std::vector<snapshot::Run>{{0, 512, "LLFL...."}}};
  report.pools = {{0, "device", true, 2 * MiB, 900, 3, {slab}, 0}};
  report.blocks = {{{weights_address}, 512 * MiB, "device", 0, true, false, 0, std::nullopt},
                   {{slab_address}, 300, "device", 0, true, true, 3, std::nullopt},
                   {{scratch_address}, 1'000'000, "device", 0, false, false, 1, 2}};
  report.recent_calls = {{77, "zeMemAllocDevice", 1'000'000, {scratch_address}},
                         {77, "zeMemFree", 0, {scratch_address}}};
  report.findings = {{"leak",
                      "warning",
                      2.5,
                      1,
                      0,
                      "512 MiB in 1 block is live at exit",
                      {},
                      {{"allocated at", 0}},
                      "Free it."},
                     {"over-budget",
                      "failure",
                      1.25,
                      3,
                      0,
                      "zeMemAllocDevice of 256 MiB failed",
                      {"900 MiB of 1 GiB are held."},
                      {{"at", 4}},
                      "Raise --budget."}};
  return report;
}

snapshot::Report quiet_rank(std::int64_t rank, Bytes peak) {
  snapshot::Report report = sample_report();
  report.process.rank = rank;
  report.findings.clear();
  report.totals.usage.peak_held = report.devices[0].memory.usage.peak_held = peak;
  return report;
}

snapshot::Report largest_report() {
  snapshot::Report report = sample_report();
  report.totals.live_blocks = 1'000'000;
  snapshot::Pool& pool = report.pools[0];
  pool.slabs.resize(8192, pool.slabs[0]);
  for (std::size_t index = 0; index < pool.slabs.size(); ++index) {
    snapshot::Slab& slab = pool.slabs[index];
    slab.address.value += index * slab.size;
    std::vector<snapshot::Run> runs;
    for (Bytes offset = 0; runs.size() < 18; offset += 112 * KiB)
      runs.push_back({offset, 14 * KiB, "LLLFLLLL"});
    slab.runs = runs;
  }
  report.blocks.resize(5120, report.blocks[0]);
  report.sites.resize(1000, report.sites[0]);
  report.findings.resize(1000, report.findings[0]);
  return report;
}

snapshot::Report report_named(const std::string& text) {
  snapshot::Report report = sample_report();
  report.process.host = report.process.command = report.process.reason = report.process.zemem = text;
  report.settings = {{text, text}};
  report.devices[0].name = report.pools[0].kind = text;
  for (snapshot::Stack& stack : report.stacks) stack = {{text, text, 1, text, {}}, {"", "", 0, text, {}}};
  for (snapshot::Block& block : report.blocks) block.kind = text;
  for (snapshot::Call& call : report.recent_calls) call.function = text;
  for (snapshot::Finding& finding : report.findings) {
    finding.id = finding.message = finding.advice = finding.places[0].label = text;
    finding.details = {text};
  }
  report.findings[0].severity = text;
  return report;
}

std::string json_of(const snapshot::Report& report) { return nlohmann::json(report).dump(); }

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Outcome run(const cli::ReportRequest& request) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const int status = cli::report_command(request);
  return {status, testing::internal::GetCapturedStdout(), testing::internal::GetCapturedStderr()};
}

void InScratchFolder::SetUp() {
  std::string name = std::filesystem::temp_directory_path() / "zemem-report-XXXXXX";
  ASSERT_NE(mkdtemp(name.data()), nullptr);
  folder_ = name;
}

void InScratchFolder::TearDown() { std::filesystem::remove_all(folder_); }

std::string InScratchFolder::save(const std::string& name, std::string_view text) const {
  std::ofstream(path(name)) << text;
  return path(name);
}

std::string InScratchFolder::save(const std::string& name, const snapshot::Report& report) const {
  return save(name, json_of(report));
}

}  // namespace zemem::report_tests
