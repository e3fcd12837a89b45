#include "sanitizer/carved_blocks.hpp"

#include "support/text.hpp"

namespace zemem {

std::string describe(const CarvedBlock& carved) {
  const std::string name = carved.name.empty() ? "" : fmt::format(" \"{}\"", printable(carved.name));
  if (carved.is_shared)
    return fmt::format("the {} that tensor{} shares with others", counted(carved.range.size, "byte"), name);
  if (carved.is_tensor()) return fmt::format("the {}-byte tensor{}", carved.range.size, name);
  return name.empty() ? fmt::format("a {}-byte inner block", carved.range.size)
                      : fmt::format("the {}-byte block{}", carved.range.size, name);
}

std::string describe_position(const CarvedBlock& carved, const Block& outer) {
  return fmt::format("It lies at offset {} of {}a {}.", carved.range.base - outer.range.base,
                     carved.is_tensor() ? fmt::format("the buffer {}, ", printable(carved.buffer_name)) : "",
                     describe(outer));
}

CarvedBlocks::Blocks::iterator CarvedBlocks::first_ending_after(Address address) {
  const auto next = live_.upper_bound(address);
  return next != live_.begin() && std::prev(next)->second.range.contains(address) ? std::prev(next) : next;
}

CarvedBlocks::Blocks::iterator CarvedBlocks::retire(Blocks::iterator block) {
  block->second.died = ++epoch_;
  best_effort([&] { retired_.push_front(std::move(block->second)); });
  if (retired_.size() > most_retired) retired_.pop_back();
  return live_.erase(block);
}

ze_result_t CarvedBlocks::add(CarvedBlock carved) {
  const auto outer = heap_.find_live(carved.range.base);
  if (!outer || !outer->range.covers(carved.range) || !heap_.watch_free(*outer))
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const LockGuard guard(lock_);
  auto other = first_ending_after(carved.range.base);
  const auto overlaps = [&] { return other != live_.end() && other->second.range.overlaps(carved.range); };
  if (overlaps() && !carved.is_tensor()) return ZE_RESULT_ERROR_OVERLAPPING_REGIONS;
  // llama.cpp places all the tensors of a graph before it computes any, and gives the same bytes to those
  // that are not needed at the same time. A kernel's pointer could then be from any of them.
  for (; overlaps(); other = retire(other)) {
    const Address base = std::min(carved.range.base, other->first);
    carved.range = {base, std::max(carved.range.end(), other->second.range.end()) - base};
    carved.is_shared = true;
  }
  carved.born = ++epoch_;
  const Address base = carved.range.base;
  live_.emplace(base, std::move(carved));
  return ZE_RESULT_SUCCESS;
}

ze_result_t CarvedBlocks::remove(Address base) {
  const LockGuard guard(lock_);
  const auto found = live_.find(base);
  if (found == live_.end() || found->second.is_tensor()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  retire(found);
  return ZE_RESULT_SUCCESS;
}

void CarvedBlocks::remove_tensors_of(const void* buffer) {
  if (!is_in_use() || buffer == nullptr) return;
  const LockGuard guard(lock_);
  for (auto block = live_.begin(); block != live_.end();)
    block = block->second.buffer == buffer ? retire(block) : std::next(block);
}

void CarvedBlocks::remove_all_in(Range outer) {
  if (!is_in_use()) return;
  const LockGuard guard(lock_);
  for (auto block = live_.lower_bound(outer.base); block != live_.end() && outer.contains(block->first);)
    block = retire(block);
}

std::optional<CarvedBlock> CarvedBlocks::find(Address address) {
  const LockGuard guard(lock_);
  const auto found = first_ending_after(address);
  return found != live_.end() && found->first <= address ? std::optional(found->second) : std::nullopt;
}

const CarvedBlock* CarvedBlocks::known_to(guards::Epochs running, Address address) {
  const auto fits = [&](const CarvedBlock& one) {
    return one.born <= running.oldest && one.range.contains(address);
  };
  if (const auto live = first_ending_after(address); live != live_.end() && fits(live->second))
    return &live->second;
  for (const CarvedBlock& retired : retired_) {
    if (retired.died <= running.newest) break;
    if (fits(retired)) return &retired;
  }
  return nullptr;
}

std::optional<Range> CarvedBlocks::reach_of(Address pointer, guards::Epochs running) {
  const LockGuard guard(lock_);
  const CarvedBlock* own = known_to(running, pointer);
  if (own == nullptr) return std::nullopt;
  // Where two blocks touch, the pointer may just as well be the end of the first.
  const CarvedBlock* first = pointer == own->range.base ? known_to(running, pointer - 1) : nullptr;
  return first != nullptr ? Range{first->range.base, own->range.end() - first->range.base} : own->range;
}

std::optional<CarvedBlock> CarvedBlocks::find_by_reach(Range reach, const Block& outer, Address address) {
  const LockGuard guard(lock_);
  const Address inside = reach.contains(address) ? address : reach.end() - 1;
  const auto first_that = [&](auto fits) -> std::optional<CarvedBlock> {
    if (const auto live = first_ending_after(inside); live != live_.end() && fits(live->second))
      return live->second;
    const auto retired = std::ranges::find_if(retired_, fits);
    return retired == retired_.end() ? std::nullopt : std::optional(*retired);
  };
  auto found = first_that(
      [&](const CarvedBlock& one) { return one.range.base == reach.base && one.range.size == reach.size; });
  if (found || reach.size == outer.range.size) return found;
  // The reach was that of two blocks that touch.
  return first_that(
      [&](const CarvedBlock& one) { return one.range.contains(inside) && reach.covers(one.range); });
}

}  // namespace zemem
