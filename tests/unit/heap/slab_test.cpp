// The slabs' data structures against plain models.
#include <gtest/gtest.h>

#include <bitset>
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
        unsigned slot = 0;
        ASSERT_EQ(found, &metadata.at(offset / shape.size));
        ASSERT_EQ(slab.run_with_slot_at(offset, slot) != nullptr, offset % shape.size == 0);
      }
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
  static auto& map = AddressMap<Range>::make();
  AddressMap<Range>::Finger finger(map);
  std::mt19937_64 random(5);
  for (const Address start :
       {Address{0x1200}, (Address{1} << 49) - 5 * largest_slab + 512, ~Address{0} - 8 * largest_slab + 1}) {
    std::array<Range, 8> ranges;
    std::bitset<8> present;
    for (std::size_t index = 0; index < ranges.size(); ++index)
      ranges.at(index) = {start + index * largest_slab, largest_slab};
    for (int round = 0; round < 500; ++round) {
      const std::size_t changed = random() % ranges.size();
      present.flip(changed)[changed] ? map.insert(ranges.at(changed), &ranges.at(changed), 0)
                                     : map.erase(ranges.at(changed));
      for (std::size_t index = 0; index < ranges.size(); ++index) {
        for (const Bytes offset : {Bytes{0}, random() % largest_slab, largest_slab - 1}) {
          const Address address = ranges.at(index).base + offset;
          ASSERT_EQ(map.candidate(address) == &ranges.at(index), present[index]);
          ASSERT_EQ(finger.candidate(address).value, map.candidate(address));
        }
      }
    }
  }
}

}  // namespace
}  // namespace zemem
