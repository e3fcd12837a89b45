// A fixed history that drops its oldest entry.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace zemem {

template <typename Entry, std::size_t Capacity>
class Ring {
  static_assert(std::has_single_bit(Capacity));

 public:
  void push(const Entry& entry) { entries_[pushed_++ % Capacity] = entry; }
  std::size_t size() const { return pushed_ < Capacity ? pushed_ : Capacity; }
  // 0 is the newest.
  const Entry& recent(std::size_t age) const { return entries_[(pushed_ - 1 - age) % Capacity]; }
  void clear() { pushed_ = 0; }

 private:
  std::uint64_t pushed_ = 0;
  std::array<Entry, Capacity> entries_{};
};

}  // namespace zemem
