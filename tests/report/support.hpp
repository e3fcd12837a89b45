// Reports to start from, and the command run on files in a scratch folder.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "cli/report/command.hpp"
#include "format/snapshot.hpp"

namespace zemem::report_tests {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Where things are in the sample.
inline constexpr Address weights_address = 0xffff'8000'0000'0000;  // 512 MiB, live
inline constexpr Address scratch_address = 0xff00'ffff'4000'0000;  // 1,000,000 bytes, freed
inline constexpr Address slab_address = 0x7f00'0020'0000;          // slots of 512 bytes: LLFL....

// A process that filled a 1 GiB budget, was refused once, and leaked.
snapshot::Report sample_report();
// The same process, with no findings and this peak.
snapshot::Report quiet_rank(std::int64_t rank, Bytes peak);
using FunctionAndLine = std::pair<std::string, std::uint32_t>;  // in model.cpp
snapshot::StackIndex add_stack(snapshot::Report& report, const std::vector<FunctionAndLine>& frames);
// A quiet process with these call sites, both at its peak and live.
snapshot::Report with_sites(const std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>>& sites);
// As large as the layer writes them: a million live blocks.
snapshot::Report largest_report();
// The sample with `text` in every place that the program or its user can name.
snapshot::Report report_named(const std::string& text);

std::string json_of(const snapshot::Report& report);
std::string contents_of(const std::string& path);
std::size_t occurrences(std::string_view text, std::string_view part);

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

Outcome run(const cli::ReportRequest& request);

class InScratchFolder : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  std::string path(const std::string& name) const { return folder_ / name; }
  // These return the path.
  std::string save(const std::string& name, std::string_view text) const;
  std::string save(const std::string& name, const snapshot::Report& report) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace zemem::report_tests
