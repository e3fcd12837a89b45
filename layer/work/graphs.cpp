#include "work/graphs.hpp"

namespace zemem {

void Graphs::begin_capture(ze_command_list_handle_t list, Handle graph) {
  const std::shared_ptr<Contents>& contents = open_[list] = std::make_shared<Contents>();
  if (graph != nullptr) known_[graph] = contents;
}

void Graphs::end_capture(ze_command_list_handle_t list, Handle graph) {
  const auto ended = open_.extract(list);
  if (ended && graph != nullptr) known_[graph] = ended.mapped();
}

void Graphs::add(ze_command_list_handle_t list, const MemoryUse& captured) {
  // A list that captures without having begun a capture has joined another list's, and only the driver knows
  // which.
  const bool has_own = open_.contains(list);
  for (const auto& [origin, contents] : open_) {
    if (has_own && origin != list) continue;
    contents->memory.widen(captured.reach, captured.indirect);
    for (const NamedBlock& block : captured.blocks) contents->blocks.insert(block.base);
  }
}

void Graphs::instantiate(Handle graph, Handle executable) {
  known_.erase(executable);
  if (const auto found = known_.find(graph); found != known_.end()) known_.emplace(executable, found->second);
}

MemoryUse Graphs::use_of(Handle graph) const {
  const auto found = known_.find(graph);
  if (found == known_.end()) return MemoryUse::unknown();
  MemoryUse use = found->second->memory;
  for (const Address base : found->second->blocks) use.blocks.push_back({base, Role::possible, true});
  return use;
}

}  // namespace zemem
