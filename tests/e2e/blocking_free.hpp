#pragma once

#include <atomic>
#include <thread>

#include "support/e2e.hpp"

namespace zemem::test {

// For a block whose work waits for `gate`. The gate is signalled once the free waits in the driver.
inline void expect_blocking_free_to_wait(Gpu& gpu, void* block, ze_event_handle_t gate) {
  std::atomic<bool> has_returned = false;
  const std::jthread opener([&] {
    while (!has_returned && gpu.counters().waiting_threads == 0) std::this_thread::yield();
    EXPECT_OK(zeEventHostSignal(gate));
  });
  EXPECT_OK(gpu.free_ext(block, blocking_free));
  EXPECT_EQ(gpu.counters().commands_in_flight, 0U);
  has_returned = true;
}

}  // namespace zemem::test
