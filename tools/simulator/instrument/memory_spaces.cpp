#include "simulator/instrument/memory_spaces.hpp"

#include <algorithm>
#include <bit>

namespace zemem::sim::ir {

std::vector<const Instruction*> local_objects_of(const Module& module, const Function& kernel) {
  std::vector<const Instruction*> objects;
  const auto add = [&](const Instruction& one) {
    if (module.is_pointer(one.type) && module.storage(one.type) == spv::StorageClassWorkgroup &&
        std::ranges::count(objects, &one) == 0)
      objects.push_back(&one);
  };
  std::ranges::for_each(kernel.parameters, add);
  for_each_instruction(kernel, [&](const Instruction& in) {
    for_each_use(in, [&](Id id) {
      const Instruction* global = module.find_global(id);
      if (global != nullptr && global->opcode == spv::OpVariable) add(*global);
    });
  });
  return objects;
}

bool lets_local_pointer_escape(const Module& module, const Function& kernel) {
  const Definitions definitions(module, kernel);
  const PointerRoots roots(definitions, kernel);
  return std::ranges::any_of(local_objects_of(module, kernel),
                             [&](const Instruction* object) { return roots.escapes(object->result); });
}

bool MemorySpaces::may_be_local(Id pointer) const {
  const auto storage_of = [&](Id one) { return definitions_.module.storage(definitions_.type_of(one)); };
  if (storage_of(pointer) != spv::StorageClassGeneric)
    return storage_of(pointer) == spv::StorageClassWorkgroup;
  return std::ranges::any_of(roots_.of(pointer), [&](Id root) {
    return root == PointerRoots::any || storage_of(root) == spv::StorageClassWorkgroup ||
           (storage_of(root) == spv::StorageClassGeneric && local_pointers_escape_);
  });
}

bool MemorySpaces::may_be_local_variable(Id pointer) const {
  return may_be_local(pointer) && std::ranges::any_of(roots_.of(pointer), [&](Id root) {
           return root != PointerRoots::any && definitions_.module.find_global(root) != nullptr;
         });
}

bool MemorySpaces::may_be_in_block(Id pointer) const {
  const auto is_shared_by_groups = [&](Id one) {
    const spv::StorageClass storage = definitions_.module.storage(definitions_.type_of(one));
    return storage != spv::StorageClassFunction && storage != spv::StorageClassWorkgroup &&
           storage != spv::StorageClassInput;
  };
  return is_shared_by_groups(pointer) && std::ranges::any_of(roots_.of(pointer), [&](Id root) {
           return root == PointerRoots::any ||
                  (is_shared_by_groups(root) && definitions_[root].opcode != spv::OpVariable);
         });
}

Id first_byte_of(Builder& code, const MemoryAccess& access) {
  const Id start = code.at(access.pointer, 0, code.module.int_type(8));
  if (access.index == 0) return start;
  const Id index = code.convert(access.index, code.word_type, spv::OpSConvert);
  const Id offset = code.compute(spv::OpIMul, index, code.word(access.stride));
  return code.add(spv::OpPtrAccessChain, code.type_of(start), {start, offset});
}

Id size_of(Builder& code, const MemoryAccess& access) {
  return access.computed_size != 0 ? code.convert(access.computed_size, code.word_type)
                                   : code.word(access.size);
}

void for_each_piece(Builder& code, Id start, Bytes size, FunctionRef<void(Id pointer, Id type)> visit) {
  for (Bytes done = 0; done < size;) {
    const Bytes piece = std::bit_floor(std::min<Bytes>(size - done, sizeof(std::uint64_t)));
    const Id type = code.module.int_type(static_cast<std::uint32_t>(piece * 8));
    visit(code.at(start, done, type), type);
    done += piece;
  }
}

}  // namespace zemem::sim::ir
