#include "cli/report/page.hpp"

#include <algorithm>

#include "cli/report/page_detail.hpp"
#include "cli/report/page_growth.hpp"
#include "cli/report/wording.hpp"
#include "format/block_purpose.hpp"
#include "format/call_name.hpp"
#include "format/function_name.hpp"
#include "format/snapshot_json.hpp"
#include "format/user_frame.hpp"
#include "page_template.hpp"

namespace zemem::cli::reports {
namespace {

using nlohmann::json;

// Only '<' can end a script element, and in JSON it occurs in strings alone, where it may be escaped.
std::string script_text(const json& value) {
  std::string text;
  for (const char letter : value.dump(-1, ' ', true, json::error_handler_t::replace)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

// Each distinct frame is written once. A stack has the indices of all its frames, and of its call path.
void add_stacks(json& data, const StackTable& table) {
  std::map<snapshot::Frame, std::size_t> frame_indices;
  std::map<std::string, std::size_t> line_numbers;
  json frames = json::array();
  const auto index_of = [&](const snapshot::Frame& frame, const FrameOwner& owner) {
    const auto [known, is_new] = frame_indices.try_emplace(frame, frames.size());
    if (is_new) {
      const std::string name = is_bare_kernel(frame) ? describe(frame) : short_function_name(frame.function);
      const std::size_t start = unqualified_start(name);
      frames.push_back(
          {{"scope", name.substr(0, start)},
           {"name", name.substr(start)},
           {"runtime", owner.name},
           {"full_name", frame.function},
           {"location", location_of(frame)},
           {"path", frame.file.empty() ? frame.library : frame.file},
           {"line", line_numbers.try_emplace(line_key(frame), line_numbers.size()).first->second}});
    }
    return known->second;
  };
  json stacks = json::array();
  for (const snapshot::Stack& stack : table.stacks()) {
    std::vector<std::size_t> all;
    std::vector<std::size_t> own;
    const std::vector<FrameOwner> owners = owners_of(stack);
    for (std::size_t depth = 0; depth < stack.size(); ++depth)
      all.push_back(index_of(stack[depth], owners[depth]));
    for (const snapshot::Frame* frame : call_path_of(stack)) own.push_back(all[frame - stack.data()]);
    stacks.push_back({{"all", all},
                      {"own", own},
                      {"call", users_call(stack, owners)},
                      {"calls_library", calls_library(owners)}});
  }
  data["frames"] = std::move(frames);
  data["stacks"] = std::move(stacks);
}

json ranks_json(const Merge& merge) {
  json ranks = json::array();
  for (const RankIndex index : merge.worst_first()) {
    const Rank& rank = merge.ranks()[index];
    ranks.push_back({{"index", index},
                     {"name", merge.name_of(index)},
                     {"file", rank.file},
                     {"host", rank.process.host},
                     {"moment", moment_of(rank.process)},
                     {"device", rank.device},
                     {"host_peak", rank.host_peak},
                     {"fullness", rank.fullness},
                     {"findings", rank.findings_text()},
                     {"finding_counts", rank.findings},
                     {"grave", rank.count(Severity::error) > 0 || rank.count(Severity::failure) > 0}});
  }
  return ranks;
}

void add_findings(json& data, const Merge& merge, StackTable& table) {
  StackTable::Import stacks(table, merge.stacks().stacks());
  json findings = json::array();
  for (const SharedFinding* shared : merge.findings()) {
    snapshot::Finding first = shared->first;
    for (snapshot::Place& place : first.places) place.stack = stacks.add(place.stack);
    json& finding = findings.emplace_back(first);
    finding["ranks"] = merge.names_of(shared->ranks);
    finding["shown_for"] = merge.name_of(shared->ranks.front());
  }
  std::vector<std::string> notes;
  for (const auto& [id, omitted] : merge.unlisted_findings()) notes.push_back(unlisted_text(omitted) + '.');
  if (merge.omitted_findings() > 0)
    notes.push_back(counted(merge.omitted_findings(), "more finding") + " left out of the merge.");
  data["findings"] = std::move(findings);
  data["finding_notes"] = notes;
}

}  // namespace

void Page::set_report(RankIndex rank, snapshot::Report report, std::size_t reports,
                      const ProfileChoice& choice) {
  // These come from the whole report, so that they agree with the text however much the page leaves out.
  const auto growth_in = [&](const snapshot::Memory& memory) {
    return growth_json(stacks_, growth_of(report, memory), most_samples_in_page(reports));
  };
  json growths = json::array();
  for (const snapshot::Device& device : report.devices) growths.push_back(growth_in(device.memory));
  growths.push_back(growth_in(report.host));
  json objects = objects_json(stacks_, report);

  auto [kept, is_abridged] = reduce_for_page(std::move(report), reports);
  // While the report's stack indices still point into its own stacks.
  const std::string blind_spot = blind_spot_note(kept);
  std::vector<std::string> purposes;
  purposes.reserve(kept.profiles.size());
  for (const snapshot::Profile& profile : kept.profiles)
    purposes.push_back(describe_purposes(profile.sites, kept.stacks));
  StackTable::Import stacks(stacks_, kept.stacks);
  for_each_stack_index(kept, [&](snapshot::StackIndex& index) { index = stacks.add(index); });

  // A page is made to be passed on, and does not show the arguments, which may be secret.
  kept.process.arguments.clear();
  json written = kept;
  for (std::size_t index = 0; index < kept.devices.size(); ++index)
    written["devices"][index]["memory"]["growth"] = std::move(growths[index]);
  written["host"]["growth"] = std::move(growths.back());
  written["objects"] = std::move(objects);
  if (const auto& later = kept.later_failure) {
    written["later_failure"] = {{"device", later->device},
                                {"id", later->id},
                                {"seconds", later->seconds},
                                {"message", later_failure_text(*later)},
                                {"stack", stacks_.add(later->frames)}};
  }
  for (std::size_t index = 0; index < kept.profiles.size(); ++index) {
    const snapshot::Profile& profile = kept.profiles[index];
    written["profiles"][index].update({{"memory", memory_of(kept, profile)},
                                       {"label", moment_of(kept, profile)},
                                       {"title", title_of(kept, profile)},
                                       {"purposes", purposes[index]},
                                       {"pools_moment", pools_moment(profile)}});
  }
  const snapshot::Profile* chosen = choose_profile(kept, choice);
  written["first_profile"] = chosen == nullptr ? json() : json(chosen - kept.profiles.data());
  written["estimate_note"] = estimate_note(kept);
  written["blind_spot_note"] = blind_spot;
  written["abridged"] = is_abridged;
  reports_.resize(std::max<std::size_t>(reports_.size(), rank + 1));
  reports_[rank] = script_text(written);
}

void Page::set_comparisons(std::span<const Comparison> comparisons) {
  json written = json::array();
  for (const Comparison& comparison : comparisons) written.push_back(comparison_json(stacks_, comparison));
  comparisons_ = script_text(written);
}

std::string Page::text(const Merge& merge) {
  json shared{{"ranks", ranks_json(merge)},
              {"absent_ranks", merge.absent_ranks()},
              {"deviations_in_error", deviations_in_error}};
  add_findings(shared, merge, stacks_);
  add_stacks(shared, stacks_);

  // One line of JSON for each part, so that the page parses a rank only when it is opened.
  const std::size_t gap = page_template.find(page_data_marker);
  std::string page(page_template.substr(0, gap));
  page.append(script_text(shared)).append("\n").append(comparisons_);
  for (const std::string& report : reports_) page.append("\n").append(report);
  return page.append(page_template.substr(gap + page_data_marker.size()));
}

}  // namespace zemem::cli::reports
