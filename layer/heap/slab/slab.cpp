#include "heap/slab/slab.hpp"

#include <span>

namespace zemem {
namespace {
constexpr unsigned units_per_page = page_size / unit_size;
}  // namespace

void Slab::reset(const Segment& fresh) {
  const Address allocation = fresh.range.base;
  segment = fresh;
  is_resident = false;
  base.set(allocation);
  origin.set(round_up(allocation, page_size));
  page_count = free_page_count = longest_free =
      origin.get() == allocation ? pages_per_slab : pages_per_slab - 1;
  free_pages.clear();
  free_pages.flip({0, page_count});
  for (auto& page : pages) page.set(never_used);
}

Run& Slab::open_run(Fit fit, SlotMetadata* metadata) {
  const SizeClass& shape = size_classes[fit.size_class];
  const unsigned wanted = fit.pages_to_find();
  assert(longest_free >= wanted);
  Extent best{0, pages_per_slab + 1};
  unsigned second_longest = 0;
  unsigned longest = 0;
  free_pages.for_each_extent([&](Extent extent) {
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
  Run& run = runs[number];
  const unsigned units = shape.size >> unit_bits;
  run.number = number;
  run.metadata.set(metadata);
  run.first_unit.set(taken.first * units_per_page);
  run.slot_units.set(units);
  run.reciprocal.set(shape.slots == 1 ? 0 : ((1U << Run::reciprocal_bits) + units - 1) / units);
  run.size_class.set(fit.size_class);
  vacancies[number].free_slots = all_slots(shape.slots);
  for (auto& page : std::span(pages).subspan(taken.first, taken.count)) page.set(first_run + number);
  return run;
}

void Slab::close_run(Run& run) {
  const Extent given{run.first_unit.get() / units_per_page, size_classes[run.size_class.get()].pages};
  for (auto& page : std::span(pages).subspan(given.first, given.count)) page.set(released);
  free_pages.flip(given);
  free_page_count += given.count;
  longest_free = std::max<unsigned>(longest_free, free_pages.length_around(given.first));
}

}  // namespace zemem
