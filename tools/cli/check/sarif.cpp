#include "cli/check/sarif.hpp"

#include <fmt/format.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "cli/report/wording.hpp"
#include "format/user_frame.hpp"

namespace zemem::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* root_name = "SRCROOT";

std::string percent_encoded(std::string_view path) {
  std::string encoded;
  for (const unsigned char byte : path) {
    const bool is_plain = std::isalnum(byte) != 0 ||
                          std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    encoded += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

// In a SARIF message a brace starts a placeholder, unless it is doubled.
Json message_of(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '{' || letter == '}') escaped += letter;
    escaped += letter;
  }
  return {{"text", escaped}};
}

class SarifWriter {
 public:
  explicit SarifWriter(fs::path root) : root_(std::move(root)) {}

  Json result_of(const MergedFinding& merged) const {
    const snapshot::Finding& finding = merged.first.finding;
    Json result{{"ruleId", finding.id},
                {"level", merged.severity == Severity::error ? "error" : "warning"},
                {"message", message_of(full_message(merged))},
                {"locations", Json::array({main_location(merged)})},
                {"stacks", Json::array()},
                {"properties",
                 {{"severity", finding.severity},
                  {"arguments", merged.first.arguments},
                  {"tests", merged.tests},
                  {"processes", merged.pids.size()},
                  {"suppression", merged.suppression()}}}};
    for (const snapshot::Place& place : finding.places) {
      if (!place.stack) continue;
      Json frames = Json::array();
      for (const snapshot::Frame& frame : merged.first.stacks.at(*place.stack))
        frames.push_back({{"location", location_of(frame)}, {"module", frame.library}});
      result["stacks"].push_back({{"message", message_of(place.label)}, {"frames", std::move(frames)}});
    }
    return result;
  }

 private:
  static std::string full_message(const MergedFinding& merged) {
    const snapshot::Finding& finding = merged.first.finding;
    std::string text = finding.message + '.';
    for (const std::string& detail : finding.details) text += '\n' + detail;
    if (!finding.advice.empty()) text += '\n' + finding.advice;
    if (!merged.tests.empty()) text += "\nTest: " + *merged.tests.begin();
    return text;
  }

  // Empty if the file is outside the root.
  fs::path inside_root(const fs::path& file) const {
    // The root has no symbolic links, but the path that a compiler was given may have.
    std::error_code unreachable;
    for (const fs::path& path :
         {(root_ / file).lexically_normal(), fs::weakly_canonical(root_ / file, unreachable)}) {
      fs::path relative = path.lexically_relative(root_);
      if (!relative.empty() && *relative.begin() != "..") return relative;
    }
    return {};
  }

  Json artifact_of(const fs::path& file) const {
    if (const fs::path relative = inside_root(file); !relative.empty())
      return {{"uri", percent_encoded(relative.native())}, {"uriBaseId", root_name}};
    return {{"uri", "file://" + percent_encoded((root_ / file).lexically_normal().native())}};
  }

  Json location_of(const snapshot::Frame& frame) const {
    Json location{{"message", message_of(describe(frame))}};
    if (const std::string& file = frame.file.empty() ? frame.library : frame.file; !file.empty())
      location["physicalLocation"]["artifactLocation"] = artifact_of(file);
    if (!frame.file.empty() && frame.line != 0)
      location["physicalLocation"]["region"]["startLine"] = frame.line;
    return location;
  }

  // A code scanning service shows a result only if it has a file, and works best with a line of its checkout.
  // If the finding has no source file, the program itself is the location.
  Json main_location(const MergedFinding& merged) const {
    for (const snapshot::Stack& stack : merged.first.stacks) {
      for (const snapshot::Frame& frame : stack) {
        if (frame.line != 0 && !is_runtimes(frame) && !inside_root(frame.file).empty())
          return location_of(frame);
      }
    }
    if (const snapshot::Frame* frame = merged.user_frame();
        frame != nullptr && !(frame->file + frame->library).empty())
      return location_of(*frame);
    const std::vector<std::string>& arguments = merged.first.arguments;
    return {{"physicalLocation",
             {{"artifactLocation", artifact_of(arguments.empty() ? "." : arguments.front())}}}};
  }

  fs::path root_;
};

Json notifications_of(const CollectedRun& run) {
  Json notifications = Json::array();
  for (const std::string& remark : run.remarks)
    notifications.push_back({{"level", "note"}, {"message", message_of(remark)}});
  if (const std::uint64_t missing = run.unlisted_errors + run.undescribed_processes; missing != 0) {
    notifications.push_back(
        {{"level", "error"},
         {"message", message_of(counted(missing, "more error") + " had no description.")}});
  }
  return notifications;
}

}  // namespace

std::string sarif_text(const CollectedRun& run, const fs::path& root, bool is_conclusive) {
  const SarifWriter writer(root);
  Json results = Json::array();
  std::set<std::string> ids;
  for (const MergedFinding& merged : run.findings) {
    results.push_back(writer.result_of(merged));
    ids.insert(merged.first.finding.id);
  }
  Json rules = Json::array();
  for (const std::string& id : ids) rules.push_back({{"id", id}, {"shortDescription", message_of(id)}});

  Json one_run;
  one_run["tool"]["driver"] = {{"name", "zemem"}, {"version", ZEMEM_VERSION}, {"rules", std::move(rules)}};
  one_run["invocations"] = Json::array(
      {{{"executionSuccessful", is_conclusive}, {"toolExecutionNotifications", notifications_of(run)}}});
  one_run["originalUriBaseIds"][root_name]["uri"] = "file://" + percent_encoded((root / "").native());
  one_run["results"] = std::move(results);
  const Json document{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                      {"version", "2.1.0"},
                      {"runs", Json::array({std::move(one_run)})}};
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace zemem::cli
