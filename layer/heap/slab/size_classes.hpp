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
inline constexpr Bytes slab_size = 2 * MiB;
inline constexpr unsigned pages_per_slab = slab_size / page_size;
// A run is a row of equal slots that fills whole pages. Short runs let freed space change size soon.
inline constexpr Bytes shortest_run = 32 * KiB;
inline constexpr unsigned most_slots_per_run = shortest_run / unit_size;
inline constexpr unsigned most_runs_per_slab = slab_size / shortest_run;

using ClassIndex = std::uint8_t;

struct SizeClass {
  std::uint32_t size;
  std::uint16_t slots;  // in a run
  std::uint16_t pages;  // of a run
};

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
static_assert(size_classes.back().size == slab_size);

inline constexpr auto class_by_units = [] {
  std::array<ClassIndex, slab_size / unit_size> table{};
  ClassIndex index = 0;
  for (std::size_t units = 1; units <= table.size(); ++units) {
    if (size_classes.at(index).size < units * unit_size) ++index;
    table.at(units - 1) = index;
  }
  return table;
}();

// For sizes from 1 to slab_size.
constexpr ClassIndex class_of(Bytes size) { return class_by_units[(size - 1) >> unit_bits]; }

// How a request is served from slabs.
struct Fit {
  ClassIndex size_class = 0;
  Bytes run_alignment = page_size;  // more only for a run of one slot

  constexpr unsigned pages_to_find() const {
    return size_classes.at(size_class).pages + static_cast<unsigned>(run_alignment / page_size) - 1;
  }
};

// `alignment` is 0 or a power of two. Nothing if no slab can hold the request.
constexpr std::optional<Fit> fit_for(Bytes size, Bytes alignment) {
  if (size == 0 || size > slab_size || alignment >= slab_size) return std::nullopt;
  // Runs start on a page, so every slot of a class that is a multiple of the alignment is aligned.
  if (alignment <= page_size) return Fit{class_of(round_up(size, std::max(alignment, unit_size)))};
  const Fit fit{class_of(std::max(size, shortest_run)), alignment};
  return fit.pages_to_find() < pages_per_slab ? std::optional(fit) : std::nullopt;
}

}  // namespace zemem
