// Slot sizes: every multiple of 512 bytes up to 8 KiB, then eight for each doubling up to 2 MiB.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "support/units.hpp"

namespace zemem {

// The GPU's compression granule: two blocks must never share one.
inline constexpr unsigned unit_bits = 9;
inline constexpr Bytes unit_size = Bytes{1} << unit_bits;
inline constexpr Bytes page_size = 4 * KiB;
inline constexpr Bytes largest_slot = 2 * MiB;
// A slab's size is a power of two from the smallest to the usual one. The largest is only for drivers that
// would serve the others from pools of their own.
inline constexpr Bytes smallest_slab = 64 * KiB;
inline constexpr Bytes usual_slab = 2 * MiB;
inline constexpr Bytes largest_slab = 4 * MiB;
inline constexpr unsigned most_pages_per_slab = largest_slab / page_size;
// A run is a row of equal slots that fills whole pages. Short runs let freed space change size soon.
inline constexpr Bytes shortest_run = 32 * KiB;
inline constexpr unsigned most_slots_per_run = shortest_run / unit_size;

using ClassIndex = std::uint8_t;

struct SizeClass {
  std::uint32_t size;
  std::uint16_t slots;  // in a run
  std::uint16_t pages;  // of a run
};

// A multiplication by this, and a shift, divide by the slot's size in units. That is exact within a run.
inline constexpr unsigned reciprocal_bits = 15;
constexpr std::uint16_t reciprocal_of(SizeClass shape) {
  const unsigned units = shape.size >> unit_bits;
  return shape.slots == 1 ? 0 : static_cast<std::uint16_t>(((1U << reciprocal_bits) + units - 1) / units);
}

inline constexpr auto size_classes = [] {
  std::array<SizeClass, 80> classes{};
  Bytes size = 0;
  for (SizeClass& next : classes) {
    size += std::max(unit_size, std::bit_floor(size) / 8);
    Bytes slots = 1;
    while (slots * size < shortest_run || slots * size % page_size != 0) ++slots;
    next = {static_cast<std::uint32_t>(size), static_cast<std::uint16_t>(slots),
            static_cast<std::uint16_t>(slots * size / page_size)};
  }
  return classes;
}();
static_assert(size_classes.back().size == largest_slot);

inline constexpr auto class_by_units = [] {
  std::array<ClassIndex, largest_slot / unit_size> table{};
  ClassIndex index = 0;
  for (std::size_t units = 1; units <= table.size(); ++units) {
    if (size_classes.at(index).size < units * unit_size) ++index;
    table.at(units - 1) = index;
  }
  return table;
}();

// For sizes from 1 to largest_slot.
constexpr ClassIndex class_of(Bytes size) { return class_by_units[(size - 1) >> unit_bits]; }

// The one run that fills a smallest slab, for a class whose usual runs would leave much of it unused. What is
// left at its end is shorter than a slot.
constexpr SizeClass filling_smallest_slab(SizeClass usual) {
  constexpr unsigned pages = smallest_slab / page_size;
  return pages % usual.pages == 0
             ? usual
             : SizeClass{usual.size, static_cast<std::uint16_t>(smallest_slab / usual.size), pages};
}

// How a request is served from slabs.
struct Fit {
  ClassIndex size_class = 0;
  Bytes run_alignment = page_size;  // more only for a run of one slot

  constexpr unsigned pages_to_find() const {
    return size_classes.at(size_class).pages + static_cast<unsigned>(run_alignment / page_size) - 1;
  }
  // If the slab is aligned to a page, as it is with Intel's driver.
  constexpr Bytes smallest_slab_to_hold() const {
    return std::max(smallest_slab, std::bit_ceil(pages_to_find() * page_size));
  }
};

// `alignment` is 0 or a power of two. Nothing if no slab can hold the request.
constexpr std::optional<Fit> fit_for(Bytes size, Bytes alignment) {
  if (size == 0 || size > largest_slot || alignment >= largest_slot) return std::nullopt;
  // Runs start on a page, so every slot of a class that is a multiple of the alignment is aligned.
  if (alignment <= page_size) return Fit{class_of(round_up(size, std::max(alignment, unit_size)))};
  const Fit fit{class_of(std::max(size, shortest_run)), alignment};
  return fit.pages_to_find() < usual_slab / page_size ? std::optional(fit) : std::nullopt;
}

}  // namespace zemem
