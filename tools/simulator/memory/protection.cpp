#include "simulator/memory/protection.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "simulator/memory/arena.hpp"

namespace zemem::sim {
namespace {

// Switching may take a twentieth of the time, and 10 ms of it may be spent ahead.
constexpr int share_divisor = 20;
constexpr auto allowed_debt = std::chrono::milliseconds(10) * share_divisor;

bool protect(Range pages, int access) {
  return pages.size == 0 || mprotect(pointer_to(pages.base), pages.size, access) == 0;
}

}  // namespace

Protection::Protection(Range device_memory) : whole_(device_memory) {
  if (whole_.size == 0) return;
  // A window splits the mapping. Linux joins the pieces again only if they share the record of anonymous
  // memory that the first write creates, so that write must come while the mapping is in one piece.
  *static_cast<volatile char*>(pointer_to(whole_.base)) = 0;
  protect(whole_, PROT_NONE);
}

Protection::Window::Window(Protection& protection, Range range) : protection_(protection), range_(range) {
  protection_.open(range_);
}

Protection::Window::~Window() { protection_.close(range_); }

void Protection::open(Range range) {
  const Range pages = pages_of(range);
  if (pages.size == 0) return;
  windows_.insert(std::ranges::upper_bound(windows_, pages.base, {}, &Range::base), pages);
  // At the limit on mappings a window cannot be cut, but opening everything needs no new mapping.
  if (!all_open_ && !protect(pages, PROT_READ | PROT_WRITE)) set_all_open(true);
}

void Protection::close(Range range) {
  const Range pages = pages_of(range);
  const auto window = std::ranges::find_if(
      windows_, [&](Range other) { return other.base == pages.base && other.size == pages.size; });
  if (window == windows_.end()) return;
  windows_.erase(window);
  apply(pages);
}

void Protection::apply(Range range) {
  if (all_open_) return;
  const Range pages = pages_of(range);
  // Only the gaps between windows are touched, because other threads are copying through the windows.
  Address from = pages.base;
  for (const Range& window : windows_) {
    if (!window.overlaps(pages)) continue;
    if (window.base > from) protect({from, window.base - from}, PROT_NONE);
    from = std::max(from, window.end());
  }
  if (from < pages.end()) protect({from, pages.end() - from}, PROT_NONE);
}

void Protection::kernel_starts() {
  ++running_kernels_;
  if (!all_open_) set_all_open(true);
}

void Protection::close_after_kernels() {
  if (all_open_ && running_kernels_ == 0 && paid_until_ < Clock::now() + allowed_debt) set_all_open(false);
}

Range Protection::pages_of(Range range) const {
  if (range.size == 0 || !whole_.covers(range)) return {};
  const Address first = range.base & ~(page_size - 1);
  return {first, round_up(range.end(), page_size) - first};
}

void Protection::set_all_open(bool open) {
  const Clock::time_point start = Clock::now();
  all_open_ = open;
  if (open) {
    protect(whole_, PROT_READ | PROT_WRITE);
  } else {
    apply(whole_);
  }
  paid_until_ = std::max(paid_until_, start) + (Clock::now() - start) * share_divisor;
}

}  // namespace zemem::sim
