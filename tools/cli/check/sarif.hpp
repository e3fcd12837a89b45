// A run's findings in SARIF 2.1.0, the format that code scanning services read.
#pragma once

#include <filesystem>
#include <string>

#include "cli/check/collected_run.hpp"

namespace zemem::cli {

// Source files under `root` get relative paths, which is how a service finds them in its checkout.
// `is_conclusive` is false if the run was cut short or checked nothing.
std::string sarif_text(const CollectedRun& run, const std::filesystem::path& root, bool is_conclusive);

}  // namespace zemem::cli
