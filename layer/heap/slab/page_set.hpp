// The free pages of one slab.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "heap/slab/size_classes.hpp"

namespace zemem {

struct Extent {
  unsigned first = 0;
  unsigned count = 0;
};

class PageSet {
 public:
  void clear() { words_ = {}; }
  // Adds pages that are absent, or removes pages that are present.
  void flip(Extent pages) {
    for (unsigned page = pages.first, end = pages.first + pages.count; page < end;) {
      const unsigned bits = std::min(end - page, 64 - page % 64);
      words_[page / 64] ^= (~std::uint64_t{0} >> (64 - bits)) << (page % 64);
      page += bits;
    }
  }

  // Calls visit(Extent) for each longest stretch of pages, lowest first. All pages are below `end`.
  template <typename Visit>
  void for_each_extent(unsigned end, Visit visit) const {
    unsigned start = 0;
    std::uint64_t carry = 0;
    for (unsigned index = 0; index * 64 < end; ++index) {
      const std::uint64_t word = words_[index];
      for (std::uint64_t edges = word ^ (word << 1 | carry); edges != 0; edges &= edges - 1) {
        const unsigned bit = std::countr_zero(edges);
        const unsigned page = index * 64 + bit;
        if ((word >> bit & 1) != 0) {
          start = page;
        } else {
          visit(Extent{start, page - start});
        }
      }
      carry = word >> 63;
    }
    if (carry != 0) visit(Extent{start, end - start});
  }

  // The length of the stretch that holds this page, which is present.
  unsigned length_around(unsigned page) const {
    unsigned end = page;
    for (unsigned step = 1; step != 0 && end < most_pages_per_slab; end += step) {
      step = std::countr_one(words_[end / 64] >> (end % 64));
    }
    unsigned start = page;
    for (unsigned step = 1; step != 0 && start > 0; start -= step) {
      step = std::countl_one(words_[(start - 1) / 64] << (63 - (start - 1) % 64));
    }
    return end - start;
  }

 private:
  std::array<std::uint64_t, most_pages_per_slab / 64> words_{};
};

}  // namespace zemem
