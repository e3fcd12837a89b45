// The shadow of device memory, against a plain model with a flag for each byte.
#include "simulator/memory/unset_bytes.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace zemem::sim {
namespace {

TEST(UnsetBytes, FollowFillsCopiesAndKernelsAsThePlainModelDoes) {
  constexpr Range arena{1 * GiB, 20 * KiB};
  UnsetBytes unset;
  ASSERT_TRUE(unset.start(arena));
  auto* const shadow = static_cast<std::uint8_t*>(pointer_to(arena.base + unset.distance()));
  std::vector<std::uint8_t> model(arena.size);
  std::mt19937 random(1);
  int known_to_be_set = 0;
  for (int step = 0; step < 5000; ++step) {
    const Bytes size = 1 + random() % (random() % 2 == 0 ? 100 : arena.size - 1);
    const Bytes offset = random() % (arena.size - size), other = random() % (arena.size - size);
    const Range range{arena.base + offset, size};
    const std::span bytes = std::span(model).subspan(offset, size);
    if (const auto action = random() % 6; action == 0) {
      unset.mark_unset(range);
      std::ranges::fill(bytes, 0xFF);
    } else if (action == 1) {
      unset.copy(range.base, {arena.base + other, size});
      std::memmove(bytes.data(), &model[other], size);
    } else if (action < 4) {
      // A kernel clears its shadow itself.
      action == 2 ? unset.mark_written(range) : void(std::memset(shadow + offset, 0, size));
      std::ranges::fill(bytes, 0);
    } else if (!unset.may_be_unset(range)) {
      ++known_to_be_set;
      ASSERT_EQ(std::ranges::count(bytes, 0xFF), 0) << "step " << step;
    }
    ASSERT_EQ(std::memcmp(shadow, model.data(), arena.size), 0) << "step " << step;
  }
  EXPECT_GT(known_to_be_set, 100);
}

}  // namespace
}  // namespace zemem::sim
