// Random accesses of one group, against a plain model that keeps all of them.
#include "simulator/kernels/local_races.hpp"

#include <gtest/gtest.h>

#include <random>

namespace zemem::sim {
namespace {

TEST(LocalRaces, AreFoundExactlyWhereThePlainModelHasOne) {
  struct Past {
    std::size_t site, place;
    std::uint64_t item;
  };
  constexpr std::size_t read = 1, write = 2, atomic = 3, places = 40;
  const std::array<AccessSite, 3> sites{
      {{guards::Access::read}, {guards::Access::write}, {guards::Access::write, 0, true}}};
  int races = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    LocalRaces found;
    found.start(places, sites, 2);
    std::array<std::byte, places> memory{};
    std::vector<Past> since_barrier;
    std::uint64_t barriers = 0;
    bool has_race = false;
    for (int step = 1; step < 30 && !has_race; ++step) {
      if (random() % 10 == 0) {
        since_barrier.clear();
        ++barriers;
      }
      const Past now{1 + random() % 3, random() % (1 + seed % places), random() % 4};
      if (now.site != read) memory[now.place] = static_cast<std::byte>(step);
      has_race = std::ranges::any_of(since_barrier, [&](const Past& past) {
        return past.place == now.place && past.item != now.item &&
               (past.site != now.site || now.site == write);
      });
      since_barrier.push_back(now);
      const auto race =
          found.add(now.site, now.place, {&memory[now.place], 1}, barriers * position::group_step + now.item);
      ASSERT_EQ(race.has_value(), has_race)
          << "seed " << seed << ", step " << step << ", atomic " << (now.site == atomic);
    }
    races += has_race ? 1 : 0;
  }
  EXPECT_GT(races, 1000);
  EXPECT_LT(races, 1950) << "some groups must have no race";
}

}  // namespace
}  // namespace zemem::sim
