// Logs through its own spdlog and fmt, which it exports, around a block that it leaks.
#include <spdlog/spdlog.h>

#include "one_block.h"

int main() {
  spdlog::set_pattern("mine: %v");
  spdlog::set_level(spdlog::level::trace);
  spdlog::trace("before {}", 1);
  allocate_one_block();
  try {
    throw std::runtime_error("after");
  } catch (const std::exception& error) {
    spdlog::trace("{} {}", error.what(), 2);
  }
  spdlog::shutdown();
}
