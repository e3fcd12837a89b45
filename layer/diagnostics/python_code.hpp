// A code object of CPython: a function's name, its file, and the line of each of its instructions.
#pragma once

#include <optional>
#include <span>

#include "diagnostics/locations.hpp"
#include "diagnostics/python_layout.hpp"
#include "support/memory_peeker.hpp"

namespace zemem {

// These parts never change, so they can be read without the GIL while a frame keeps the object alive.
class PythonCode {
 public:
  PythonCode(const PythonLayout& layout, Address object) : layout_(layout), object_(object) {}

  // Whether the address holds a code object that matches the layout. This is the only method that is safe for
  // an arbitrary address.
  bool fits_layout(MemoryPeeker& memory) const;
  Address type() const;
  // The number of the instruction that a frame points to. None if the frame has not started.
  std::optional<std::uint32_t> instruction_number(Address pointer, std::uint32_t bytecode_copy) const;
  // A hash that identifies the source location, and is quicker to compute than the location itself. The
  // object's address would not do, since new code often gets the address of code that was freed.
  std::uint64_t fingerprint(std::uint32_t instruction) const;
  SourceLocation location(std::uint32_t instruction) const;

 private:
  std::span<const std::uint8_t> line_table() const;

  const PythonLayout& layout_;
  Address object_;
};

// The line of an instruction, from a code object's co_linetable. 0 if it has none.
std::uint32_t line_in_python_table(std::span<const std::uint8_t> table, unsigned minor_version,
                                   std::uint32_t first_line, std::uint32_t instruction);

}  // namespace zemem
