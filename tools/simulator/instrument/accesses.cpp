#include "simulator/instrument/accesses.hpp"

#include <spirv/unified1/OpenCL.std.h>

#include <bit>

namespace zemem::sim::ir {
namespace {

using enum guards::Access;

bool is_atomic_opcode(spv::Op opcode) {
  return (opcode >= spv::OpAtomicLoad && opcode <= spv::OpAtomicXor) ||
         opcode == spv::OpAtomicFlagTestAndSet || opcode == spv::OpAtomicFlagClear ||
         opcode == spv::OpAtomicFMinEXT || opcode == spv::OpAtomicFMaxEXT || opcode == spv::OpAtomicFAddEXT;
}

class AccessFinder {
 public:
  AccessFinder(const Definitions& definitions, const Instruction& instruction)
      : definitions_(definitions), module_(definitions.module), in_(instruction) {}

  std::vector<MemoryAccess> find() const {
    switch (in_.opcode) {
      case spv::OpLoad:
        return {plain(0, read, in_.type)};
      case spv::OpStore: {
        // The value may be a function's address, which has no instruction.
        const Instruction* value = definitions_.find(in_[1]);
        return {plain(0, write, value != nullptr ? value->type : pointee_at(0))};
      }
      case spv::OpCopyMemory:
        return {plain(1, read, pointee_at(0)), plain(0, write, pointee_at(0))};
      case spv::OpCopyMemorySized:
        return {sized(1, read), sized(0, write)};
      case spv::OpExtInst:
        return of_library_call();
      default:
        if (!is_atomic_opcode(in_.opcode)) return {};
        MemoryAccess access = through(0, in_.opcode == spv::OpAtomicLoad ? read : write, pointee_at(0));
        if (in_.opcode == spv::OpAtomicStore) access.size = module_.layout(definitions_.type_of(in_[3])).size;
        if (in_.type != 0 && in_.opcode != spv::OpAtomicFlagTestAndSet)
          access.size = module_.layout(in_.type).size;
        access.is_atomic = true;
        if (std::has_single_bit(access.size)) access.number_alignment = access.size;
        return {access};
    }
  }

 private:
  Id pointee_at(std::size_t operand) const { return module_.pointee(definitions_.type_of(in_[operand])); }

  MemoryAccess through(std::size_t operand, guards::Access kind, Id type) const {
    // A vector of three has room for a fourth component, which is not touched.
    const Bytes size = module_.layout(module_.component_type(type)).size * module_.component_count(type);
    return {.operand = operand, .pointer = in_[operand], .kind = kind, .size = size};
  }

  MemoryAccess plain(std::size_t operand, guards::Access kind, Id type) const {
    MemoryAccess access = through(operand, kind, type);
    const std::size_t at = memory_operands_at(in_.opcode).value_or(0);
    const std::uint32_t mask = at < in_.operands.size() ? in_[at] : 0;
    access.is_volatile = (mask & spv::MemoryAccessVolatileMask) != 0;
    const Bytes promised = (mask & spv::MemoryAccessAlignedMask) != 0 ? in_[at + 1] : 1;
    // The compiler may have split a vector's access into numbers. The first of them keeps the alignment.
    const Bytes of_number = std::max<Bytes>(module_.layout(module_.component_type(type)).size, 4);
    if (std::has_single_bit(promised))
      (promised > std::min<Bytes>(of_number, 8) ? access.alignment : access.number_alignment) = promised;
    return access;
  }

  MemoryAccess sized(std::size_t operand, guards::Access kind) const {
    MemoryAccess access = plain(operand, kind, definitions_.type_of(in_[2]));
    const std::optional<std::int64_t> size = module_.number(in_[2]);
    access.size = size > 0 ? static_cast<Bytes>(size.value_or(0)) : 0;
    access.computed_size = size > 0 ? 0 : in_[2];
    return access;
  }

  MemoryAccess vector(std::size_t index, guards::Access kind, bool is_padded) const {
    const Id type = kind == read ? in_.type : definitions_.type_of(in_[2]);
    const std::uint32_t count = module_.component_count(type);
    const bool is_half = in_[1] != OpenCLLIB::Vloadn && in_[1] != OpenCLLIB::Vstoren;
    const Bytes element = is_half ? 2 : module_.layout(module_.component_type(type)).size;
    return {.operand = index + 1,
            .pointer = in_[index + 1],
            .kind = kind,
            .size = element * count,
            .index = in_[index],
            .stride = element * (is_padded ? std::bit_ceil(count) : count)};
  }

  std::vector<MemoryAccess> of_library_call() const {
    using namespace OpenCLLIB;
    switch (in_[1]) {
      case Vloadn:
      case Vload_half:
      case Vload_halfn:
      case Vloada_halfn:
        return {vector(2, read, in_[1] == Vloada_halfn)};
      case Vstoren:
      case Vstore_half:
      case Vstore_half_r:
      case Vstore_halfn:
      case Vstore_halfn_r:
      case Vstorea_halfn:
      case Vstorea_halfn_r:
        return {vector(3, write, in_[1] == Vstorea_halfn || in_[1] == Vstorea_halfn_r)};
      case Fract:
      case Frexp:
      case Lgamma_r:
      case Modf:
      case Sincos:
        return {through(3, write, pointee_at(3))};
      case Remquo:
        return {through(4, write, pointee_at(4))};
      default:
        return {};
    }
  }

  const Definitions& definitions_;
  const Module& module_;
  const Instruction& in_;
};

}  // namespace

std::vector<MemoryAccess> accesses_of(const Definitions& definitions, const Instruction& instruction) {
  return AccessFinder(definitions, instruction).find();
}

std::optional<std::size_t> memory_operands_at(spv::Op opcode) {
  if (opcode == spv::OpLoad) return 1;
  if (opcode == spv::OpStore || opcode == spv::OpCopyMemory) return 2;
  return opcode == spv::OpCopyMemorySized ? std::optional<std::size_t>(3) : std::nullopt;
}

}  // namespace zemem::sim::ir
