#include "heap/slab/slab.hpp"

#include <memory>
#include <span>

#include "support/persistent_memory.hpp"

namespace zemem {
namespace {
constexpr unsigned units_per_page = page_size / unit_size;
}  // namespace

Slab& Slab::make(Bytes size) {
  const std::size_t runs = size / shortest_run;
  const std::size_t pages = size / page_size;
  static_assert(sizeof(Run) % alignof(Slab) == 0);
  auto* first_run_record = static_cast<Run*>(allocate_persistent(runs * sizeof(Run) + sizeof(Slab) + pages));
  Slab& slab = *new (std::uninitialized_value_construct_n(first_run_record, runs))
                   Slab{.size = static_cast<std::uint32_t>(size)};
  std::uninitialized_value_construct_n(slab.pages(), pages);
  return slab;
}

SizeClass Slab::shape_for(Fit fit) const {
  const bool is_whole_smallest_slab = size == smallest_slab && longest_free == smallest_slab / page_size;
  return is_whole_smallest_slab && fit.run_alignment == page_size
             ? filling_smallest_slab(size_classes[fit.size_class])
             : size_classes[fit.size_class];
}

void Slab::reset(const Segment& fresh) {
  const Address allocation = fresh.range.base;
  segment = fresh;
  is_resident = false;
  base.set(allocation);
  origin.set(round_up(allocation, page_size));
  page_count = free_page_count = longest_free = size / page_size - (origin.get() == allocation ? 0 : 1);
  free_pages.clear();
  free_pages.flip({0, page_count});
  for (auto& page : std::span(pages(), size / page_size)) page.set(never_used);
}

Run& Slab::open_run(Fit fit, SlotMetadata* metadata) {
  const SizeClass shape = shape_for(fit);
  const unsigned wanted = fit.pages_to_find();
  assert(longest_free >= wanted);
  Extent best{0, most_pages_per_slab + 1};
  unsigned second_longest = 0;
  unsigned longest = 0;
  free_pages.for_each_extent(page_count, [&](Extent extent) {
    if (extent.count >= wanted && extent.count < best.count) best = extent;
    second_longest = std::max(second_longest, std::min(longest, extent.count));
    longest = std::max(longest, extent.count);
  });

  const Address start = round_up(origin.get() + best.first * page_size, fit.run_alignment);
  const Extent taken{static_cast<unsigned>((start - origin.get()) / page_size), shape.pages};
  free_pages.flip(taken);
  free_page_count -= taken.count;
  if (best.count == longest) {
    const unsigned before = taken.first - best.first;
    longest_free = std::max({second_longest, before, best.count - before - taken.count});
  }

  const auto number = static_cast<std::uint8_t>(taken.first * page_size / shortest_run);
  Run& run = this->run(number);
  const unsigned units = shape.size >> unit_bits;
  run.number = number;
  run.metadata.set(metadata);
  run.first_unit.set(taken.first * units_per_page);
  run.slot_units.set(units);
  run.reciprocal.set(reciprocal_of(shape));
  run.size_class.set(fit.size_class);
  run.free_slots = all_slots(shape.slots);
  run.shape = shape;
  for (auto& page : std::span(pages() + taken.first, taken.count)) page.set(first_run + number);
  return run;
}

void Slab::close_run(Run& run) {
  const Extent given{run.first_unit.get() / units_per_page, run.shape.pages};
  for (auto& page : std::span(pages() + given.first, given.count)) page.set(released);
  free_pages.flip(given);
  free_page_count += given.count;
  longest_free = std::max<unsigned>(longest_free, free_pages.length_around(given.first));
}

}  // namespace zemem
