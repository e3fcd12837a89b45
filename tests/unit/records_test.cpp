// Regions, history, peaks by call site, and files that must not be overwritten.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "check/region.hpp"
#include "diagnostics/output_file.hpp"
#include "driver/history.hpp"
#include "telemetry/site_peaks.hpp"

namespace zemem {
namespace {

std::set<Address> bytes_of(const Region& region) {
  std::set<Address> bytes;
  for (std::uint64_t number = 0; number < region.row_count(); ++number) {
    for (Address byte = region.row(number).base; byte < region.row(number).end(); ++byte) bytes.insert(byte);
  }
  return bytes;
}

TEST(Region, SharesBytesExactlyWhenAByteIsInBoth) {
  std::mt19937 random(7);
  const auto any = [&](unsigned below) { return static_cast<std::uint32_t>(random() % below); };
  const auto any_region = [&] {
    Region region{1000 + any(60), 1 + any(4), 1 + any(3), 1 + any(3)};
    region.row_pitch = region.row_size + any(12);
    region.slice_pitch = region.row_pitch * region.rows + any(12);
    return region;
  };
  for (int round = 0; round < 5000; ++round) {
    const Region one = any_region();
    const Region other = any_region();
    const std::set<Address> bytes = bytes_of(one);
    ASSERT_EQ(one.bounds().end(), *bytes.rbegin() + 1);
    ASSERT_EQ(share_bytes(one, other),
              std::ranges::any_of(bytes_of(other), [&](Address byte) { return bytes.contains(byte); }));
  }
}

TEST(History, StaysBoundedAndKeepsThePeakAndTheEnd) {
  History history;
  for (Bytes step = 0; step < 200000; ++step)
    history.add({static_cast<double>(step) / 1000, step == 777 ? GiB : step % 100});
  const auto samples = history.samples();
  EXPECT_LE(samples.size(), 512U);
  EXPECT_GE(samples.size(), 100U);
  EXPECT_TRUE(std::ranges::is_sorted(samples, {}, &snapshot::Sample::seconds));
  EXPECT_EQ(std::ranges::max(samples, {}, &snapshot::Sample::held).held, GiB);
  EXPECT_EQ(samples.back().held, 99U);
}

TEST(SitePeaks, AreTheSharesAtTheHighestSum) {
  static SitePeaks peaks;
  std::mt19937 random(8);
  std::map<StackId, Bytes> now;
  std::map<StackId, Bytes> expected;
  Bytes sum = 0;
  Bytes highest = 0;
  for (int round = 0; round < 3000; ++round) {
    const auto site = static_cast<StackId>(random() % 7);
    const Bytes next = random() % 2 == 0 ? now[site] + 1 + random() % 99 : now[site] / 2;
    peaks.add(site, static_cast<std::int64_t>(next - now[site]));
    sum += next - now[site];
    now[site] = next;
    if (sum > highest) {
      highest = sum;
      expected = now;
      std::erase_if(expected, [](const auto& share) { return share.second == 0; });
    }
    ASSERT_EQ(peaks.at_peak(), expected);
  }
}

TEST(OutputFile, NeverOverwritesAnotherWriters) {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "zemem-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  {
    OutputFile first(folder + "/m.json");
    OutputFile second(folder + "/m.json");
    first.replace("stale");
    first.replace("first");
    second.replace("second");
    EXPECT_EQ(fs::status(first.path()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
  OutputFile(folder + "/m.json").replace("third");

  std::map<std::string, std::string> files;
  for (const auto& file : fs::directory_iterator(folder))
    std::ifstream(file.path()) >> files[file.path().filename()];
  EXPECT_EQ(files,
            (std::map<std::string, std::string>{{"m.json", "third"},
                                                {"m.json.1", "first"},
                                                {"m." + std::to_string(getpid()) + ".json", "second"}}));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace zemem
