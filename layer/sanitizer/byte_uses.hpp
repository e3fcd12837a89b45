// The bytes that one run of a command, or the host, is known to touch.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "heap/block.hpp"
#include "support/simulator_guards.hpp"
#include "work/program_order.hpp"

namespace zemem {

struct ByteUse {
  Range range;
  guards::Access access = guards::Access::read;
  StackId line = StackId::none;                 // of the host
  std::span<const guards::KernelFrame> frames;  // of a kernel
};

// One side of a conflict.
struct Party {
  enum class Kind : std::uint8_t { command, kernel, host, free };

  Kind kind = Kind::command;
  std::string name;  // a function's, or a kernel's as its module has it
  StackId submitted_at = StackId::none;
  std::optional<Block> freed;
};

struct Conflict {
  Party earlier, later;
  ByteUse earlier_use, later_use;
  bool is_changed_source = false;  // `later` is then the wait that has found it
};

// The first bytes that both touch and that one writes. Both lists are sorted by address.
std::optional<std::pair<ByteUse, ByteUse>> find_conflict(std::span<const ByteUse> one,
                                                         std::span<const ByteUse> other);

// Of host memory that may be gone. Only the two ends of a large range count.
std::uint64_t checksum_of(Range host_memory);

}  // namespace zemem
