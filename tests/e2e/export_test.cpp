// An exported handle names a whole allocation, so a pooled block gives one only where it can carry an offset.
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

ze_result_t export_descriptor(const Gpu& gpu, void* block, int* file) {
  ze_external_memory_export_fd_t wanted{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, nullptr,
                                        ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, -1};
  ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, &wanted};
  const ze_result_t result = zeMemGetAllocProperties(gpu.context, block, &properties, nullptr);
  *file = wanted.fd;
  return result;
}

ze_result_t export_by(const std::string& form, const Gpu& gpu, void* block) {
  ze_ipc_mem_handle_t handle{};
  std::uint32_t count = 1;
  int file = -1;
  if (form == "handle") return zeMemGetIpcHandle(gpu.context, block, &handle);
  if (form == "with_properties")
    return newer::ipc_handle_with_properties(gpu.context, block, nullptr, &handle);
  if (form == "descriptor") return export_descriptor(gpu, block, &file);
  return gpu.extension(newer_extension::zexMemGetIpcHandles)(gpu.context, block, &count, &handle);
}

class ExportForm : public testing::TestWithParam<std::string> {
  void SetUp() override {
    if (GetParam() != "with_properties") return;
    SKIP_WITHOUT(newer::ipc_handle_with_properties);
  }
};
INSTANTIATE_TEST_SUITE_P(By, ExportForm, testing::Values("handle", "with_properties", "descriptor", "zex"),
                         word_as_name);

TEST_P(ExportForm, IsRefusedForAPooledBlockWhoseKindIsThenPooledNoMore) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_IPC_OFFSETS", "off"}}}, [] {
    const Gpu gpu;
    void* pooled = gpu.allocate(Kind::device, 256);
    gpu.free(gpu.allocate(Kind::device, 256));
    EXPECT_EQ(export_by(GetParam(), gpu, pooled), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT_EQ(export_by(GetParam(), gpu, offset(pooled, 8)), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT_FALSE(gpu.facts(pooled).exported);
    gpu.free(pooled);
    void* next = gpu.allocate(Kind::device, 256);
    EXPECT_OK(export_by(GetParam(), gpu, next));
    EXPECT_EQ(gpu.facts(next).size, 256U);
    gpu.free(next);
  });
  EXPECT_EQ(run.finding("pooled-export").severity, "failure") << run;
  EXPECT_TRUE(run.finding("pooled-export").has("--pool=off")) << run;
}

TEST_P(ExportForm, GoesThroughForUnpooledMemory) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    EXPECT_SILENT(in_child({.flags = {check}}, [] {
      const Gpu gpu;
      void* block = gpu.allocate(Kind::device, 1 * MiB);
      EXPECT_OK(export_by(GetParam(), gpu, block));
      EXPECT_TRUE(gpu.facts(block).exported);
      EXPECT_EQ(gpu.facts(block).base, address_of(block));
      gpu.free(block);
    }));
  }
}

TEST(Export, IsRefusedForAPooledBlockOnIntelsDriver) {
  for (const std::string form : {"handle", "descriptor", "zex"}) {
    const Outcome run = in_child({.model = "tgllp"}, [&] {
      const Gpu gpu;
      void* block = gpu.allocate(Kind::device, 256);
      EXPECT_EQ(export_by(form, gpu, block), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
      gpu.free(block);
    });
    EXPECT_EQ(run.ids(), Words{"pooled-export"}) << form;
  }
}

// Opens the handle that arrives, expects the sender's bytes, and writes its own.
[[noreturn]] void act_as_receiver(int socket, Bytes size, bool by_extension, bool fills_its_range) {
  {
    Gpu gpu;
    ze_ipc_mem_handle_t handle{};
    EXPECT_EQ(read(socket, &handle, sizeof handle), static_cast<ssize_t>(sizeof handle));
    auto* open_handles = gpu.extension(newer_extension::zexMemOpenIpcHandles);
    void* block = nullptr;
    REQUIRE_ZE(by_extension ? open_handles(gpu.context, gpu.device, 1, &handle, 0, &block)
                            : zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &block));
    EXPECT_TRUE(gpu.read(block, size) == pattern(size, 1));
    // A receiver may take the size from its driver, which counts the sender's red zone in.
    if (fills_its_range) gpu.fill(block, 0, gpu.range(block).size);
    gpu.write(block, pattern(size, 2));
    EXPECT_OK(zeMemCloseIpcHandle(gpu.context, block));
  }
  std::exit(0);
}

