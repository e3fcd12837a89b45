// What each kind of command does to memory. All of these are called under the simulator's lock.
#pragma once

#include "simulator/work/command.hpp"

namespace zemem::sim {

// Returns false for a fault. An indirect launch stores the group count that it reads in the action.
bool execute(Action& action, Execution execution);
bool execute(const Copy& copy, Execution execution);
// As on a GPU, the write may stray from the live allocation at `pointer` into whatever lies next to it.
bool write_bytes(Address pointer, Bytes offset, const void* bytes, Bytes size);
// False if ZEMEM_SIM_RESIDENCY is on and this launch may not use the memory at `pointer`.
bool is_resident(const Launch& launch, Address pointer, const Device& device);

// The bytes that the action will move, or nothing if it may run for any time.
std::optional<Bytes> cost_of(const Action& action);

// Whether an operand or an argument points into the range.
bool names(const Action& action, Range range);
// Whether it is a kernel that may follow pointers into memory of this type.
bool has_indirect_access(const Action& action, ze_memory_type_t type);

}  // namespace zemem::sim
