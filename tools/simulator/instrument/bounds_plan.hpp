// What the simulator must know of a kernel that checks its own accesses.
#pragma once

#include "simulator/instrument/launch_data.hpp"
#include "simulator/instrument/module.hpp"

namespace zemem::sim {

// A pointer that the launch gives the kernel. The simulator finds its bounds before the kernel starts.
struct ArgumentPointer {
  std::size_t parameter = 0;
  Bytes offset = 0;  // in a struct that is passed by value
};

// What a launch gives for such a pointer. A local one has no address yet.
struct ArgumentFacts {
  Address pointer = 0;
  PointerBounds bounds{};
};

// A variable of the kernel, or the object of one of its arguments.
struct KernelObject {
  guards::Memory memory = guards::Memory::unknown;
  Bytes size = 0;
  std::string name;
  std::optional<std::size_t> argument;  // an index into `arguments`, which then tells the rest
};

// One check of one instruction.
struct CheckSite {
  guards::Access access = guards::Access::read;
  Bytes size = 0;                     // 0 if the kernel computes it
  Bytes alignment = 0;                // not 0 for a check of the alignment
  std::optional<std::size_t> object;  // if it is always the same one
  ir::Line line;
};

struct BoundsPlan {
  std::vector<ArgumentPointer> arguments;
  std::vector<KernelObject> objects;
  std::vector<CheckSite> sites;                       // the kernel counts them from 1
  std::vector<ir::Line> marked_lines;                 // a footprint counts them from 1
  std::map<ir::Id, std::size_t> objects_of_pointers;  // of those that are always in one argument's object
  bool may_signal = false;  // it has atomics or volatile accesses that may be in global memory
  // A later kernel could then load the address of this module's constant, which is in the host's memory.
  bool may_store_own_address = false;
};

// Each local argument is followed by this many bytes, so that a pointer to its end is none to the next one.
inline constexpr Bytes local_padding = 16;

}  // namespace zemem::sim
