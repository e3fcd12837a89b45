#include "cli/report/answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/search.hpp"
#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

std::string position_in(const Match& match) {
  if (match.sought < match.range.base) return exact_size(match.distance()) + " before";
  const Bytes offset = match.sought - match.range.base;
  if (match.distance() == 0) return offset == 0 ? "at the start of" : exact_size(offset) + " into";
  return offset == match.range.size ? "the first byte after"
                                    : exact_size(offset - match.range.size) + " past the end of";
}

std::string match_lines(const snapshot::Report& report, const Match& match) {
  std::string text = fmt::format("{:#x} is {} a {} block\n", match.sought, position_in(match),
                                 match.live ? "live" : "freed");
  const std::string range = fmt::format("{:#x}-{:#x}", match.range.base, match.range.end());
  if (const snapshot::Block* block = match.block) {
    return text +
           fmt::format("  {}: {} of {}{}\n", range, exact_size(block->size),
                       memory_name(block->kind, block->device), block->pooled ? ", pooled" : "") +
           labelled_stack("freed at", report.stacks, block->freed_at) +
           labelled_stack("allocated at", report.stacks, block->allocated_at);
  }
  return text +
         fmt::format("  {}: a pool's slot for up to {} of {}\n", range, exact_size(match.range.size),
                     memory_name(match.pool->kind, match.pool->device)) +
         "  The report does not list this block, so its own size and stacks are unknown.\n" +
         labelled_stack("its slab was opened at", report.stacks, match.slab->opened_at);
}

// The blocks to show: those that contain the address, or else its neighbours, nearest first. For a
// page-aligned address, the blocks that begin later in that page follow.
std::vector<Match> matches_to_show(const Surroundings& found) {
  std::vector<Match> matches = found.at;
  if (matches.empty()) {
    for (const std::optional<Match>& side : {found.below, found.above}) {
      if (side) matches.push_back(*side);
    }
    std::ranges::stable_sort(matches, {}, &Match::distance);
    if (matches.size() == 2 && matches.back().distance() > neighbourhood) matches.pop_back();
  }
  for (const Match& match : found.in_page) {
    const auto same = [&](const Match& other) {
      return other.range.base == match.range.base && other.live == match.live;
    };
    if (std::ranges::none_of(matches, same)) matches.push_back(match);
  }
  return matches;
}

Nearness nearness_of(const std::vector<Match>& matches) {
  if (matches.empty() || matches.front().distance() > neighbourhood) return Nearness::far;
  if (matches.front().distance() > 0) return Nearness::next_to;
  return matches.front().live ? Nearness::in_live : Nearness::in_freed;
}

std::string interpretation_notes(const Surroundings& found, const std::vector<Match>& matches,
                                 Address typed) {
  std::string text;
  if (!matches.empty() && matches.front().sought != typed) {
    text += fmt::format("Taking {:#x} as {:#x}: drivers often print an address without its top bits.\n",
                        typed, matches.front().sought);
  }
  if (typed % fault_page_size == 0 && nearness_of(matches) != Nearness::far) {
    text += "The address is page-aligned, so the access may have been anywhere in its page";
    text += found.all_in_page == 0
                ? ".\n"
                : fmt::format(": {} later in its {}.\n",
                              found.all_in_page == 1 ? "1 block begins"
                                                     : fmt::format("{} blocks begin", found.all_in_page),
                              brief_size(fault_page_size));
  }
  return text;
}

std::string calls_lines(const Surroundings& found) {
  constexpr std::size_t most_calls = 6;
  std::vector<Row> rows;
  for (const snapshot::Call* call : std::span(found.calls).last(std::min(found.calls.size(), most_calls))) {
    rows.push_back({shown(call->function, 60), fmt::format("{:#x}", call->address.value),
                    call->size == 0 ? "" : brief_size(call->size), fmt::format("thread {}", call->thread)});
  }
  return rows.empty() ? "" : "\nRecent calls with this address\n" + table_lines("<<><", rows);
}

