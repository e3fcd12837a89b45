// zemem report: reads report files and prints, searches, compares or draws them.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace zemem::cli {

struct ReportRequest {
  std::vector<std::string> files;
  std::optional<std::string> html;
  std::optional<std::string> address;  // as typed, like the memory and the moment
  std::optional<std::string> folded;
  std::optional<std::string> memory;
  std::optional<std::string> moment;
  bool diff = false;
  bool watch = false;
};

// Prints its own errors, and returns the exit status.
int report_command(const ReportRequest& request);

}  // namespace zemem::cli
