#include "work/command.hpp"

#include <algorithm>
#include <utility>

namespace zemem {
namespace {

// Duplicates are looked for only among the latest few blocks, since a loop mostly names the same ones again.
// A duplicate that is missed only costs memory.
constexpr std::size_t repeats_looked_for = 8;

bool is_anonymous(const Command& command) {
  return !command.has_stack && !command.has_id && command.signal == nullptr && command.waits.empty() &&
         command.resets == nullptr;
}

}  // namespace

void MemoryUse::add(const MemoryUse& other) {
  for (const NamedBlock& block : other.blocks) {
    const std::span latest = std::span(blocks).last(std::min(blocks.size(), repeats_looked_for));
    if (std::ranges::find(latest, block) == latest.end()) blocks.push_back(block);
  }
  widen(other.reach, other.indirect);
}

Command::Command(std::string_view name, const Signals& signals, MemoryUse used)
    : function(name),
      memory(std::move(used)),
      signal(signals.signal),
      waits(signals.waits.begin(), signals.waits.end()),
      resets(signals.resets),
      is_barrier(signals.is_barrier),
      holds_up_later(signals.holds_up_later) {}

void Recording::add(Command command) {
  if (const std::optional<CommandId> id = std::exchange(next_id, std::nullopt)) {
    positions[*id] = commands.size();
    command.has_id = true;
  }
  commands.push_back(std::move(command));
}

bool Recording::merge(const Signals& signals, const MemoryUse& memory) {
  if (next_id || signals.signal != nullptr || !signals.waits.empty() || signals.resets != nullptr ||
      commands.empty() || !is_anonymous(commands.back()))
    return false;
  Command& last = commands.back();
  // A command that was merged into a barrier would wrongly count as ended as soon as a later command had
  // ended.
  if (last.is_barrier && !signals.is_barrier) return false;
  last.memory.add(memory);
  last.is_barrier = last.holds_up_later = signals.is_barrier;
  return true;
}

Command* Recording::find(CommandId id) {
  const auto found = positions.find(id);
  return found != positions.end() && found->second < commands.size() ? &commands[found->second] : nullptr;
}

}  // namespace zemem
