#include "check/ledger.hpp"

#include <algorithm>

namespace zemem {

Ledger::Entry Ledger::new_entry() {
  const LockGuard guard(lock_);
  Entry entry = spare_.take();
  std::destroy_at(&entry.mapped());
  std::construct_at(&entry.mapped());
  return entry;
}

void Ledger::add(Entry entry) {
  Block& block = entry.mapped();
  entry.key() = block.extent.base;
  const LockGuard guard(lock_);
  block.process_generation = process_generation_;
  if (&home_of(block) == &blocks_) {
    latest_ = blocks_.insert(latest_, std::move(entry));
  } else {
    aliases_.insert(std::move(entry));
  }
  has_aliases_.set(!aliases_.empty());
}

Ledger::Blocks::iterator Ledger::entry_around(Blocks& blocks, Address address) {
  const bool is_main = &blocks == &blocks_;
  if (is_main && latest_ != blocks_.end() && latest_->second.extent.contains(address)) return latest_;
  auto entry = blocks.upper_bound(address);
  if (entry == blocks.begin()) return blocks.end();
  const Range extent = (--entry)->second.extent;
  if (!extent.contains(address) && extent.base != address) return blocks.end();
  if (is_main) latest_ = entry;
  return entry;
}

Block* Ledger::around(Blocks& blocks, Address address) {
  const auto entry = entry_around(blocks, address);
  return entry == blocks.end() ? nullptr : &entry->second;
}

Ledger::Entry Ledger::take_out(Blocks& blocks, Blocks::iterator entry) {
  // The address that leaves is the likeliest to come next, and then this is where it goes.
  if (&blocks == &blocks_) latest_ = std::next(entry);
  return blocks.extract(entry);
}

Block* Ledger::live_around(Address address) {
  for (Blocks* blocks : {&aliases_, &blocks_}) {
    if (Block* block = around(*blocks, address); block != nullptr && block->holds(address)) return block;
  }
  return nullptr;
}

std::optional<BlockView> Ledger::find(Address address) {
  const LockGuard guard(lock_);
  const Block* block = around(blocks_, address);
  return block == nullptr ? std::nullopt : std::optional<BlockView>(*block);
}

bool Ledger::allows(Range range) {
  const LockGuard guard(lock_);
  const Block* block = around(blocks_, range.base);
  return block == nullptr ? aliases_.empty() : block->life == Life::live && block->range.covers(range);
}

std::optional<BlockView> Ledger::find_alias(Address address) {
  if (!has_aliases()) return std::nullopt;
  const LockGuard guard(lock_);
  const Block* block = around(aliases_, address);
  return block == nullptr ? std::nullopt : std::optional<BlockView>(*block);
}

std::optional<Block> Ledger::claim(Address address, StackId freed_at) {
  const LockGuard guard(lock_);
  for (Blocks* blocks : {&aliases_, &blocks_}) {
    Block* block = around(*blocks, address);
    if (block == nullptr || block->life != Life::live || block->range.base != address) continue;
    block->life = Life::freed;
    block->freed_at = freed_at;
    return *block;
  }
  return std::nullopt;
}

std::optional<Block> Ledger::held_at(Address extent_base) {
  const LockGuard guard(lock_);
  const Block* block = around(blocks_, extent_base);
  return block == nullptr ? std::nullopt : std::optional(*block);
}

StackId Ledger::remove_held(Address extent_base) {
  const LockGuard guard(lock_);
  return take_out(blocks_, entry_around(blocks_, extent_base)).mapped().held_at;
}

// Aliases may share a base, and then the freed one is meant.
Ledger::Blocks::iterator Ledger::position_of(const Block& block) {
  if (&home_of(block) == &blocks_) return entry_around(blocks_, block.extent.base);
  auto entry = aliases_.lower_bound(block.extent.base);
  while (entry->second.life == Life::live) ++entry;
  return entry;
}

void Ledger::replace(const Block& block) {
  const LockGuard guard(lock_);
  position_of(block)->second = block;
}

Ledger::Entry Ledger::begin_leaving(const Block& block) {
  const LockGuard guard(lock_);
  // Without room a racing second free would reach the driver; that is better than failing this one.
  if (leaving_.size() < leaving_.capacity()) leaving_.push_back(block.range.base);
  Entry entry = take_out(home_of(block), position_of(block));
  has_aliases_.set(!aliases_.empty());
  return entry;
}

void Ledger::end_leaving(const Block& block) {
  if (const auto mark = std::ranges::find(leaving_, block.range.base); mark != leaving_.end())
    leaving_.erase(mark);
}

void Ledger::finish_leaving(Entry entry) {
  const LockGuard guard(lock_);
  end_leaving(entry.mapped());
  departed_.push(entry.mapped());
  spare_.keep(std::move(entry));
}

void Ledger::put_back(Entry entry) {
  const LockGuard guard(lock_);
  end_leaving(entry.mapped());
  home_of(entry.mapped()).insert(std::move(entry));
  has_aliases_.set(!aliases_.empty());
}

bool Ledger::is_leaving(Address address) {
  const LockGuard guard(lock_);
  return std::ranges::find(leaving_, address) != leaving_.end();
}

std::optional<BlockView> Ledger::find_departed(Address address) {
  const LockGuard guard(lock_);
  for (std::size_t age = 0; age < departed_.size(); ++age) {
    if (departed_.recent(age).extent.contains(address)) return departed_.recent(age);
  }
  return std::nullopt;
}

std::vector<BlockView> Ledger::departed() {
  const LockGuard guard(lock_);
  std::vector<BlockView> newest_first;
  newest_first.reserve(departed_.size());
  for (std::size_t age = 0; age < departed_.size(); ++age) newest_first.push_back(departed_.recent(age));
  return newest_first;
}

void Ledger::for_each(const std::function<void(Block&)>& visit) {
  const LockGuard guard(lock_);
  for (Blocks* blocks : {&blocks_, &aliases_}) {
    for (auto& [base, block] : *blocks) {
      if (!is_inherited(block)) visit(block);
    }
  }
}

void Ledger::restart_in_child() {
  ++process_generation_;
  leaving_.clear();
}

}  // namespace zemem
