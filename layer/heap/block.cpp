#include "heap/block.hpp"

#include <fmt/format.h>

namespace zemem {

std::string describe(const Block& block) {
  const auto device = block.owner.device_index();
  const std::string where = device ? fmt::format(" on device {}", *device) : "";
  if (block.range.size == 0) return fmt::format("pooled {} block{}", name_of(block.owner.kind), where);
  return fmt::format("{}-byte {} block at {:#x}{}", block.range.size, name_of(block.owner.kind),
                     block.range.base, where);
}

}  // namespace zemem
