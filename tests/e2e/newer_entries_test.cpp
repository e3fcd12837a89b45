// The positions in the loader's tables that api/entries.def gives by hand.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

struct NewerEntry {
  const char* getter;
  const char* function;
  std::size_t position;
  unsigned since;
  int line;
};

const std::vector<NewerEntry> newer_entries{
#define ZEMEM_NEWER_ENTRY(api, table, function, position, since, ...) \
  {#api "Get" #table "ProcAddrTable", #function, position, since, __LINE__},
#include "api/entries.def"
};

// The loader is built from the headers of its version, so it shows where they have each function.
TEST(NewerEntries, AreWhereTheNewestLoaderHasThem) {
  SKIP_WITHOUT(newer::call(newer_entry::zeCommandListAppendHostFunction));
  in_child({.late_env = {{"ZE_ENABLE_LAYERS", test_file("libposition_layer.so")}}}, [] {
    const Gpu gpu;
    newer::FlagsDesc gpus{{newer::init_drivers_type}, newer::gpu_driver_flag};
    for (const NewerEntry& entry : newer_entries) {
      // No argument is read, except for the descriptor of zeInitDrivers.
      const newer::Call<int (*)(void*, void*, newer::FlagsDesc*)> function{entry.function};
      ASSERT_TRUE(function.exists()) << entry.function;
      EXPECT_EQ(function(nullptr, nullptr, &gpus), entry.line) << entry.function;
    }
  });
  // With this variable the loader fills a table itself, with just the entries of the version that is asked
  // for.
  in_child({.env = {{"ZE_ENABLE_LOADER_INTERCEPT", "1"}}, .layer = false}, [] {
    const Gpu gpu;
    for (const NewerEntry& entry : newer_entries) {
      for (const unsigned minor : {entry.since - 1, entry.since}) {
        std::array<void*, 128> slots{};
        newer::Call<ze_result_t (*)(std::uint32_t, void*)>{entry.getter}(ZE_MAKE_VERSION(1U, minor),
                                                                         slots.data());
        EXPECT_EQ(slots.at(entry.position) != nullptr, minor == entry.since)
            << entry.function << ", 1." << minor;
      }
    }
  });
}

}  // namespace
}  // namespace zemem::test
