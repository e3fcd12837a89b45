#include "telemetry/holders.hpp"

#include <fmt/format.h>

#include "format/block_purpose.hpp"
#include "format/source_lines.hpp"
#include "telemetry/site_table.hpp"

namespace zemem {
namespace {

constexpr std::size_t most_holders = 3;
constexpr std::size_t most_callers = 3;
constexpr std::size_t most_frames = 3;

// "60 MiB in 2 blocks"
std::string amount_text(const Amount& amount) {
  return fmt::format("{} in {}{}", amount.bytes_text(), amount.mark(), counted(amount.blocks, "block"));
}

std::string estimate_text(const Amount& amount) {
  if (!amount.estimated) return "";
  const std::string error = amount.error_text();
  return error.empty() ? " (estimated)" : fmt::format(" (estimated to {})", error);
}

std::string path_text(const CallPath& path) {
  std::vector<std::string> frames;
  for (std::size_t depth = 0; depth < std::min(path.size(), most_frames); ++depth)
    frames.push_back(describe(*path[depth]));
  return frames.empty() ? "an unknown place" : fmt::to_string(fmt::join(frames, " < "));
}

template <typename Item>
Amount sum_after(const std::vector<Item>& items, std::size_t listed) {
  Amount rest;
  for (std::size_t index = listed; index < items.size(); ++index) rest += items[index].amount;
  return rest;
}

}  // namespace

NamedProfile name_profile(snapshot::Profile profile, Symbolizer& symbols, std::size_t most_sites) {
  for (; profile.sites.size() > most_named_sites; profile.sites.pop_back()) {
    ++profile.omitted_sites;
    profile.omitted_bytes += profile.sites.back().bytes;
  }
  NamedProfile named{std::move(profile)};
  for (snapshot::Site& site : named.profile.sites) {
    named.ids.push_back(as_stack_id(site.stack));
    site.stack = named.stacks.size();
    named.stacks.push_back(symbols.resolve(named.ids.back()));
  }
  limit_sites(named.profile, named.stacks, most_sites);
  return named;
}

std::vector<std::string> describe_holders(const snapshot::Profile& profile, Symbolizer& symbols) {
  const NamedProfile named = name_profile(profile, symbols);
  const std::vector<SourceLine> lines = add_up_by_line(named.profile.sites, named.stacks);
  std::vector<std::string> text;
  if (std::string purposes = describe_purposes(named.profile.sites, named.stacks); !purposes.empty())
    text.push_back(std::move(purposes));
  for (const SourceLine& line : std::span(lines).first(std::min(lines.size(), most_holders))) {
    text.push_back(fmt::format("Holder: {}{}{}, allocated by {}", amount_text(line.amount),
                               estimate_text(line.amount), kinds_text(line),
                               path_text(line.shared_path) + calls_text(line)));
    for (const Caller& caller : std::span(line.callers).first(std::min(line.callers.size(), most_callers))) {
      text.push_back(fmt::format("  {} via {}", amount_text(caller.amount),
                                 caller.frame != nullptr ? describe(*caller.frame) : "no further caller"));
    }
    if (line.callers.size() > most_callers) {
      text.push_back(fmt::format("  {} via {}", amount_text(sum_after(line.callers, most_callers)),
                                 counted(line.callers.size() - most_callers, "more caller")));
    }
  }
  Amount rest = sum_after(lines, most_holders);
  rest += {named.profile.omitted_bytes};
  if (rest.bytes != 0) text.push_back(fmt::format("Other lines hold {}.", rest.bytes_text()));
  return text;
}

}  // namespace zemem
