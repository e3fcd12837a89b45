// zemem report --address
#include <fmt/format.h>

#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

class AddressSearch : public InScratchFolder {
 protected:
  std::string answer(const std::string& typed) const {
    const Outcome outcome = run({{save("r.json", report)}, {}, typed});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  std::string answer(Address address) const { return answer(fmt::format("{:#x}", address)); }

  snapshot::Report report = sample_report();
};

TEST_F(AddressSearch, NamesALiveBlock) {
  EXPECT_EQ(answer(weights_address + 100), R"(0xffff800000000064 is 100 bytes into a live block
  0xffff800000000000-0xffff800020000000: 536870912 bytes (512 MiB) of device memory on device 0
  allocated at load_weights (model.cpp:88)
    from main (main.cpp:12)
)");
}

TEST_F(AddressSearch, NamesAFreedBlockWithBothStacks) {
  EXPECT_THAT(answer(scratch_address),
              AllOf(HasSubstr("at the start of a freed block"), HasSubstr("freed at drop_scratch"),
                    HasSubstr("allocated at make_scratch"), HasSubstr("zeMemFree ")));
}

TEST_F(AddressSearch, ShowsTheEarlierOwnerOfAReusedAddress) {
  report.blocks.push_back({{scratch_address}, 64, "device", 0, true, false, 4, std::nullopt});
  const std::string text = answer(scratch_address + 8);
  ASSERT_THAT(text, HasSubstr("into a freed block"));
  EXPECT_LT(text.find("into a live block"), text.find("into a freed block"));
}

TEST_F(AddressSearch, IsExactAtTheEdges) {
  constexpr Address end = weights_address + 512 * MiB;
  EXPECT_THAT(answer(end - 1), HasSubstr("536870911 bytes (512 MiB) into a live"));
  EXPECT_THAT(answer(end), HasSubstr("the first byte after a live"));
  EXPECT_THAT(answer(end + 7), HasSubstr("7 bytes past the end of a live"));
  EXPECT_THAT(answer(weights_address - 1), HasSubstr("1 byte before a live"));
  EXPECT_THAT(answer(end + 2 * MiB - 1), Not(HasSubstr("No block")));
  EXPECT_THAT(answer(end + 2 * MiB), AllOf(HasSubstr("No block is at"), HasSubstr("load_weights")));
}

TEST_F(AddressSearch, TakesAddressesAsDriversPrintThem) {
  for (const char* typed : {"FFFF800000000064", " 0Xffff800000000064, ", "0xffff8000_00000064"}) {
    EXPECT_EQ(answer(typed), answer(weights_address + 100));
  }
  EXPECT_THAT(answer("0000800000000064"), AllOf(HasSubstr("Taking 0x800000000064 as 0xffff800000000064"),
                                                HasSubstr("100 bytes into a live")));
  for (const char* typed : {"ffff40000010", "0x0100ffff40000010"}) {
    EXPECT_THAT(answer(typed), HasSubstr("0xff00ffff40000010 is 16 bytes into a freed"));
  }
  EXPECT_THAT(answer("0xabcd800000000064"), HasSubstr("No block is at"));
}

TEST_F(AddressSearch, RefusesWhatIsNoAddress) {
  for (const char* typed : {"", "0x", "-1", "12 34", "0x1g", "0x10000000000000000"}) {
    const Outcome outcome = run({{save("r.json", report)}, {}, typed});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("--address '{}': it ", typed)));
  }
}

TEST_F(AddressSearch, FindsUnlistedBlocksInSlabs) {
  EXPECT_THAT(answer(slab_address + 520),
              AllOf(HasSubstr("8 bytes into a live"), HasSubstr("slot for up to 512 bytes"),
                    HasSubstr("its slab was opened at add_token")));
  EXPECT_THAT(answer(slab_address + 1030), HasSubstr("6 bytes into a freed"));
  EXPECT_THAT(answer(slab_address + 2050),
              AllOf(HasSubstr("2 bytes past the end of a live"), HasSubstr("outside its blocks")));
}

TEST_F(AddressSearch, PrefersABlocksOwnSizeToItsSlot) {
  EXPECT_THAT(answer(slab_address + 304), AllOf(HasSubstr("4 bytes past the end of a live"),
                                                HasSubstr("208 bytes before"), Not(HasSubstr(" into "))));
}

TEST_F(AddressSearch, ListsThePageOfAPageAlignedAddress) {
  EXPECT_THAT(answer(slab_address), AllOf(HasSubstr("page-aligned"), HasSubstr("3 blocks begin later"),
                                          HasSubstr("(1 KiB) before a freed")));
  EXPECT_THAT(answer(slab_address + 1), Not(HasSubstr("page-aligned")));
}

TEST_F(AddressSearch, SaysWhatTheReportLeavesOut) {
  EXPECT_THAT(answer(0x1234), Not(HasSubstr("leaves out")));
  report.omitted_blocks = 9;
  report.pools[0].omitted_slabs = 2;
  report.pools[0].slabs[0].runs.reset();
  report.process.reason = "growth";
  EXPECT_THAT(answer(0x1234), AllOf(HasSubstr("leaves out 9 live blocks and 2 slabs"),
                                    HasSubstr("later allocations and frees are not in it")));
  EXPECT_THAT(answer(slab_address + 520), HasSubstr("no room for the slots of this slab"));
}

TEST_F(AddressSearch, SaysWhichRanksHaveTheAddress) {
  std::vector<std::string> files;
  for (int rank = 0; rank < 9; ++rank) {
    snapshot::Report one = quiet_rank(rank, MiB);
    if (rank == 2) one.blocks[0].live = false;
    if (rank == 3) one.blocks.clear();
    if (rank > 3) one.blocks[0].size += rank;
    files.push_back(save(std::to_string(rank), one));
  }
  const std::string out = run({files, {}, "ffff800000000064"}).out;
  EXPECT_THAT(out, testing::StartsWith(
                       "In a freed block: rank 2\nIn a live block: ranks 0-1, 4-8\nNear no block: rank 3\n"));
  EXPECT_THAT(out, AllOf(HasSubstr("== ranks 0-1\n"), HasSubstr("== ranks 6-8: give a file alone")));
}

}  // namespace
}  // namespace zemem::report_tests
