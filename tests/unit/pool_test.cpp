// The pool's data structures against plain models, and the pool itself on a driver that only counts.
#include <gtest/gtest.h>

#include <bitset>
#include <cmath>
#include <map>
#include <random>

#include "driver/next.hpp"
#include "pool/thread_cache.hpp"

namespace zemem {
namespace {

TEST(SizeClasses, FitEverySizeTightlyAndKeepAlignment) {
  for (Bytes size = 1; size <= slab_size; size += 127) {
    const Bytes slot = size_classes.at(class_of(size)).size;
    ASSERT_GE(slot, size);
    ASSERT_LT(slot - size, std::max(unit_size, size / 8));
    for (Bytes alignment = 1; alignment <= page_size; alignment *= 2) {
      ASSERT_EQ(size_classes.at(fit_for(size, alignment).value().size_class).size % alignment, 0U) << size;
    }
  }
}

TEST(Slab, FindsEverySlotOfEveryClassFromEveryUnit) {
  const auto slab = std::make_unique<Slab>();
  std::array<BlockWord, most_slots_per_run> words;
  for (std::size_t index = 0; index < size_classes.size(); ++index) {
    const SizeClass& shape = size_classes.at(index);
    slab->reset(0xff00'0000'0000'0000, StackId::none);
    const Address first = slab->address_of(slab->open_run({static_cast<ClassIndex>(index)}, words.data()), 0);
    for (Bytes offset = 0; offset < Bytes{shape.size} * shape.slots; offset += unit_size) {
      unsigned slot = 0;
      ASSERT_EQ(slab->view(first + offset + 1).word, &words.at(offset / shape.size));
      ASSERT_EQ(slab->run_with_slot_at(offset, slot) != nullptr, offset % shape.size == 0);
    }
  }
}

TEST(PageSet, AgreesWithABitset) {
  std::mt19937 random(4);
  PageSet pages;
  std::bitset<pages_per_slab + 1> model;
  for (int round = 0; round < 2000; ++round) {
    const unsigned first = random() % pages_per_slab;
    const Extent flipped{first, 1 + static_cast<unsigned>(random() % (pages_per_slab - first))};
    pages.flip(flipped);
    for (unsigned page = 0; page < flipped.count; ++page) model.flip(first + page);
    std::size_t seen = 0;
    pages.for_each_extent([&](Extent extent) {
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
       {Address{0x1200}, (Address{1} << 49) - 5 * slab_size + 512, ~Address{0} - 8 * slab_size + 1}) {
    std::array<Range, 8> ranges;
    std::bitset<8> present;
    for (std::size_t index = 0; index < ranges.size(); ++index)
      ranges.at(index) = {start + index * slab_size, slab_size};
    for (int round = 0; round < 500; ++round) {
      const std::size_t changed = random() % ranges.size();
      present.flip(changed)[changed] ? map.insert(ranges.at(changed), &ranges.at(changed), 0)
                                     : map.erase(ranges.at(changed));
      for (std::size_t index = 0; index < ranges.size(); ++index) {
        for (const Bytes offset : {Bytes{0}, random() % slab_size, slab_size - 1}) {
          const Address address = ranges.at(index).base + offset;
          ASSERT_EQ(map.candidate(address) == &ranges.at(index), present[index]);
          ASSERT_EQ(finger.candidate(address).value, map.candidate(address));
        }
      }
    }
  }
}

// Like the layer's own state, it is never destroyed.
struct CountingPool {
  CountingPool() {
    next::alloc_host.set([](auto, auto, std::size_t size, std::size_t, void** pointer) {
      static Address top = 0x7000'0000'0200;
      *pointer = pointer_to(top += size);
      return ZE_RESULT_SUCCESS;
    });
    next::free.set([](auto, auto) { return ZE_RESULT_SUCCESS; });
    pool.open({reinterpret_cast<ze_context_handle_t>(this)}, {});
  }

  Settings settings = default_settings();
  Reporting reporting{settings};
  Accounts accounts{settings};
  Gate gate{accounts, reporting};
  SlabStore store{gate, reporting};
  Pool pool{store, 0};
};

// Live blocks that are replaced at random, and checked for overlap and alignment.
class Churn {
 public:
  explicit Churn(CountingPool& world) : cache_(world.pool, &world.accounts, 0, slab_size) {}

  void add(double smallest, double largest, Bytes alignment = 0) {
    const auto size = static_cast<Bytes>(
        smallest * std::pow(largest / smallest, std::uniform_real_distribution()(random_)));
    const Fit fit = fit_for(size, alignment).value();
    const Slot slot = cache_.take(fit, size);
    ASSERT_EQ(slot.address % std::max(alignment, unit_size), 0U);
    const auto [own, is_new] = ends_.emplace(slot.address, slot.address + size);
    ASSERT_TRUE(is_new && (own == ends_.begin() || std::prev(own)->second <= slot.address) &&
                (std::next(own) == ends_.end() || own->second <= std::next(own)->first));
    live_.push_back({slot, fit.size_class, size});
    requested += size;
  }

  void remove_one() {
    std::swap(live_[random_() % live_.size()], live_.back());
    const Live gone = live_.back();
    live_.pop_back();
    ends_.erase(gone.slot.address);
    requested -= gone.size;
    cache_.give(gone.size_class, gone.slot, gone.size);
  }

  void replace(int count, double smallest, double largest) {
    for (; count != 0; --count) {
      remove_one();
      add(smallest, largest);
    }
  }

  Bytes requested = 0;

 private:
  struct Live {
    Slot slot;
    ClassIndex size_class;
    Bytes size;
  };

  ThreadCache cache_;
  std::mt19937 random_{6};
  std::vector<Live> live_;
  std::map<Address, Address> ends_;
};

TEST(Pool, NeverOverlapsAndGivesItsSlabsBack) {
  static auto* const world = new CountingPool;
  Churn churn(*world);
  for (int block = 0; block < 3000; ++block) churn.add(1, 900 * KiB, Bytes{1} << block % 21);
  churn.replace(20000, 1, 900 * KiB);
  for (int block = 0; block < 3000; ++block) churn.remove_one();
  EXPECT_LE(world->pool.held(), 8 * MiB);
  EXPECT_EQ(world->accounts.process_totals().usage.held, world->pool.held());
}

TEST(Pool, HoldsLittleMoreThanIsRequestedWhileSizesShift) {
  static auto* const world = new CountingPool;
  Churn churn(*world);
  const auto ratio = [&] {
    return static_cast<double>(world->pool.held()) / static_cast<double>(churn.requested);
  };
  for (int block = 0; block < 10000; ++block) churn.add(512, 8 * KiB);
  churn.replace(100000, 16 * KiB, 64 * KiB);
  EXPECT_LE(ratio(), 1.25);
  churn.replace(100000, 512, 8 * KiB);
  EXPECT_LE(ratio(), 1.6);
}

}  // namespace
}  // namespace zemem
