#include "cli/report/stack_table.hpp"

#include <algorithm>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {

std::size_t StackTable::Import::fingerprint(snapshot::StackIndex index) {
  if (!index || source_[*index].empty()) return 0;
  const auto [known, is_new] = fingerprints_.try_emplace(*index);
  if (is_new) {
    std::string names;
    for (const snapshot::Frame& frame : source_[*index])
      names += frame.function + '\0' + location_of(frame) + '\0';
    known->second = std::hash<std::string>{}(names);
  }
  return known->second;
}

snapshot::StackIndex StackTable::Import::add(snapshot::StackIndex index) {
  constexpr std::size_t most_frames = 512;
  if (!index || source_[*index].empty()) return std::nullopt;
  const auto [known, is_new] = table_.by_fingerprint_.try_emplace(fingerprint(index), table_.stacks_.size());
  if (is_new) {
    const auto frames = leading(source_[*index], most_frames);
    table_.stacks_.emplace_back(frames.begin(), frames.end());
  }
  return known->second;
}

}  // namespace zemem::cli::reports
