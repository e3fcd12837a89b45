#include "support/address_reserve.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <new>

namespace zemem {
namespace {

// The thread that takes the base out of this variable owns the reserve, and may read and set its size.
std::atomic<void*> reserve_base{nullptr};
Bytes reserve_size = 0;
Bytes kept_for_loans = 0;
std::atomic<Bytes> lent_bytes{0};

rlim_t address_space_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

void* map_untouchable(Bytes size) {
  void* base = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return base == MAP_FAILED ? nullptr : base;
}

void reserve_up_to(Bytes size) {
  for (; size >= 1 * MiB; size -= 1 * MiB) {
    void* base = map_untouchable(size);
    if (base == nullptr) continue;
    reserve_size = size;
    reserve_base = base;
    return;
  }
}

// Reporting a finding makes a few small allocations before it creates a ReserveLoan. This releases only a
// slice for those, and keeps most of the reserve for the loan.
void give_slice_to_new() {
  constexpr Bytes slice = 1 * MiB;
  void* base = reserve_base.exchange(nullptr);
  const bool can_spare = base != nullptr && reserve_size > kept_for_loans + slice;
  if (can_spare) munmap(static_cast<char*>(base) + (reserve_size -= slice), slice);
  if (base != nullptr) reserve_base = base;
  if (!can_spare) throw std::bad_alloc();
}

}  // namespace

void reserve_address_space() {
  const Bytes size = std::min<Bytes>(64, address_space_limit() / 32 / MiB) * MiB;
  kept_for_loans = size / 4 * 3;
  reserve_up_to(size);
  // The layer has its own copy of the C++ library, so this does not reach the program's operator new.
  std::set_new_handler(give_slice_to_new);
}

bool is_address_space_short() {
  // glibc maps 128 MiB for a moment to align a new thread's arena, and our threads have stacks of 8 MiB.
  constexpr Bytes room_for_thread = 136 * MiB;
  if (address_space_limit() == RLIM_INFINITY) return false;
  void* room = map_untouchable(room_for_thread);
  if (room != nullptr) munmap(room, room_for_thread);
  return room == nullptr;
}

ReserveLoan::ReserveLoan() {
  if (reserve_base == nullptr || !is_address_space_short()) return;
  void* base = reserve_base.exchange(nullptr);
  if (base == nullptr) return;
  lent_bytes = size_ = reserve_size;
  munmap(base, size_);
}

ReserveLoan::~ReserveLoan() {
  if (size_ == 0) return;
  lent_bytes = 0;
  reserve_up_to(size_);
}

Bytes ReserveLoan::outstanding() { return lent_bytes; }

}  // namespace zemem
