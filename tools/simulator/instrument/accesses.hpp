// The memory that an instruction reads and writes.
#pragma once

#include "simulator/instrument/builder.hpp"
#include "support/simulator_guards.hpp"

namespace zemem::sim::ir {

struct MemoryAccess {
  std::size_t operand = 0;  // the position of the pointer
  Id pointer = 0;
  guards::Access kind = guards::Access::read;
  Bytes size = 0;
  Id computed_size = 0;  // counts instead of `size`
  // vloadn and vstoren start index * stride bytes after their pointer.
  Id index = 0;
  Bytes stride = 0;
  Bytes alignment = 1;         // that the code relies on, if it is more than that of one number
  Bytes number_alignment = 1;  // that it relies on otherwise
  bool is_atomic = false;
  bool is_volatile = false;
};

// A copy gives its read first.
std::vector<MemoryAccess> accesses_of(const Definitions& definitions, const Instruction& instruction);

// The position of a load's, store's or copy's mask of memory operands, which may be missing.
std::optional<std::size_t> memory_operands_at(spv::Op opcode);

}  // namespace zemem::sim::ir
