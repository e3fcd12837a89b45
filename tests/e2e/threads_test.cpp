// Threads that share blocks, race, come and go. These mean most under ThreadSanitizer.
#include <barrier>
#include <random>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

void on_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) threads.emplace_back(work, index);
}

using Threads = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Check, Threads, testing::Values("off", "basic", "full"), word_as_name);

TEST_P(Threads, EightFreeEachOthersBlocks) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [] {
    Gpu gpu;
    struct Letter {
      void* block;
      Bytes size;
      std::uint64_t stamp;  // at both ends of the block; no other has it
    };
    std::array<std::atomic<Letter*>, 256> mailboxes{};
    const auto copy = [](ze_command_list_handle_t list, void* to, const void* from) {
      EXPECT_OK(append_copy(list, to, from, sizeof(std::uint64_t)));
    };
    const auto check_and_free = [&](ze_command_list_handle_t list, std::unique_ptr<Letter> letter) {
      if (!letter) return;
      EXPECT_EQ(gpu.range(offset(letter->block, letter->size - 1)).base, address_of(letter->block));
      for (const void* end : {letter->block, offset(letter->block, letter->size - 8)}) {
        std::uint64_t found = 0;
        copy(list, &found, end);
        EXPECT_EQ(found, letter->stamp);
      }
      EXPECT_OK(zeMemFree(gpu.context, letter->block));
    };
    std::array<ze_command_list_handle_t, 8> lists{};
    for (auto& list : lists) list = gpu.new_immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    on_threads(lists.size(), [&](std::size_t thread) {
      std::mt19937 random(thread);
      for (std::uint64_t round = 0; round < (GetParam() == "full" ? 1000 : 5000); ++round) {
        const Kind kind = std::data(all_kinds)[random() % 3];
        const Bytes size = 16 + random() % (Bytes{32} << random() % 13);
        auto* letter = new Letter{gpu.allocate(kind, size), size, 1 + round * 8 + thread};
        for (void* end : {letter->block, offset(letter->block, size - 8)})
          copy(lists.at(thread), end, &letter->stamp);
        check_and_free(lists.at(thread),
                       std::unique_ptr<Letter>(mailboxes[random() % mailboxes.size()].exchange(letter)));
        if (thread == 0 && round % 200 == 0) gpu.trim();
      }
    });
    for (auto& mailbox : mailboxes) check_and_free(lists[0], std::unique_ptr<Letter>(mailbox));
    EXPECT_EQ(gpu.stats().requested_bytes, 0U);
    gpu.destroy_context();
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST_P(Threads, TwoThatFreeOneBlockAtOnceGetExactlyOneSuccess) {
  const auto race = [] {
    const Gpu gpu;
    std::vector<void*> blocks(4000);
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      blocks[index] =
          gpu.allocate(std::data(all_kinds)[index % 3], index % 10 == 0 ? default_threshold + 1 : 256);
    }
    std::vector<std::atomic<int>> successes(blocks.size());
    std::atomic<std::size_t> arrivals = 0;
    on_threads(2, [&](std::size_t /*thread*/) {
      for (std::size_t index = 0; index < blocks.size(); ++index) {
        // Spinning lets both leave within nanoseconds, where two cores are free.
        ++arrivals;
        for (int spins = 0; arrivals < 2 * (index + 1); ++spins) {
          if (spins > 2000) usleep(1);
        }
        const ze_result_t result = zeMemFree(gpu.context, blocks[index]);
        successes[index] += result == ZE_RESULT_SUCCESS ? 1 : 0;
        EXPECT_TRUE(result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_INVALID_ARGUMENT) << result;
      }
    });
    EXPECT_TRUE(std::ranges::all_of(successes, [](const auto& count) { return count == 1; }));
    for (void*& block : blocks) block = gpu.allocate(Kind::device, 256);
    EXPECT_EQ(std::set(blocks.begin(), blocks.end()).size(), blocks.size());
    for (void* block : blocks) gpu.free(block);
  };
  for (const char* model : {"host", "tgllp"})
    in_child({.flags = {"--check=" + GetParam()}, .model = model}, race);
}

TEST_P(Threads, ThousandsThatComeAndGoStrandNoMemory) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [] {
    const Gpu gpu;
    for (int wave = 0; wave < (sanitized ? 100 : 500); ++wave) {
      on_threads(4, [&](std::size_t /*thread*/) {
        for (const Bytes size : {256, 4096, 40'000}) gpu.free(gpu.allocate(Kind::device, size));
      });
    }
    const Bytes quarantine = GetParam() == "full" ? 96 * MiB : 0;
    EXPECT_LE(gpu.counters().bytes_peak, 16 * MiB + quarantine);
    gpu.trim();
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST_P(Threads, AnExitingOneMayFreeAndAllocateFromItsDestructors) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}}, [] {
    struct Owned {
      const Gpu* gpu;
      void* block;
      ~Owned() {
        EXPECT_OK(zeMemFree(gpu->context, block));
        EXPECT_OK(gpu->try_allocate(Kind::device, 256, &block));
        EXPECT_OK(zeMemFree(gpu->context, block));
      }
    };
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::device, 256));
    // Made after any key of the layer's, so its destructor runs after theirs.
    pthread_key_t key{};
    ASSERT_EQ(pthread_key_create(&key, [](void* owned) { delete static_cast<Owned*>(owned); }), 0);
    on_threads(8, [&](std::size_t /*thread*/) {
      thread_local Owned early{&gpu, nullptr};
      early.block = gpu.allocate(Kind::device, 256);
      pthread_setspecific(key, new Owned{&gpu, gpu.allocate(Kind::device, 256)});
    });
    gpu.trim();
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST_P(Threads, TheCacheOfAnIdleOneIsDrainedWhenMemoryIsShort) {
  EXPECT_SILENT(in_child({.flags = {"--check=" + GetParam()}, .env = {{"ZEMEM_SIM_TOTAL", "8MiB"}}}, [] {
    const Gpu gpu;
    std::barrier step(2);
    const std::jthread idle([&] {
      gpu.free(gpu.allocate(Kind::device, 256));
      step.arrive_and_wait();
      step.arrive_and_wait();
    });
    step.arrive_and_wait();
    void* all = nullptr;
    EXPECT_OK(gpu.try_allocate(Kind::device, 8 * MiB, &all));
    EXPECT_OK(zeMemFree(gpu.context, all));
    step.arrive_and_wait();
  }));
}

}  // namespace
}  // namespace zemem::test
