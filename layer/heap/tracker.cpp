#include "heap/tracker.hpp"

#include <algorithm>

#include "support/best_effort.hpp"

namespace zemem {

LargeBlock* Tracker::large_around(const Segments& segments, Address address) {
  auto entry = segments.upper_bound(address);
  LargeBlock* block = entry == segments.begin() ? nullptr : (--entry)->second.large;
  const bool is_around =
      block != nullptr && (block->segment.range.contains(address) || entry->first == address);
  return is_around ? block : nullptr;
}

void Tracker::add_attributes(Block& block) {
  attributes_.visit(block, [&](const BlockAttributes& attributes) {
    if (block.slab != nullptr) block.allocated_at = attributes.allocated_at;
    block.freed_at = attributes.freed_at;
    block.sample = attributes.sample;
    block.born = std::max(block.born, attributes.born);
    block.is_exported = attributes.is_exported;
    block.is_closed = attributes.is_closed;
  });
}

std::optional<Block> Tracker::view_with_attributes(LargeBlock* large) {
  std::optional<Block> block = large != nullptr ? std::optional(large->view()) : std::nullopt;
  if (block) add_attributes(*block);
  return block;
}

Block Tracker::block_in(Slab& slab, Address address) {
  const SlotView slot = slab.view(address);
  const SlotState state = slot.metadata != nullptr ? slot.metadata->load() : SlotState{};
  const PoolIdentity& pool = *slab.pool.get();
  Block block{.range = {slot.range.base, 0},
              .extent = slot.range,
              .segment = slab.range(),
              .owner = pool.owner(),
              .context = pool.key().context,
              .state = slot.was_used ? BlockState::freed : BlockState::unused,
              .context_state = pool.context_state(),
              .metadata = slot.metadata,
              .slab = &slab};
  if (!state.is_live() && !state.is_freed()) return block;
  block.range = {slot.range.base + state.offset(), state.size()};
  block.state = state.is_live() ? BlockState::live : BlockState::freed;
  block.born = state.born();
  add_attributes(block);
  return block;
}

std::optional<Block> Tracker::find(Address address) {
  Slab* slab = find_slab(address);
  if (slab != nullptr && !has_aliases_.get()) return block_in(*slab, address);

  const LockGuard guard(lock_);
  LargeBlock* alias = large_around(aliases_, address);
  // An alias at exactly this address is the newer of the two, and is freed first.
  if (alias != nullptr && alias->base.get() == address) return view_with_attributes(alias);
  if (slab != nullptr) return block_in(*slab, address);
  LargeBlock* large = large_around(segments_, address);
  return view_with_attributes(large != nullptr ? large : alias);
}

std::optional<Tracker::Home> Tracker::find_home_outside_slabs(Range range) {
  const LockGuard guard(lock_);
  const LargeBlock* large = large_around(segments_, range.base);
  if (large == nullptr) return aliases_.empty() ? std::optional(Home{}) : std::nullopt;
  const Range block{large->base.get(), large->size.get()};
  return large->metadata.load().is_live() && block.covers(range)
             ? std::optional(Home{block.base, false, large->born.get()})
             : std::nullopt;
}

bool Tracker::is_covered_by_alias(Range range) {
  if (!has_aliases_.get()) return false;
  const auto covers = [&](const Block& block) {
    return block.holds(range.base) && block.range.covers(range);
  };
  if (Slab* slab = find_slab(range.base); slab != nullptr && covers(block_in(*slab, range.base))) return true;
  const LockGuard guard(lock_);
  return std::ranges::any_of(std::array{&aliases_, &segments_}, [&](const Segments* segments) {
    LargeBlock* block = large_around(*segments, range.base);
    return block != nullptr && covers(block->view());
  });
}

BlockFacts Tracker::facts_of(const Block& block) {
  BlockFacts facts{block.range.base, block.owner, block.born};
  attributes_.visit(block, [&](const BlockAttributes& own) { facts.is_on_peers = !own.resident_on.empty(); });
  facts.is_resident = facts.is_on_peers || block.metadata->load().is_resident();
  return facts;
}

std::optional<std::uint64_t> Tracker::id_of(const Block& block, const Progress& progress) {
  if (!block.is_pooled() && !block.large->is_cacheable) return std::nullopt;
  // Given at the first query, so that the fast path has no counter to share.
  static std::atomic<std::uint64_t> last_serial{0};
  if (!block.metadata->load().has_serial()) {
    // The block's age matters only for as long as an older kernel is unfinished.
    if (block.slab != nullptr && progress.has_indirect_access(block.born))
      attributes_.update(block, [&](BlockAttributes& own) { own.born = block.born; });
    block.metadata->update_if_live(
        [](SlotState live) { return live.has_serial() ? live : live.with_serial(++last_serial); });
  }
  // The top bit keeps these apart from any driver's ids. The serial wraps after 8 billion queried blocks, so
  // bits of the address go in too.
  return std::uint64_t{1} << 63 | block.range.base >> unit_bits << SlotState::serial_bits |
         block.metadata->load().serial();
}

Tracker::Entry Tracker::new_entry(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  by_context_.make_room_for(context);
  cacheable_.reserve();
  return spare_.take();
}

std::optional<Segment> Tracker::overlapped_by(Segments::const_iterator after, Range range) const {
  if (after != segments_.begin() && std::prev(after)->second.segment().range.overlaps(range))
    return std::prev(after)->second.segment();
  if (after != segments_.end() && after->second.segment().range.overlaps(range))
    return after->second.segment();
  return std::nullopt;
}

std::optional<Segment> Tracker::add(Entry entry, Slab& slab) {
  const LockGuard guard(lock_);
  const auto after = segments_.upper_bound(slab.range().base);
  if (auto live = overlapped_by(after, slab.range())) return live;
  runs_.reserve(slab.range());
  slabs_.insert(slab.range(), &slab);
  entry.key() = slab.range().base;
  entry.mapped() = {.slab = &slab};
  segments_.insert(after, std::move(entry));
  return std::nullopt;
}

std::optional<Segment> Tracker::add(Entry entry, LargeBlock& block) {
  const Range range = block.segment.range;
  const LockGuard guard(lock_);
  const auto after = segments_.upper_bound(range.base);
  const auto live = block.segment.is_import ? std::nullopt : overlapped_by(after, range);
  block.is_alias = block.segment.is_import || live;
  block.is_cacheable &= !block.is_alias;
  insert(std::move(entry), block, block.is_alias ? aliases_.upper_bound(range.base) : after);
  // A pooled block at the same address must leave the fast path, so that the alias is freed first.
  if (Slab* slab = block.is_alias ? find_slab(range.base) : nullptr) {
    if (SlotMetadata* metadata = slab->view(range.base).metadata)
      metadata->update_if_live([](SlotState state) { return state.with_attributes(); });
  }
  return live;
}

void Tracker::insert(Entry entry, LargeBlock& block, Segments::const_iterator hint) {
  entry.key() = block.segment.range.base;
  entry.mapped() = {.large = &block};
  home_of(block).insert(hint, std::move(entry));
  by_context_.add(block);
  has_aliases_.set(!aliases_.empty());
  if (block.is_cacheable) cacheable_.add(block);
}

Tracker::Entry Tracker::extract(LargeBlock& block) {
  Segments& home = home_of(block);
  auto position = home.lower_bound(block.segment.range.base);
  while (position->second.large != &block) ++position;
  Entry entry = home.extract(position);
  by_context_.remove(block);
  has_aliases_.set(!aliases_.empty());
  if (block.is_cacheable) cacheable_.remove(block);
  return entry;
}

ze_result_t Tracker::remove(Slab& slab, DriverCall release) {
  std::unique_lock guard(lock_);
  Entry entry = segments_.extract(slab.range().base);
  assert(entry && entry.mapped().slab == &slab);
  slabs_.erase(slab.range());
  gone_slabs_.push(slab.range());
  guard.unlock();
  const ze_result_t result = release();
  if (result == ZE_RESULT_SUCCESS) return result;
  guard.lock();
  slabs_.insert(slab.range(), &slab);
  segments_.insert(std::move(entry));
  return result;
}

ze_result_t Tracker::remove(const Block& large, DriverCall release) {
  assert(large.metadata->load().is_freed());
  Removal removal{large.range.base};
  std::unique_lock guard(lock_);
  Entry entry = extract(*large.large);
  removals_.push_front(removal);
  guard.unlock();
  ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  best_effort([&] { result = release(); });
  guard.lock();
  removals_.remove(removal);
  if (result == ZE_RESULT_SUCCESS) {
    gone_blocks_.push(large);
    spare_.keep(std::move(entry));
  } else {
    insert(std::move(entry), *large.large, home_of(*large.large).end());
  }
  return result;
}

void Tracker::remember_gone(const Block& block) {
  const LockGuard guard(lock_);
  gone_blocks_.push(block);
}

std::optional<Block> Tracker::find_gone(Address address) {
  const LockGuard guard(lock_);
  for (std::size_t age = 0; age < gone_blocks_.size(); ++age) {
    if (gone_blocks_.recent(age).extent.contains(address)) return gone_blocks_.recent(age);
  }
  return std::nullopt;
}

std::vector<Block> Tracker::gone_newest_first() {
  const LockGuard guard(lock_);
  std::vector<Block> blocks;
  blocks.reserve(gone_blocks_.size());
  for (std::size_t age = 0; age < gone_blocks_.size(); ++age) blocks.push_back(gone_blocks_.recent(age));
  return blocks;
}

bool Tracker::was_in_slab(Address address) {
  const LockGuard guard(lock_);
  for (std::size_t age = 0; age < gone_slabs_.size(); ++age) {
    if (gone_slabs_.recent(age).contains(address)) return true;
  }
  return false;
}

bool Tracker::is_being_removed(Address address) {
  const LockGuard guard(lock_);
  return removals_.find_if([&](const Removal& removal) { return removal.base == address; }) != nullptr;
}

void Tracker::for_each_large(ze_context_handle_t context, FunctionRef<void(const Block&)> visit) {
  const LockGuard guard(lock_);
  by_context_.for_each(context, [&](LargeBlock& block) {
    Block found = block.view();
    add_attributes(found);
    visit(found);
  });
}

void Tracker::change_context_state(ze_context_handle_t context, ContextState from, ContextState to) {
  const LockGuard guard(lock_);
  by_context_.change_context_state(context, from, to);
}

void Tracker::restart_in_child() {
  const LockGuard guard(lock_);
  by_context_.restart_in_child();
  removals_ = {};
}

}  // namespace zemem
