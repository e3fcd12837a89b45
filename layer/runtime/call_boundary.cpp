#include "runtime/call_boundary.hpp"

#include <cstdio>
#include <cstdlib>

#include "support/address_reserve.hpp"
#include "support/preload_facts.hpp"

namespace zemem {

// Not through the log, which needs memory.
ze_result_t result_of(const std::exception& error) {
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  static std::atomic<bool> has_told{false};
  if (runtime().diagnostics.log.shows(LogLevel::error) && !has_told.exchange(true)) {
    const char* cause =
        is_memory ? "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY: the host has no memory left for zemem's own records"
                  : error.what();
    std::array<char, 512> line{};
    std::snprintf(
        line.data(), line.size(), "zemem: a call fails with %.400s%s\n", cause,
        is_memory && is_address_space_short() ? ", as the address space that ulimit -v allows is spent" : "");
    write_to_stderr(line.data());
  }
  return is_memory ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_ERROR_UNKNOWN;
}

void end_call() {
  const Findings::Aftermath aftermath = Findings::take_aftermath();
  best_effort([&] { runtime().report_writer.after_call(aftermath.is_new); });
  if (aftermath.must_abort) std::abort();
}

}  // namespace zemem