std::string caveat_lines(const snapshot::Report& report, const Surroundings& found, Nearness nearness) {
  std::string text;
  if (found.slab != nullptr && found.at.empty()) {
    text += fmt::format("The address is in the pool's slab at {:#x}{}.\n", found.slab->address.value,
                        found.slab->runs ? ", outside its blocks" : "");
  }
  if (nearness != Nearness::in_live) {
    if (found.slab != nullptr && !found.slab->runs) {
      text += "The report had no room for the slots of this slab, so a block may be missing here.\n";
    }
    std::uint64_t omitted_slabs = 0;
    for (const snapshot::Pool& pool : report.pools)
      omitted_slabs += std::min(pool.omitted_slabs, ~omitted_slabs);
    if (found.slab == nullptr && (report.omitted_blocks > 0 || omitted_slabs > 0)) {
      text += fmt::format("The report leaves out {} and {}, which may hold the address.\n",
                          counted(report.omitted_blocks, "live block"), counted(omitted_slabs, "slab"));
    }
    if (found.at.empty()) text += "Only the latest freed blocks are in a report.\n";
  }
  if (!is_final(report.process)) {
    text += fmt::format("The report was written {}; later allocations and frees are not in it.\n",
                        moment_of(report.process));
  }
  return text.empty() ? "" : '\n' + text;
}

}  // namespace

Answer answer_from(const snapshot::Report& report, Address typed) {
  const Surroundings found = search(report, typed);
  const std::vector<Match> matches = matches_to_show(found);
  const Nearness nearness = nearness_of(matches);
  std::string text = interpretation_notes(found, matches, typed);
  if (nearness == Nearness::far) {
    text += fmt::format("No block is at {:#x} or within {} of it.{}\n", typed, brief_size(neighbourhood),
                        matches.empty() ? "" : " The nearest that the report lists:");
  }
  for (const Match& match : matches) {
    if (!text.empty()) text += '\n';
    text += match_lines(report, match);
  }
  return {nearness, text + calls_lines(found) + caveat_lines(report, found, nearness)};
}

void Answers::add(RankIndex rank, Answer answer) {
  const std::size_t most_texts = answer.nearness == Nearness::far ? 1 : 3;
  Groups& groups = by_nearness_[answer.nearness];
  if (const auto same = std::ranges::find(groups.kept, answer.text, &Group::text);
      same != groups.kept.end()) {
    same->ranks.push_back(rank);
  } else if (groups.kept.size() < most_texts) {
    groups.kept.push_back({std::move(answer.text), {rank}});
  } else {
    groups.others.push_back(rank);
  }
}

std::string Answers::text(const Merge& merge) const {
  if (merge.ranks().size() == 1) return by_nearness_.begin()->second.kept.front().text;
  constexpr std::array verdicts{"In a freed block", "In a live block", "Next to a block", "Near no block"};
  std::string overview;
  std::string details;
  for (const auto& [nearness, groups] : by_nearness_) {
    std::vector<RankIndex> ranks = groups.others;
    for (const Group& group : groups.kept) ranks.insert(ranks.end(), group.ranks.begin(), group.ranks.end());
    overview +=
        fmt::format("{}: {}\n", verdicts.at(static_cast<std::size_t>(nearness)), merge.names_of(ranks));
    if (nearness == Nearness::far && by_nearness_.size() > 1) break;
    for (const Group& group : groups.kept)
      details += fmt::format("\n== {}\n{}", merge.names_of(group.ranks), group.text);
    if (!groups.others.empty())
      details += fmt::format("\n== {}: give a file alone to see its answer\n", merge.names_of(groups.others));
  }
  return overview +
         "Each process has its own addresses, so only the answer for the process that faulted applies.\n" +
         details;
}

}  // namespace zemem::cli::reports