void share_with_another_process(Bytes size, bool by_extension, bool fills_its_range = true) {
  std::array<int, 2> sockets{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()), 0);
  const pid_t receiver = fork();
  close(sockets[receiver == 0 ? 0 : 1]);
  if (receiver == 0) act_as_receiver(sockets[1], size, by_extension, fills_its_range);
  Gpu gpu;
  void* before = gpu.allocate(Kind::device, size);
  void* block = gpu.allocate(Kind::device, size);
  gpu.write(block, pattern(size, 1));
  ze_ipc_mem_handle_t handle{};
  ASSERT_OK(zeMemGetIpcHandle(gpu.context, block, &handle));
  ASSERT_EQ(write(sockets[0], &handle, sizeof handle), static_cast<ssize_t>(sizeof handle));
  int status = -1;
  waitpid(receiver, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(gpu.read(block, size) == pattern(size, 2));
  gpu.free(before);
  gpu.free(block);
}

TEST(Export, TwoProcessesShareAnUnpooledBlock) {
  in_child({.layer = false}, [] { share_with_another_process(100'000, false); });
  for (const char* check : {"--check=basic", "--check=full"}) {
    for (const bool by_extension : {false, true}) {
      EXPECT_SILENT(in_child({.flags = {check}}, [&] { share_with_another_process(100'000, by_extension); }));
    }
  }
}

TEST(Export, TwoProcessesShareAPooledBlockWhereHandlesHaveAnOffset) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    for (const Environment& driver : {Environment{}, Environment{{"ZEMEM_SIM_INTEL_BUILD", "29735"}}}) {
      EXPECT_SILENT(
          in_child({.flags = {check}, .env = driver}, [] { share_with_another_process(256, false, false); }));
    }
  }
}

// The simulator moves an allocation into a file at its first export.
TEST(Export, LosesNoWriteToTheSameAllocation) {
  for (const bool layer : {false, true}) {
    EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_INTEL_BUILD", "39395"}}, .layer = layer}, [] {
      for (int round = 0; round < 200 && !testing::Test::HasFailure(); ++round) {
        const Gpu gpu;
        void* exported = gpu.allocate(Kind::host, 256);
        void* neighbour = gpu.allocate(Kind::host, 256);
        // Without the layer the two share nothing, so the exported block itself is written.
        const bool is_shared = gpu.facts(exported).base == gpu.facts(neighbour).base;
        auto* counter = static_cast<volatile std::uint64_t*>(is_shared ? neighbour : exported);
        *counter = 0;
        std::atomic<std::uint64_t> writes = 0;
        std::jthread writer([&](const std::stop_token& stop) {
          for (; !stop.stop_requested(); ++writes) *counter = *counter + 1;
        });
        while (writes == 0) std::this_thread::yield();
        EXPECT_OK(export_by("handle", gpu, exported));
        writer.request_stop();
        writer.join();
        EXPECT_EQ(std::uint64_t{*counter}, writes.load());
        gpu.free(exported);
        gpu.free(neighbour);
      }
    }));
  }
}

TEST(Export, LeavesAFaultOfTheProgramFatal) {
  in_child({.layer = false, .status = 128 + SIGSEGV}, [] {
    const Gpu gpu;
    std::signal(SIGSEGV, SIG_DFL);  // a sanitizer would catch it
    EXPECT_OK(export_by("handle", gpu, gpu.allocate(Kind::host, 256)));
    *static_cast<volatile char*>(gpu.allocate(Kind::device, 64)) = 1;
  });
}

TEST(Export, OfAPooledBlockIsRefusedUnlessTheDriverIsNewAndShowsThatItTakesOffsets) {
  for (const Environment& driver :
       {Environment{{"ZEMEM_SIM_INTEL_BUILD", "29377"}},
        Environment{{"ZEMEM_SIM_INTEL_BUILD", "29735"}, {"ZEMEM_SIM_IPC_OFFSETS", "off"}}}) {
    const Outcome run = in_child({.env = driver}, [] {
      const Gpu gpu;
      void* block = gpu.allocate(Kind::device, 256);
      EXPECT_EQ(export_by("handle", gpu, block), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
      gpu.free(block);
    });
    EXPECT_EQ(run.ids(), Words{"pooled-export"}) << run;
  }
}

TEST(Export, ASlabThatAPeerMayHaveOpenGetsNoNewOwner) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_INTEL_BUILD", "29735"}}}, [] {
    const Gpu gpu;
    void* kept = gpu.allocate(Kind::device, 256);
    void* exported = gpu.allocate(Kind::device, 256);
    EXPECT_OK(export_by("handle", gpu, exported));
    EXPECT_EQ(export_by("descriptor", gpu, exported), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    gpu.free(exported);
    void* later = gpu.allocate(Kind::device, 256);
    EXPECT_FALSE(gpu.facts(later).exported);
    gpu.free(later);
    gpu.free(kept);
  });
  EXPECT_EQ(run.ids(), Words{"pooled-export"}) << run;
}

TEST(Export, RanksOfALauncherShareSmallBlocksAsPoolingIsOffThere) {
  for (const char* variable : {"PMI_RANK", "OMPI_COMM_WORLD_RANK", "TORCHELASTIC_RUN_ID"}) {
    const Outcome run = in_child({.flags = {"--log-level=info"}, .env = {{variable, "0"}}},
                                 [] { share_with_another_process(256, false); });
    EXPECT_TRUE(run.says(variable)) << run;
  }
  in_child({.flags = {"--pool=on"}, .env = {{"PMI_RANK", "0"}}}, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    EXPECT_TRUE(gpu.in_slab(block));
    gpu.free(block);
  });
}

