#include "format/source_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "format/call_name.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

struct Path {
  const CallPath* frames;
  const snapshot::Site* site;
  std::string_view library_call;
  const snapshot::Stack* stack;

  // Empty past the path's end.
  std::string key_at(std::size_t depth) const {
    return depth < frames->size() ? line_key(*(*frames)[depth]) : "";
  }
};

CallPath path_through(const snapshot::Stack& stack, std::span<const FrameOwner> owners) {
  CallPath path;
  for (std::size_t depth = first_user_frame(stack, owners); depth < stack.size(); ++depth) {
    if (path.empty() || !owners[depth].is_folded) path.push_back(&stack[depth]);
  }
  return path;
}

// The paths begin on the same line.
SourceLine sum_of(std::span<const Path> paths) {
  const Path& first = paths.front();
  std::size_t shared = 0;
  const auto is_like_first = [&](const Path& path) { return path.key_at(shared) == first.key_at(shared); };
  while (shared < first.frames->size() && std::ranges::all_of(paths, is_like_first)) ++shared;

  SourceLine line;
  line.shared_path.assign(first.frames->begin(), first.frames->begin() + static_cast<std::ptrdiff_t>(shared));
  std::map<std::string, Caller> callers;
  for (const Path& path : paths) {
    line.amount += Amount::of(*path.site);
    line.stacks.push_back(path.stack);
    line.kinds.insert(path.site->kind);
    if (!path.library_call.empty()) line.library_calls.emplace(path.library_call);
    Caller& caller = callers[path.key_at(shared)];
    if (shared < path.frames->size()) caller.frame = (*path.frames)[shared];
    caller.amount += Amount::of(*path.site);
    caller.stacks.push_back(path.stack);
  }
  if (callers.size() == 1) return line;
  for (const auto& [key, caller] : callers) line.callers.push_back(caller);
  std::ranges::stable_sort(line.callers, std::greater{},
                           [](const Caller& each) { return each.amount.bytes; });
  return line;
}

}  // namespace

Bytes error_of(snapshot::Variance variance) {
  return static_cast<Bytes>(
      std::min(deviations_in_error * std::sqrt(std::max(variance.square_bytes, 0.0)), 1e18));
}

std::string Amount::error_text() const {
  const Bytes error = error_of(variance);
  return error > bytes / 200 ? zemem::error_text(error) : "";
}

Amount& Amount::operator+=(const Amount& more) {
  // The sums stop at 2^64-1, which only a damaged report reaches.
  bytes += std::min(more.bytes, ~bytes);
  blocks += std::min(more.blocks, ~blocks);
  estimated = estimated || more.estimated;
  variance += more.variance;
  return *this;
}

CallPath call_path_of(const snapshot::Stack& stack) { return path_through(stack, owners_of(stack)); }

std::string line_key(const snapshot::Frame& frame) {
  if (!frame.file.empty()) return fmt::format("{}:{}", frame.file, frame.line);
  return fmt::format("{}+{:#x} {}", frame.library, frame.offset.value, frame.function);
}

std::string kinds_text(const SourceLine& line) {
  const auto is_usual = [](const std::string& kind) {
    return kind.empty() || kind == "device" || kind == "host";
  };
  if (std::ranges::all_of(line.kinds, is_usual)) return "";
  return fmt::format(" [{}]", printable(fmt::format("{:.60}", fmt::to_string(fmt::join(line.kinds, ", ")))));
}

std::string calls_text(const SourceLine& line) {
  if (line.library_calls.empty()) return "";
  return printable(fmt::format(", via {:.120}", fmt::to_string(fmt::join(line.library_calls, " and "))));
}

std::vector<SourceLine> add_up_by_line(std::span<const snapshot::Site> sites,
                                       std::span<const snapshot::Stack> stacks) {
  std::map<snapshot::StackIndex, std::pair<CallPath, std::string>> paths_and_calls;
  std::map<std::string, std::vector<Path>> by_line;
  for (const snapshot::Site& site : sites) {
    const auto [known, is_new] = paths_and_calls.try_emplace(site.stack);
    if (is_new && site.stack) {
      const snapshot::Stack& stack = stacks[*site.stack];
      const std::vector<FrameOwner> owners = owners_of(stack);
      known->second = {path_through(stack, owners), calls_library(owners) ? users_call(stack, owners) : ""};
    }
    const Path path{&known->second.first, &site, known->second.second,
                    site.stack ? &stacks[*site.stack] : nullptr};
    by_line[path.key_at(0)].push_back(path);
  }
  std::vector<SourceLine> lines;
  lines.reserve(by_line.size());
  for (const auto& [key, paths] : by_line) lines.push_back(sum_of(paths));
  std::ranges::stable_sort(lines, std::greater{}, [](const SourceLine& line) { return line.amount.bytes; });
  return lines;
}

void limit_sites(snapshot::Profile& profile, std::vector<snapshot::Stack>& stacks, std::size_t most) {
  std::vector<snapshot::Site>& sites = profile.sites;
  std::ranges::stable_sort(sites, std::greater{}, &snapshot::Site::bytes);
  if (sites.size() <= most) return;

  struct Rest {
    snapshot::Site first;
    Amount amount;
    std::uint64_t sites = 0;
  };
  std::map<std::pair<std::string, std::string>, Rest> by_line_and_kind;
  for (const snapshot::Site& site : std::span(sites).subspan(most)) {
    const CallPath path = site.stack ? call_path_of(stacks[*site.stack]) : CallPath{};
    Rest& rest =
        by_line_and_kind.try_emplace({path.empty() ? "" : line_key(*path.front()), site.kind}, Rest{site})
            .first->second;
    rest.amount += Amount::of(site);
    ++rest.sites;
  }
  std::vector<Rest> rests;
  rests.reserve(by_line_and_kind.size());
  for (const auto& [key, rest] : by_line_and_kind) rests.push_back(rest);
  std::ranges::stable_sort(rests, std::greater{}, [](const Rest& rest) { return rest.amount.bytes; });

  sites.resize(most);
  for (const auto& [first, amount, count] : rests) {
    if (sites.size() == 2 * most) {
      profile.omitted_sites += count;
      profile.omitted_bytes += amount.bytes;
      continue;
    }
    sites.push_back(
        {first.stack, first.kind, amount.bytes, amount.blocks, amount.estimated, amount.variance});
    if (count == 1 || !first.stack || stacks[*first.stack].empty()) continue;
    const snapshot::Frame line = *call_path_of(stacks[*first.stack]).front();
    sites.back().stack = stacks.size();
    stacks.push_back({line, {.function = other_callers}});
  }
  std::ranges::stable_sort(sites, std::greater{}, &snapshot::Site::bytes);
}

}  // namespace zemem
