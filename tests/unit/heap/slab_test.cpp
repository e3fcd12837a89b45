// The slabs' data structures against plain models.
#include <gtest/gtest.h>

#include <bitset>
#include <map>
#include <random>

#include "heap/slab/slab.hpp"

namespace zemem {
namespace {

TEST(SizeClasses, FitEverySizeTightlyAndKeepAlignment) {
  for (Bytes size = 1; size <= largest_slot; size += 127) {
    const Bytes slot = size_classes.at(class_of(size)).size;
    ASSERT_GE(slot, size);
    ASSERT_LT(slot - size, std::max(unit_size, size / 8));
    for (Bytes alignment = 1; alignment <= page_size; alignment *= 2) {
      ASSERT_EQ(size_classes.at(fit_for(size, alignment).value().size_class).size % alignment, 0U) << size;
    }
  }
}

TEST(Slab, FindsEverySlotOfEveryClassFromEveryUnit) {
  std::array<SlotMetadata, most_slots_per_run> metadata;
  for (const Bytes size : {smallest_slab, usual_slab, largest_slab}) {
    Slab& slab = Slab::make(size);
    for (ClassIndex index = 0; index <= class_of(std::min(size, largest_slot)); ++index) {
      slab.reset({{0xff00'0000'0000'0000, size}});
      const SizeClass shape = slab.shape_for({index});
      const Address first = slab.address_of(slab.open_run({index}, metadata.data()), 0);
      for (Bytes offset = 0; offset < shape.pages * page_size; offset += unit_size) {
        const SlotMetadata* found = slab.view(first + offset + 1).metadata;
        ASSERT_LT(found - metadata.data(), metadata_entries(shape));
        if (offset / shape.size >= shape.slots) continue;
        ASSERT_EQ(found, &metadata.at(offset / shape.size));
      }
    }
  }
}

// Runs of random classes lie end to end or with gaps, at every offset in a granule, and come and go.
TEST(RunMap, FindsTheStartOfEachSlotAndNoOtherAddress) {
  struct PlacedRun {
    Address start;
    ClassIndex size_class;
    SizeClass shape;
    std::array<SlotMetadata, most_slots_per_run> metadata;
    bool is_open = false;
  };
  constexpr Address first = 0xff00'0000'0010'0000;
  std::mt19937 random(7);
  std::vector<PlacedRun> runs(400);
  Address end = first;
  for (PlacedRun& run : runs) {
    run.start = end + (random() % 3 == 0 ? random() % 12 * page_size : 0);
    run.size_class = static_cast<ClassIndex>(random() % (class_of(smallest_slab) + 4));
    run.shape = size_classes.at(run.size_class);
    if (run.shape.size <= smallest_slab && random() % 4 == 0) run.shape = filling_smallest_slab(run.shape);
    end = run.start + run.shape.pages * page_size;
  }
  RunMap map;
  map.reserve({first, end - first});
  RunMap::Reader reader;
  reader.point_at(map);
  for (int round = 0; round < 6; ++round) {
    std::map<Address, std::pair<SlotMetadata*, ClassIndex>> slots;
    for (PlacedRun& run : runs) {
      const bool was_open = std::exchange(run.is_open, random() % 4 != 0);
      if (was_open && !run.is_open) map.erase(run.start, run.shape);
      if (!run.is_open) continue;
      if (!was_open) map.set(run.start, run.shape, {run.metadata.data(), 9, run.size_class});
      for (Bytes slot = 0; slot < run.shape.slots; ++slot)
        slots[run.start + slot * run.shape.size] = {&run.metadata.at(slot), run.size_class};
    }
    for (Address address = first - largest_slab; address < end + largest_slab; address += unit_size / 2) {
      RunMap::Facts found;
      ASSERT_EQ(reader.find(address, found), slots.contains(address)) << address - first;
      if (!slots.contains(address)) continue;
      ASSERT_EQ(std::pair(found.metadata, found.size_class), slots.at(address));
      ASSERT_EQ(found.pool, 9U);
    }
  }
}

TEST(PageSet, AgreesWithABitset) {
  std::mt19937 random(4);
  PageSet pages;
  std::bitset<most_pages_per_slab + 1> model;
  for (int round = 0; round < 2000; ++round) {
    const unsigned first = random() % most_pages_per_slab;
    const Extent flipped{first, 1 + static_cast<unsigned>(random() % (most_pages_per_slab - first))};
    pages.flip(flipped);
    for (unsigned page = 0; page < flipped.count; ++page) model.flip(first + page);
    std::size_t seen = 0;
    pages.for_each_extent(most_pages_per_slab, [&](Extent extent) {
      EXPECT_TRUE(model[extent.first] && !model[extent.first + extent.count]);
      EXPECT_EQ(pages.length_around(extent.first + random() % extent.count), extent.count);
      seen += extent.count;
    });
    ASSERT_EQ(seen, model.count());
  }
}

TEST(AddressMap, FindsUnalignedNeighboursAnywhereInTheAddressSpace) {
  AddressMap<Range> map;
  std::mt19937_64 random(5);
  for (const Address start :
       {Address{0x1200}, (Address{1} << 49) - 5 * largest_slab + 512, ~Address{0} - 8 * largest_slab + 1}) {
    std::array<Range, 8> ranges;
    std::bitset<8> present;
    for (std::size_t index = 0; index < ranges.size(); ++index)
      ranges.at(index) = {start + index * largest_slab, largest_slab};
    for (int round = 0; round < 500; ++round) {
      const std::size_t changed = random() % ranges.size();
      present.flip(changed)[changed] ? map.insert(ranges.at(changed), &ranges.at(changed))
                                     : map.erase(ranges.at(changed));
      for (std::size_t index = 0; index < ranges.size(); ++index) {
        for (const Bytes offset : {Bytes{0}, random() % largest_slab, largest_slab - 1}) {
          const Address address = ranges.at(index).base + offset;
          ASSERT_EQ(map.candidate(address) == &ranges.at(index), present[index]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace zemem
