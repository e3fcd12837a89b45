#include "report/support.hpp"

#include <fstream>
#include <sstream>

#include "format/json_text.hpp"
#include "support/text.hpp"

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
  report.devices[0].memory.growth = {{0.5, {{0, 512 * MiB, false}}, 0},
                                     {1, {{0, 512 * MiB, false}, {1, 384 * MiB, false}, {3, 1200, true}}, 0},
                                     {2, {{0, 512 * MiB, false}, {3, 900, true}}, 0}};
  const snapshot::Slab slab{
      {slab_address}, 2 * MiB, 900, 3, 3, std::vector<snapshot::Run>{{0, 512, "LLFL...."}}};
  report.pools = {{0, "device", true, 2 * MiB, 900, 3, {slab}, 0}};
  const snapshot::Site weights{0, "device", 512 * MiB, 1, false};
  const std::vector<snapshot::Site> at_peak{
      weights, {1, "device", 384 * MiB, 1, false}, {3, "device", 1200, 4, true}};
  const snapshot::Failure failure{1, "over-budget", "zeMemAllocDevice of 256 MiB failed",
                                  4, report.pools,  1.25};
  report.profiles = {{0, "failure", 1.25, 896 * MiB, 900 * MiB, at_peak, 0, 0, failure},
                     {0, "peak", 1, 896 * MiB, 900 * MiB, at_peak},
                     {0, "live", 2.5, usage.requested, usage.held, {weights, {3, "device", 900, 3, true}}}};
  report.profiles[1].near_peak = {1, report.pools};
  report.objects = {{{"kernel", "peak", 2, {{0, 2}}}, {"kernel", "live", 1, {{0, 1}}}}};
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

snapshot::StackIndex add_stack(snapshot::Report& report, const std::vector<FunctionAndLine>& frames) {
  snapshot::Stack& stack = report.stacks.emplace_back();
  for (const auto& [function, line] : frames)
    stack.push_back({function, "/src/model.cpp", line, "/opt/app", {line}});
  return report.stacks.size() - 1;
}

snapshot::Report with_sites(const std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>>& sites) {
  snapshot::Report report = quiet_rank(0, 900 * MiB);
  report.process.rank.reset();
  std::vector<snapshot::Site> added;
  added.reserve(sites.size());
  Bytes requested = 0;
  for (const auto& [frames, bytes] : sites) {
    added.push_back({add_stack(report, frames), "device", bytes, 1, false});
    requested += bytes;
  }
  for (snapshot::Profile& profile : report.profiles) {
    profile.sites = added;
    profile.requested = requested;
  }
  return report;
}

snapshot::Report quiet_rank(std::int64_t rank, Bytes peak) {
  snapshot::Report report = sample_report();
  report.process.rank = rank;
  report.findings.clear();
  report.profiles.erase(report.profiles.begin());
  report.profiles[0].near_peak.reset();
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
  report.profiles[0].failure = snapshot::Failure{1, "over-budget", "failed", 4, report.pools, 1.25};
  pool.slabs.resize(1);
  for (std::uint32_t line = 1000; line < 2000; ++line)
    report.profiles[0].sites.push_back(
        {add_stack(report, {{"small", line}, {"main", 12}}), "device", KiB, 1, true});
  report.findings.resize(1000, report.findings[0]);
  return report;
}

snapshot::Report report_named(const std::string& text) {
  snapshot::Report report = sample_report();
  report.process.host = report.process.command = report.process.reason = report.process.zemem = text;
  report.settings = {{text, text}};
  report.devices[0].name = report.pools[0].kind = text;
  for (snapshot::Stack& stack : report.stacks) stack = {{text, text, 1, text, {}}, {"", "", 0, text, {}}};
  for (snapshot::Profile& profile : report.profiles) profile.sites[0].kind = text;
  report.profiles[0].failure = snapshot::Failure{2, text, text, 4, report.pools, 1.25};
  report.later_failure = {0, 3, 2, text, text, report.stacks[0]};
  report.objects = {{{text, "peak", 50, {{0, 50}}}}};
  report.omitted_findings = {{text, text, 1, 1, 1}};
  for (snapshot::Block& block : report.blocks) block.kind = text;
  for (snapshot::Call& call : report.recent_calls) call.function = text;
  for (snapshot::Finding& finding : report.findings) {
    finding.id = finding.message = finding.advice = finding.places[0].label = text;
    finding.details = {text};
  }
  report.findings[0].severity = text;
  return report;
}

std::string json_of(const snapshot::Report& report) { return std::string(trimmed(to_json_text(report))); }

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
