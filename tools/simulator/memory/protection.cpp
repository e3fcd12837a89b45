#include "simulator/memory/protection.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <span>
#include <utility>

#include "simulator/config.hpp"
#include "simulator/memory/arena.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

// Switching may take a twentieth of the time, and 10 ms of it may be spent ahead.
constexpr int share_divisor = 20;
constexpr auto allowed_debt = std::chrono::milliseconds(10) * share_divisor;

bool protect(Range pages, int access) {
  return pages.size == 0 || mprotect(pointer_to(pages.base), pages.size, access) == 0;
}

// A window splits the mapping. Linux joins the pieces again only if they share the record of anonymous
// memory that the first write creates, so that write must come while the mapping is in one piece.
void write_first_byte(Range arena) {
  if (arena.size != 0) *static_cast<volatile char*>(pointer_to(arena.base)) = 0;
}

Range common_part(Range one, Range other) {
  const Address base = std::max(one.base, other.base);
  return {base, std::min(one.end(), other.end()) - base};
}

}  // namespace

Protection::Protection(Range device_arena, Range host_arena)
    : device_arena_(device_arena), host_arena_(host_arena) {
  write_first_byte(device_arena_);
  write_first_byte(host_arena_);
  protect(device_arena_, PROT_NONE);
}

Protection::Window::Window(Protection& protection, Range range) : protection_(protection), range_(range) {
  protection_.open(range_);
}

Protection::Window::~Window() { protection_.close(range_); }

void Protection::open(Range range) {
  const std::lock_guard hold(lock_);
  const Range pages = pages_of(range);
  if (pages.size == 0) return;
  windows_.push_back(pages);
  const bool is_open = is_open_where_used(pages) && [&] {
    const std::vector<Range> used = used_parts_of(pages);
    return used.size() == 1 && used.front().size == pages.size;
  }();
  if (!is_open) open_pages(pages);
}

void Protection::close(Range range) {
  const std::lock_guard hold(lock_);
  const Range pages = pages_of(range);
  const auto window = std::ranges::find_if(
      windows_, [&](Range other) { return other.base == pages.base && other.size == pages.size; });
  if (window == windows_.end()) return;
  windows_.erase(window);
  protect_as_due(pages);
}

void Protection::apply(Range range) {
  const std::lock_guard hold(lock_);
  protect_as_due(pages_of(range));
}

bool Protection::while_frozen(Range pages, FunctionRef<bool()> move) {
  const ProgramSignalsBlocked a_handler_might_write_there;
  const std::lock_guard hold(lock_);
  ++freezes_;
  const bool moved = protect(pages, PROT_READ) && move();
  protect(pages, PROT_READ | PROT_WRITE);
  protect_as_due(pages);
  return moved;
}

bool Protection::may_have_met_frozen_pages() {
  thread_local std::uint64_t freezes_seen = 0;
  const std::lock_guard hold(lock_);
  return std::exchange(freezes_seen, freezes_) != freezes_;
}

// It only ever closes pages, and only those between the open ones, because other threads are using the rest.
void Protection::protect_as_due(Range pages) {
  std::vector<Range> open = is_open_where_used(pages) ? used_parts_of(pages) : std::vector<Range>();
  for (const Range& window : windows_) {
    if (window.overlaps(pages)) open.push_back(window);
  }
  std::ranges::sort(open, {}, &Range::base);
  Address from = pages.base;
  for (const Range& part : open) {
    if (part.base > from) protect({from, part.base - from}, PROT_NONE);
    from = std::max(from, part.end());
  }
  if (from < pages.end()) protect({from, pages.end() - from}, PROT_NONE);
}

// At the limit on mappings a range cannot be cut out, but opening everything needs no new mapping.
void Protection::open_pages(Range pages) {
  if (protect(pages, PROT_READ | PROT_WRITE)) return;
  if (std::exchange(is_guarding_, false)) {
    say("the process has run out of mappings (vm.max_map_count), so all guards are off from here on");
    used_.clear();
  }
  all_open_ = true;
  protect(device_arena_, PROT_READ | PROT_WRITE);
  protect(host_arena_, PROT_READ | PROT_WRITE);
}

