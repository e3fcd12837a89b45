#include "simulator/memory/heap.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "simulator/state.hpp"

namespace zemem::sim {

Heap::Heap(const Config& config, Counters& counters)
    : config_(config),
      counters_(counters),
      protection_(device_arena_.whole(), host_arena_.whole()),
      device_shift_(config.same_addresses ? 0xff00'0000'0000'0000 - device_arena_.whole().base : 0) {}

bool Heap::has_room_for(const Allocation& wanted) {
  const Bytes size = wanted.charged_size();
  const auto fits = [&](Bytes used, Bytes total) { return used <= total && size <= total - used; };
  return counters_.allocations_live < config_.max_allocations &&
         (!uses_host_memory(wanted) || fits(host_bytes_, config_.host_total)) &&
         (wanted.device == nullptr || config_.overcommit || size <= free_on(wanted.device->root));
}

Allocation* Heap::allocate(Allocation wanted, Bytes alignment, bool overlapping) {
  if (!has_room_for(wanted)) return nullptr;
  // A set alignment is exact: every base is an odd multiple of it.
  const Bytes skew = config_.alignment;
  if (!(overlapping && place_overlapping(wanted)) && !place_guarded(wanted, alignment) &&
      !place(wanted, skew != 0 ? 2 * skew : alignment, skew)) {
    return nullptr;
  }
  Allocation& made = insert(wanted);
  count(made, +1);
  ++counters_.allocations_made;
  return &made;
}

Allocation* Heap::allocate_in_pool(Allocation wanted, Bytes alignment) {
  wanted.chunk = pools_.take(wanted.device, wanted.size, alignment, [&](Bytes size) -> std::optional<Range> {
    const Allocation pool{{.size = size, .type = wanted.type}, Origin::allocated, wanted.device};
    if (!has_room_for(pool)) return std::nullopt;
    const std::optional<Range> pages = arena_for(pool).take(size, UsmPools::largest_request);
    if (!pages) return std::nullopt;
    protection_.add_used(*pages);
    count(pool, +1);
    ++counters_.allocations_made;
    return pages;
  });
  if (!wanted.chunk) return nullptr;
  const Address base = wanted.chunk->range.base;
  wanted.base = wanted.type == ZE_MEMORY_TYPE_DEVICE ? device_view(base) : base;
  return &insert(wanted);
}

void Heap::release_chunk(const Allocation& allocation) {
  const std::optional<Range> pages = pools_.give_back(*allocation.chunk);
  if (!pages) return;
  count({{.size = pages->size, .type = allocation.type}, Origin::allocated, allocation.device}, -1);
  protection_.remove_used(*pages);
  arena_for(allocation).give_back(*pages);
}

Bytes Heap::free_on(const Device* root) {
  Bytes used = used_on(root);
  for (const OtherProcess& process : config_.other_processes) used += process.bytes;
  return config_.total - std::min(used, config_.total);
}

bool Heap::charge(const Device* root, Bytes size) {
  const bool is_on_host = root == nullptr || config_.is_integrated();
  if (is_on_host && size > config_.host_total - std::min(host_bytes_, config_.host_total)) return false;
  if (root != nullptr && !config_.overcommit && size > free_on(root)) return false;
  if (is_on_host) host_bytes_ += size;
  if (root != nullptr) device_bytes_[root] += size;
  return true;
}

void Heap::refund(const Device* root, Bytes size) {
  if (root == nullptr || config_.is_integrated()) host_bytes_ -= size;
  if (root != nullptr) device_bytes_[root] -= size;
}

bool Heap::place(Allocation& wanted, Bytes alignment, Bytes skew) {
  Arena& arena = arena_for(wanted);
  if (wanted.size > arena.whole().size || alignment > arena.whole().size) return false;
  // One byte more, so that the address past the end is never a neighbour's.
  const Bytes span = round_up(skew + wanted.size + 1, device_page_size);
  const auto pages = arena.take(span, std::max(alignment, device_page_size));
  if (!pages) return false;
  wanted.pages = *pages;
  wanted.base = (wanted.type == ZE_MEMORY_TYPE_DEVICE ? device_view(pages->base) : pages->base) + skew;
  return true;
}

// Its pages are as few as can be, and have a guard on both sides. So the end that does not touch a guard is
// less than a page away from one.
bool Heap::place_guarded(Allocation& wanted, Bytes alignment) {
  Arena& arena = arena_for(wanted);
  if (wanted.guard == guards::Side::none || std::max(wanted.size, alignment) > arena.whole().size)
    return false;
  alignment = std::max(alignment, guards::least_alignment);
  // A stray index into a large array is often off by a row or a slice.
  const Bytes guard = std::clamp(round_up(wanted.size / 8, device_page_size), 128 * KiB, 16 * MiB);
  const Bytes span = round_up(wanted.size, page_size);
  const Bytes front = round_up(guard, alignment);
  const auto whole = arena.take(front + span + guard, std::max(alignment, page_size));
  if (!whole) return false;
  wanted.with_guards = *whole;
  wanted.pages = {whole->base + front, span};
  const Bytes skew = wanted.guard == guards::Side::after ? (span - wanted.size) & ~(alignment - 1) : 0;
  wanted.base =
      (wanted.type == ZE_MEMORY_TYPE_DEVICE ? device_view(wanted.pages.base) : wanted.pages.base) + skew;
  return true;
}

// Starts it in the last 512 bytes of the highest allocation.
bool Heap::place_overlapping(Allocation& wanted) {
  Arena& arena = arena_for(wanted);
  const auto victim = std::find_if(allocations_.rbegin(), allocations_.rend(), [&](const auto& entry) {
    return arena.whole().contains(entry.second.pages.base) && entry.second.size != 0;
  });
  if (victim == allocations_.rend()) return false;
  const auto pages = arena.take_last(round_up(wanted.size + 1, device_page_size));
  if (!pages) return false;
  wanted.pages = *pages;
  wanted.base = (victim->second.range().end() - 1) & ~Address{511};
  wanted.aliases = true;
  // Its bytes lie across the other's guard.
  wanted.mapped_to_host = victim->second.with_guards.size != 0;
  if (wanted.mapped_to_host) protection_.open(host_view(wanted.range()));
  return true;
}

Allocation& Heap::insert(Allocation placed) {
  placed.id = ++last_id_;
  Allocation& inserted = allocations_.emplace(placed.base, placed)->second;
  if (inserted.aliases) ++alias_count_;
  protection_.add_used(used_pages(inserted));
  if (inserted.with_guards.size != 0) {
    ++guarded_count_;
    if (inserted.type == ZE_MEMORY_TYPE_DEVICE) ++guarded_on_device_;
  }
  return inserted;
}

Range Heap::used_pages(const Allocation& allocation) const {
  return allocation.origin == Origin::virtual_map ? host_view(allocation.range()) : allocation.pages;
}

// Nothing may touch it any more.
void Heap::withdraw(Allocation& allocation) {
  if (std::exchange(allocation.mapped_to_host, false)) protection_.close(host_view(allocation.range()));
  if (std::exchange(allocation.is_sealed, true)) return;
  protection_.remove_used(used_pages(allocation));
  unset_bytes_.forget(allocation.pages);
  if (allocation.chunk) unset_bytes_.mark_written(allocation.chunk->range);
  if (allocation.with_guards.size == 0) return;
  host_watch_.forget(allocation.pages);
  --guarded_count_;
  if (allocation.type == ZE_MEMORY_TYPE_DEVICE) --guarded_on_device_;
}

void Heap::close_unused_pages() {
  protection_.start_guarding();
  for (const auto& [base, allocation] : allocations_) protection_.add_used(used_pages(allocation));
  pools_.for_each_pool([&](Range pages) { protection_.add_used(pages); });
}

bool Heap::has_mappings_for_guards() {
  return mappings_.allows_another(guarded_count_,
                                  protection_.is_device_memory_open() ? 0 : guarded_on_device_);
}

void Heap::seal(Allocation& allocation) {
  withdraw(allocation);
  madvise(pointer_to(allocation.pages.base), allocation.pages.size, MADV_DONTNEED);
}

void Heap::release(Allocation& allocation) {
  if (allocation.origin == Origin::allocated && !allocation.chunk) count(allocation, -1);
  if (allocation.aliases) --alias_count_;
  withdraw(allocation);
  if (allocation.chunk) release_chunk(allocation);
  if (allocation.file >= 0 || allocation.is_filled_lazily) unmap_file(allocation.pages);
  if (allocation.file >= 0) close(allocation.file);
  const Range pages = allocation.with_guards.size != 0 ? allocation.with_guards : allocation.pages;
  Arena& arena = arena_for(allocation);
  auto entry = allocations_.lower_bound(allocation.base);
  while (&entry->second != &allocation) ++entry;
  allocations_.erase(entry);
  if (pages.size != 0) arena.give_back(pages);
}

void Heap::release_all_of(ze_context_handle_t context) {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    Allocation& allocation = (next++)->second;
    if (allocation.context == context && !allocation.free_deferred) release(allocation);
  }
}

Allocation* Heap::holding(Address address) {
  auto entry = allocations_.upper_bound(address);
  for (std::size_t step = 0; step <= alias_count_ && entry != allocations_.begin(); ++step) {
    Allocation& candidate = (--entry)->second;
    if (candidate.base == address || candidate.range().contains(address)) return &candidate;
  }
  return nullptr;
}

Allocation* Heap::first_in(Range range) {
  if (range.size == 0) return nullptr;
  if (Allocation* allocation = holding(range.base)) return allocation;
  const auto next = allocations_.upper_bound(range.base);
  return next != allocations_.end() && range.contains(next->first) ? &next->second : nullptr;
}

bool Heap::is_backed(Range range) {
  const auto is_mapping = [](const Allocation* one) {
    return one != nullptr && one->origin == Origin::virtual_map;
  };
  const Allocation* part = live(pointer_to(range.base));
  if (!is_mapping(part)) return part != nullptr && part->range().covers(range);
  while (is_mapping(part) && part->range().end() - range.base < range.size)
    part = holding(part->range().end());
  return is_mapping(part);
}

Allocation* Heap::around(Address address) {
  if (Allocation* allocation = holding(address)) return allocation;
  auto entry = allocations_.upper_bound(address);
  const auto is_it = [&] { return entry->second.with_guards.contains(host_view(address)); };
  if (entry != allocations_.end() && is_it()) return &entry->second;
  return entry != allocations_.begin() && (--entry, is_it()) ? &entry->second : nullptr;
}

bool Heap::is_red_zone(Range range) {
  const Allocation* allocation = around(range.base);
  return allocation != nullptr && allocation->with_guards.size != 0 &&
         allocation->pages.covers(host_view(range)) && !allocation->range().overlaps(range);
}

Allocation* Heap::live(const void* pointer) {
  Allocation* allocation = holding(address_of(pointer));
  return allocation != nullptr && !allocation->free_deferred ? allocation : nullptr;
}

bool Heap::map_file(Range pages, int file, Bytes offset) {
  const bool mapped = Arena::map_file(pages, file, offset);
  protection_.apply(pages);
  return mapped;
}

bool Heap::is_written_unseen(Address address) {
  const Allocation* allocation = holding(address);
  return allocation == nullptr || allocation->origin != Origin::allocated || allocation->file >= 0 ||
         allocation->mapped_to_host || allocation->aliases;
}

bool Heap::fill_lazily(Range pages, std::byte value) {
  Allocation* allocation = holding(pages.base);
  if (allocation == nullptr || allocation->chunk || is_written_unseen(pages.base) ||
      !allocation->range().covers(pages))
    return false;
  allocation->is_filled_lazily = true;
  const bool is_done = Arena::fill_lazily(host_view(pages), value);
  protection_.apply(host_view(pages));
  return is_done;
}

void Heap::unmap_file(Range pages) {
  Arena::unmap_file(pages);
  protection_.apply(pages);
}

Arena& Heap::arena_for(const Allocation& allocation) {
  return allocation.type == ZE_MEMORY_TYPE_DEVICE ? device_arena_ : host_arena_;
}

bool Heap::uses_host_memory(const Allocation& allocation) const {
  return allocation.type != ZE_MEMORY_TYPE_DEVICE || config_.is_integrated();
}

void Heap::count(const Allocation& allocation, std::int64_t sign) {
  const Bytes change = allocation.charged_size() * static_cast<Bytes>(sign);
  if (uses_host_memory(allocation)) host_bytes_ += change;
  if (allocation.device != nullptr) device_bytes_[allocation.device->root] += change;
  counters_.bytes_live += change;
  counters_.allocations_live += static_cast<std::uint64_t>(sign);
  counters_.bytes_peak = std::max(counters_.bytes_peak, counters_.bytes_live);
  counters_.allocations_peak = std::max(counters_.allocations_peak, counters_.allocations_live);
}

}  // namespace zemem::sim
