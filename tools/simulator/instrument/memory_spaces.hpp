// Which kinds of memory a pointer may point to. A generic pointer can point to any.
#pragma once

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/pointers.hpp"

namespace zemem::sim::ir {

// The kernel's local parameters, and the local variables that it uses.
std::vector<const Instruction*> local_objects_of(const Module& module, const Function& kernel);

// Whether a pointer to local memory may come back from memory. Ask this before any check is added, because
// the checks take such addresses too.
bool lets_local_pointer_escape(const Module& module, const Function& kernel);

class MemorySpaces {
 public:
  MemorySpaces(const Definitions& definitions, const Function& kernel, bool local_pointers_escape)
      : definitions_(definitions),
        roots_(definitions, kernel),
        local_pointers_escape_(local_pointers_escape) {}

  bool may_be_local(Id pointer) const;
  bool may_be_local_variable(Id pointer) const;
  // A module's variables are no blocks.
  bool may_be_in_block(Id pointer) const;

 private:
  const Definitions& definitions_;
  const PointerRoots roots_;
  const bool local_pointers_escape_;
};

// These add the code for a pointer to an access's first byte, and for its size as a word.
Id first_byte_of(Builder& code, const MemoryAccess& access);
Id size_of(Builder& code, const MemoryAccess& access);
// Visits a pointer to each of the numbers that together have this many bytes.
void for_each_piece(Builder& code, Id start, Bytes size, FunctionRef<void(Id pointer, Id type)> visit);

}  // namespace zemem::sim::ir
