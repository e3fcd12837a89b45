#include "format/json_text.hpp"

#include "format/snapshot_json.hpp"

namespace zemem {
namespace {
std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}
}  // namespace

std::string to_json_text(const snapshot::Report& report) {
  nlohmann::json document = report;
  // The stacks of a framework are deep and share most of their frames, so a stack is a list of indices.
  nlohmann::json frames = nlohmann::json::array();
  std::vector<std::vector<std::size_t>> stacks;
  std::map<snapshot::Frame, std::size_t> indices;
  for (const snapshot::Stack& stack : report.stacks) {
    std::vector<std::size_t>& written = stacks.emplace_back();
    for (const snapshot::Frame& frame : stack) {
      const auto [known, is_new] = indices.try_emplace(frame, frames.size());
      if (is_new) frames.emplace_back(frame);
      written.push_back(known->second);
    }
  }
  document["frames"] = std::move(frames);
  document["stacks"] = stacks;
  if (report.later_failure) document["later_failure"] = *report.later_failure;
  return dump(document) + '\n';
}

std::string to_json_text(const snapshot::LaterFailure& failure) { return dump(failure); }

std::string to_json_text(const snapshot::LoggedFinding& finding) { return dump(finding); }

std::string to_json_string(std::string_view text) { return dump(text); }

}  // namespace zemem