TEST(Export, AnImportedDescriptorShowsTheSameBytesWhateverSizeIsAskedFor) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    const ze_external_memory_export_desc_t exportable{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, nullptr,
                                                      ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    void* block = gpu.allocate(Kind::device, 4096, {.device_next = &exportable});
    ze_external_memory_import_fd_t import{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, nullptr,
                                          ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    ASSERT_OK(export_descriptor(gpu, block, &import.fd));
    for (const Bytes size : {0, 1, 8192}) {
      void* imported = gpu.allocate(Kind::device, size, {.device_next = &import});
      EXPECT_EQ(gpu.range(imported).size, 4096U);
      gpu.write(imported, pattern(4096, size));
      EXPECT_EQ(gpu.read(block, 4096), pattern(4096, size));
      gpu.free(imported);
    }
    gpu.free(block);
  }));
}

TEST(Export, ACachedWholeAllocationThatWasExportedIsReallyFreed) {
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::shared, 256));
    void* block = gpu.allocate(Kind::shared, 256);
    ASSERT_EQ(gpu.counters().allocations_made, 1U);
    EXPECT_OK(export_by("handle", gpu, block));
    gpu.free(block);
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST(Export, AnAddressThatRecursAfterAnExportHasANewIdAndANote) {
  const Outcome run = in_child({.flags = {"--log-level=info"}}, [] {
    const Gpu gpu;
    void* first = gpu.allocate(Kind::device, 1 * MiB);
    const std::uint64_t id = gpu.properties(first).id;
    EXPECT_OK(export_by("handle", gpu, first));
    gpu.free(first);
    void* second = gpu.allocate(Kind::device, 1 * MiB);
    EXPECT_EQ(second, first);
    EXPECT_NE(gpu.properties(second).id, id);
    gpu.free(second);
  });
  EXPECT_EQ(run.ids(), Words{"freed-while-exported"});
  EXPECT_EQ(run.finding("freed-while-exported").severity, "note");
}

TEST(Export, ClosingAPooledBlockAsIfImportedNeverFreesItsSlab) {
  in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    void* neighbour = gpu.allocate(Kind::device, 256);
    gpu.write(neighbour, pattern(256, 1));
    zeMemCloseIpcHandle(gpu.context, block);
    EXPECT_EQ(gpu.read(neighbour, 256), pattern(256, 1));
  });
}

}  // namespace
}  // namespace zemem::test
