#include "cli/report/folded.hpp"

#include <fmt/format.h>

#include <map>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

std::string folded_frame(const snapshot::Frame& frame) {
  std::string text = describe(frame);
  // The format has no way to escape its separator.
  std::ranges::replace(text, ';', ':');
  return text;
}

}  // namespace

std::string folded_text(const snapshot::Report& report, const snapshot::Profile& profile) {
  std::map<std::string, Amount> stacks;
  for (const snapshot::Site& site : profile.sites) {
    std::vector<std::string> frames;
    if (site.stack)
      std::ranges::transform(report.stacks[*site.stack], std::back_inserter(frames), folded_frame);
    if (frames.empty()) frames.emplace_back("(no stack)");
    std::ranges::reverse(frames);
    if (site.estimated) frames.emplace_back("(estimated)");
    stacks[fmt::to_string(fmt::join(frames, ";"))] += Amount::of(site);
  }
  if (profile.omitted_sites > 0)
    stacks[fmt::format("({} not in the report)", counted(profile.omitted_sites, "call site"))] = {
        profile.omitted_bytes};
  std::string text;
  for (const auto& [frames, amount] : stacks) text += fmt::format("{} {}\n", frames, amount.bytes);
  return text;
}

}  // namespace zemem::cli::reports
