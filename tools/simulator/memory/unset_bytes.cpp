#include "simulator/memory/unset_bytes.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "simulator/memory/arena.hpp"

namespace zemem::sim {
namespace {

constexpr int unset_mark = 0xFF;

}  // namespace

bool UnsetBytes::start(Range arena) {
  // The extra page is for an access that starts at the arena's last byte.
  const void* shadow = map_lazily(nullptr, arena.size + page_size, 0);
  if (shadow == nullptr) return false;
  arena_ = arena;
  distance_ = address_of(shadow) - arena.base;
  return true;
}

// The first that ends after this address.
UnsetBytes::Spans::iterator UnsetBytes::first_span_after(Address address) {
  const auto next = spans_.upper_bound(address);
  return next != spans_.begin() && std::prev(next)->second > address ? std::prev(next) : next;
}

void UnsetBytes::add_span(Range range) {
  Address start = range.base, end = range.end();
  for (auto span = first_span_after(start); span != spans_.end() && span->first < end;
       span = spans_.erase(span)) {
    start = std::min(start, span->first);
    end = std::max(end, span->second);
  }
  spans_.emplace(start, end);
}

void UnsetBytes::clear(Range range) {
  const Address first_page = std::min(round_up(range.base, page_size), range.end());
  const Address last_page = std::max(range.end() & ~(page_size - 1), first_page);
  std::memset(shadow_of(range.base), 0, first_page - range.base);
  if (last_page != first_page) madvise(shadow_of(first_page), last_page - first_page, MADV_DONTNEED);
  std::memset(shadow_of(last_page), 0, range.end() - last_page);
}

void UnsetBytes::mark_unset(Range range) {
  if (range.size == 0 || !arena_.covers(range)) return;
  if (range.size > largest_block) return mark_written(range);
  std::memset(shadow_of(range.base), unset_mark, range.size);
  add_span(range);
}

// A write in the middle of a span does not split it, so that the number of spans stays small.
void UnsetBytes::mark_written(Range range) {
  for (auto span = first_span_after(range.base); span != spans_.end() && span->first < range.end();) {
    const auto [start, end] = *span;
    const Address from = std::max(start, range.base), to = std::min(end, range.end());
    clear({from, to - from});
    if (from != start) {
      if (to == end) span->second = from;
      ++span;
    } else {
      span = spans_.erase(span);
      if (to != end) return void(spans_.emplace(to, end));
    }
  }
}

void UnsetBytes::forget(Range pages) {
  if (pages.size == 0 || !arena_.covers(pages)) return;
  mark_written(pages);
  clear(pages);
}

void UnsetBytes::copy(Address to, Range from) {
  const Range target{to, from.size};
  if (!arena_.covers(target)) return;
  if (!arena_.covers(from) || from.size > largest_block || !may_be_unset(from) ||
      std::memchr(shadow_of(from.base), unset_mark, from.size) == nullptr)
    return mark_written(target);
  std::memmove(shadow_of(to), shadow_of(from.base), from.size);
  add_span(target);
}

// It drops the start of a span once kernels have written that, so no byte is looked at twice.
bool UnsetBytes::may_be_unset(Range range) {
  for (;;) {
    const auto span = first_span_after(range.base);
    if (span == spans_.end() || span->first >= range.end()) return false;
    const auto [start, end] = *span;
    const auto* unset = static_cast<const std::byte*>(std::memchr(shadow_of(start), unset_mark, end - start));
    if (unset == shadow_of(start)) return true;
    mark_written({start, unset != nullptr ? static_cast<Bytes>(unset - shadow_of(start)) : end - start});
  }
}

}  // namespace zemem::sim