void Protection::start_guarding() {
  const std::lock_guard hold(lock_);
  is_guarding_ = true;
  protect_as_due(device_arena_);
  protect_as_due(host_arena_);
}

void Protection::add_used(Range pages) {
  const std::lock_guard hold(lock_);
  if (!is_guarding_ || pages.size == 0) return;
  used_.emplace(pages.base, Used{pages.size});
  if (is_open_where_used(pages)) open_pages(pages);
}

void Protection::remove_used(Range pages) {
  const std::lock_guard hold(lock_);
  if (used_.erase(pages.base) != 0 && is_open_where_used(pages)) protect_as_due(pages);
}

void Protection::set_hidden(Range pages, std::vector<Range> parts) {
  const std::lock_guard hold(lock_);
  const auto used = used_.find(pages.base);
  if (used == used_.end()) return;
  const bool was_hidden = !std::exchange(used->second.hidden, std::move(parts)).empty();
  for (const Range& open : was_hidden ? used_parts_of(pages) : std::vector<Range>()) open_pages(open);
  protect_as_due(pages);
}

std::vector<Range> Protection::used_parts_of(Range pages, Hidden hidden) const {
  if (!is_guarding_) return {pages};
  std::vector<Range> parts;
  auto used = used_.upper_bound(pages.base);
  if (used != used_.begin()) --used;
  for (; used != used_.end() && used->first < pages.end(); ++used) {
    Address from = used->first;
    const auto add_up_to = [&](Address end) {
      if (const Range one{from, end - from}; end > from && one.overlaps(pages))
        parts.push_back(common_part(one, pages));
    };
    for (const Range& closed :
         hidden == Hidden::left_out ? std::span(used->second.hidden) : std::span<const Range>()) {
      add_up_to(closed.base);
      from = std::max(from, closed.end());
    }
    add_up_to(used->first + used->second.size);
  }
  return parts;
}

std::optional<Address> Protection::first_off_limits(Range range) {
  if (!is_in_arena(range.base)) return std::nullopt;
  const std::lock_guard hold(lock_);
  Address from = range.base;
  for (const Range& part : used_parts_of(range, Hidden::included)) {
    if (part.base == from) from = part.end();
  }
  return from < range.end() ? std::optional(from) : std::nullopt;
}

bool Protection::is_device_memory_open() {
  const std::lock_guard hold(lock_);
  return all_open_;
}

void Protection::kernel_starts() {
  const std::lock_guard hold(lock_);
  ++running_kernels_;
  if (!all_open_) set_all_open(true);
}

void Protection::kernel_ends() {
  const std::lock_guard hold(lock_);
  --running_kernels_;
}

void Protection::close_after_kernels() {
  const std::lock_guard hold(lock_);
  if (all_open_ && running_kernels_ == 0 && paid_until_ < Clock::now() + allowed_debt) set_all_open(false);
}

void Protection::restart_in_child() {
  new (&lock_) std::mutex;
  running_kernels_ = 0;
}

// Empty where there is nothing to protect.
Range Protection::pages_of(Range range) const {
  if (range.size == 0 || !(device_arena_.covers(range) || host_arena_.covers(range))) return {};
  const Address first = range.base & ~(page_size - 1);
  return {first, round_up(range.end(), page_size) - first};
}

void Protection::set_all_open(bool open) {
  const Clock::time_point start = Clock::now();
  all_open_ = open;
  if (open) {
    for (const Range& pages : used_parts_of(device_arena_)) open_pages(pages);
  } else {
    protect_as_due(device_arena_);
  }
  paid_until_ = std::max(paid_until_, start) + (Clock::now() - start) * share_divisor;
}

}  // namespace zemem::sim
