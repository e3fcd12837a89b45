#include "sanitizer/block_finder.hpp"

namespace zemem {
namespace {

// A pointer such as a - 1 still belongs to its block.
constexpr Bytes farthest_pointer = 4 * KiB;

struct RecentAnswers {
  struct Answer {
    Range pointers;
    guards::FoundBlock block;
  };

  std::uint64_t version = 0;
  Ring<Answer, 8> answers;
};

thread_local RecentAnswers recent_answers;
std::atomic<std::uint64_t> last_finder_version{0};

}  // namespace

void BlockFinder::forget_answers() { version_ = ++last_finder_version; }

// A kernel that reads these in between gets a range that still includes its own epoch.
void BlockFinder::set_running(guards::Epochs epochs) {
  oldest_ = epochs.oldest;
  newest_ = epochs.newest;
  forget_answers();
}

// An import may have the same bytes as another block, and the simulator knows how those lie.
std::optional<Block> BlockFinder::find_outer(Address pointer) {
  for (const Address address : {pointer, pointer - 1}) {
    const auto block = heap_.find(address);
    if (!block || block->range.size == 0) continue;
    const Range near{block->range.base - farthest_pointer, block->range.size + 2 * farthest_pointer};
    if (!block->is_alias && near.contains(pointer)) return block;
    break;
  }
  return std::nullopt;
}

std::optional<guards::FoundBlock> BlockFinder::find(Address pointer) {
  RecentAnswers& recent = recent_answers;
  if (const std::uint64_t version = version_; std::exchange(recent.version, version) != version)
    recent.answers.clear();
  for (std::size_t age = 0; age < recent.answers.size(); ++age) {
    if (recent.answers.recent(age).pointers.contains(pointer)) return recent.answers.recent(age).block;
  }
  const auto outer = find_outer(pointer);
  if (!outer) return std::nullopt;
  // Work that was in flight at the free computes as it would without zemem. That free has its own finding.
  RecentAnswers::Answer answer{outer->range, {outer->range, outer->is_closed}};
  if (carved_.is_in_use() || !outer->range.contains(pointer)) answer.pointers = {pointer, 1};
  if (carved_.is_in_use() && !outer->is_closed)
    answer.block.range = carved_.reach_of(pointer, {oldest_, newest_}).value_or(outer->range);
  recent.answers.push(answer);
  return answer.block;
}

}  // namespace zemem
