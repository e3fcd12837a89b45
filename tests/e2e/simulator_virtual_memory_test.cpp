// Virtual memory on the simulator, as Intel's conformance tests use it.
#include "support/e2e.hpp"
#include "support/host_readable.hpp"

namespace zemem::test {
namespace {

constexpr Bytes virtual_page = 64 * KiB;
constexpr auto no_access = ZE_MEMORY_ACCESS_ATTRIBUTE_NONE;
constexpr auto read_only = ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY;
constexpr auto read_write = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;

// Eight pages of addresses, and two of physical memory. All places and sizes are in pages.
class VirtualPages {
 public:
  explicit VirtualPages(ze_physical_mem_flags_t flags = 0) {
    REQUIRE_ZE(zeVirtualMemReserve(gpu.context, nullptr, 8 * virtual_page, &start_));
    ze_physical_mem_desc_t desc{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, flags, 2 * virtual_page};
    REQUIRE_ZE(zePhysicalMemCreate(gpu.context, gpu.device, &desc, &physical_));
  }
  VirtualPages(const VirtualPages&) = delete;
  ~VirtualPages() {
    EXPECT_OK(unmap(0, 8));
    EXPECT_OK(zeVirtualMemFree(gpu.context, start_, 8 * virtual_page));
    EXPECT_OK(zePhysicalMemDestroy(gpu.context, physical_));
  }

  char* at(Bytes place) const { return static_cast<char*>(offset(start_, place * virtual_page)); }
  ze_result_t map(Bytes place, Bytes size, Bytes from,
                  ze_memory_access_attribute_t access = read_write) const {
    return zeVirtualMemMap(gpu.context, at(place), size * virtual_page, physical_, from * virtual_page,
                           access);
  }
  ze_result_t unmap(Bytes place, Bytes size) const {
    return zeVirtualMemUnmap(gpu.context, at(place), size * virtual_page);
  }
  ze_result_t set_access(Bytes place, Bytes size, ze_memory_access_attribute_t access) const {
    return zeVirtualMemSetAccessAttribute(gpu.context, at(place), size * virtual_page, access);
  }
  // The attribute at that place, and for how many pages it holds.
  std::pair<ze_memory_access_attribute_t, int> access_at(Bytes place) const {
    ze_memory_access_attribute_t access{};
    std::size_t size = 0;
    REQUIRE_ZE(
        zeVirtualMemGetAccessAttribute(gpu.context, at(place), (8 - place) * virtual_page, &access, &size));
    return {access, size / virtual_page};
  }

  Gpu gpu;

 private:
  void* start_ = nullptr;
  ze_physical_mem_handle_t physical_ = nullptr;
};

void with_and_without_layer(const std::function<void()>& body) {
  EXPECT_SILENT(in_child({.layer = false}, body));
  EXPECT_SILENT(in_child({.flags = {"--check=full"}}, body));
}

TEST(SimulatedVirtualMemory, KeepsAnAccessAttributeForEachPage) {
  with_and_without_layer([] {
    const VirtualPages pages;
    EXPECT_EQ(pages.access_at(0), std::pair(no_access, 8));
    ASSERT_OK(pages.map(1, 2, 0));
    ASSERT_OK(pages.map(3, 2, 0));
    EXPECT_EQ(pages.access_at(0), std::pair(no_access, 1));
    EXPECT_EQ(pages.access_at(1), std::pair(read_write, 4));
    ASSERT_OK(pages.set_access(2, 2, read_only));
    EXPECT_EQ(pages.access_at(1), std::pair(read_write, 1));
    EXPECT_EQ(pages.access_at(2), std::pair(read_only, 2));
    EXPECT_EQ(pages.access_at(4), std::pair(read_write, 1));
    ASSERT_OK(pages.unmap(3, 2));
    EXPECT_EQ(pages.access_at(3), std::pair(no_access, 5));
  });
}

TEST(SimulatedVirtualMemory, FillsAcrossMappings) {
  with_and_without_layer([] {
    VirtualPages pages;
    ASSERT_OK(pages.map(0, 1, 1));
    ASSERT_OK(pages.map(1, 1, 0));
    pages.gpu.fill(pages.at(0), 9, 2 * virtual_page);
    EXPECT_EQ(pages.gpu.read(pages.at(0), 2 * virtual_page), Data(2 * virtual_page, 9));
  });
}

TEST(SimulatedVirtualMemory, RefusesWhatLeavesAReservationOrMeetsAGapOrAnotherMapping) {
  in_child({.layer = false}, [] {
    VirtualPages pages;
    ASSERT_OK(pages.map(0, 1, 0));
    ASSERT_OK(pages.map(2, 1, 1));
    EXPECT_EQ(zeCommandListAppendMemoryFill(pages.gpu.list(), pages.at(0), "a", 1, 3 * virtual_page, nullptr,
                                            0, nullptr),
              ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(pages.map(1, 2, 0), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(pages.set_access(7, 2, read_only), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(pages.set_access(0, 0, read_only), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  });
}

TEST(SimulatedVirtualMemory, LetsTheHostUsePhysicalHostMemoryThroughEachMapping) {
  with_and_without_layer([] {
    VirtualPages pages(newer::physical_on_host_flag);
    ASSERT_OK(pages.map(0, 2, 0));
    ASSERT_OK(pages.map(4, 1, 1));
    *pages.at(1) = 5;
    EXPECT_EQ(*pages.at(4), 5);
    pages.gpu.fill(pages.at(4), 7, virtual_page);
    EXPECT_EQ(*pages.at(1), 7);
    ASSERT_OK(pages.unmap(4, 1));
    EXPECT_FALSE(is_host_readable(address_of(pages.at(4))));
  });
}

}  // namespace
}  // namespace zemem::test
