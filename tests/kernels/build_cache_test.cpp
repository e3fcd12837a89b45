// The cache of built code, without an engine.
#include "simulator/kernels/build_cache.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <random>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& file : fs::directory_iterator(folder)) {
    if (file.path().filename().native().starts_with("zemem-built-")) files.push_back(file);
  }
  return files;
}

Bytes size_of_entries(const fs::path& folder) {
  Bytes size = 0;
  for (const fs::path& file : entries_in(folder)) size += fs::file_size(file);
  return size;
}

TEST(BuildCache, GivesBackWhatWasStoredUnderThatKeyOnly) {
  const sim::BuildCache cache(scratch("new/cache"), MiB);
  cache.store("one", "first");
  EXPECT_EQ(cache.find("one"), "first");
  EXPECT_EQ(cache.find("two"), std::nullopt);
  EXPECT_EQ(fs::status(scratch("new/cache")).permissions(), fs::perms::owner_all);

  // As if the names of two keys were the same.
  const fs::path first = entries_in(scratch("new/cache")).at(0);
  const std::string whole = read_file(first);
  fs::remove(first);
  cache.store("two", "second");
  write_file(entries_in(scratch("new/cache")).at(0), whole);
  EXPECT_EQ(cache.find("two"), std::nullopt);
}

TEST(BuildCache, TakesEveryDamageAsAMissAndRecovers) {
  const sim::BuildCache cache(scratch("cache"), MiB);
  cache.store("key", "the value");
  const fs::path file = entries_in(scratch("cache")).at(0);
  const std::string whole = read_file(file);
  std::mt19937 random(1);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ (1 + random() % 255));
    for (const std::string& damaged : {changed, whole.substr(0, at), whole + changed.substr(at)}) {
      write_file(file, damaged);
      ASSERT_EQ(cache.find("key"), std::nullopt) << at;
    }
  }
  fs::remove(file);
  mkfifo(file.c_str(), 0600);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.store("key", "the value");
  EXPECT_EQ(cache.find("key"), "the value");
  if (chown(file.c_str(), geteuid() + 1, -1) == 0) {
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

TEST(BuildCache, StaysInItsBoundAndKeepsWhatIsUsedAndWhatIsNotItsOwn) {
  const fs::path folder = scratch("cache");
  const sim::BuildCache cache(folder, 256 * KiB);
  const std::string value(15 * KiB, 'x');
  cache.store("used", value);
  write_file(folder / "notes", "the user's");
  for (int round = 0; round < 100; ++round) {
    for (const auto& file : fs::directory_iterator(folder))
      fs::last_write_time(file, file.last_write_time() - std::chrono::minutes(1));
    ASSERT_TRUE(cache.find("used")) << round;
    if (round == 50) fs::remove(folder / "zemem-tally");
    cache.store(std::to_string(round), value);
    ASSERT_LE(size_of_entries(folder), 256 * KiB) << round;
  }
  EXPECT_GT(size_of_entries(folder), 192 * KiB);
  EXPECT_FALSE(cache.find("0"));
  cache.store("huge", std::string(MiB, 'x'));
  EXPECT_TRUE(cache.find("99"));
  EXPECT_EQ(read_file(folder / "notes"), "the user's");
}

// A cache has no state in memory, so threads meet just as processes do.
TEST(BuildCache, NeverGivesAWrongValueWhileOthersStoreAndTrim) {
  const fs::path folder = scratch("cache");
  std::atomic<int> hits = 0;
  const auto use = [&](int seed) {
    const sim::BuildCache cache(folder, 128 * KiB);
    std::mt19937 random(seed);
    for (int round = 0; round < 300; ++round) {
      const std::string key(1, static_cast<char>('a' + random() % 20));
      const std::string value(10 * KiB, key[0]);
      const auto found = cache.find(key);
      if (found) ++hits;
      EXPECT_TRUE(!found || found == value);
      cache.store(key, value);
    }
  };
  std::vector<std::jthread> users(4);
  for (int seed = 0; seed < 4; ++seed) users[seed] = std::jthread(use, seed);
  users.clear();
  EXPECT_GT(hits, 100);
  EXPECT_LE(size_of_entries(folder), 176 * KiB) << "the bound, and one entry for each writer";
}

TEST(BuildCache, IsHarmlessWhereItCannotWrite) {
  write_file(scratch("file"), "");
  const sim::BuildCache under_a_file(scratch("file/cache"), MiB);
  under_a_file.store("key", "value");
  EXPECT_EQ(under_a_file.find("key"), std::nullopt);

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit no_files{0, before.rlim_max};
  const sim::BuildCache limited(scratch("cache"), MiB);
  setrlimit(RLIMIT_FSIZE, &no_files);
  limited.store("key", "value");
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(limited.find("key"), std::nullopt);
}

}  // namespace
}  // namespace zemem::test
