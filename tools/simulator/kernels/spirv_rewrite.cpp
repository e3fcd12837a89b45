#include "simulator/kernels/spirv_rewrite.hpp"

#include <algorithm>
#include <cstring>
#include <spirv/unified1/spirv.hpp>

namespace zemem::sim {
namespace {

void emit(SpirvWords& section, spv::Op opcode, const SpirvWords& operands) {
  if (operands.size() >= spv::OpCodeMask) throw BuildFailure("The module has too many global variables.");
  section.push_back(static_cast<std::uint32_t>(operands.size() + 1) << spv::WordCountShift | opcode);
  section.insert(section.end(), operands.begin(), operands.end());
}

}  // namespace

void specialise(SpirvModule& module, std::uint32_t spec_id, const void* value) {
  const auto [first, last] = module.constants.equal_range(spec_id);
  if (first == last)
    throw BuildFailure("The module has no specialization constant " + std::to_string(spec_id) + '.');
  if (value == nullptr)
    throw BuildFailure("Specialization constant " + std::to_string(spec_id) + " has no value.");
  for (auto entry = first; entry != last; ++entry) {
    const auto [at, size] = entry->second;
    std::uint32_t& head = module.words[at];
    if ((head & spv::OpCodeMask) == spv::OpSpecConstant) {
      module.words[at + 3] = 0;
      std::memcpy(&module.words[at + 3], value, size);
    } else {
      const bool is_true = *static_cast<const std::uint8_t*>(value) != 0;
      head = (head & ~spv::OpCodeMask) | (is_true ? spv::OpSpecConstantTrue : spv::OpSpecConstantFalse);
    }
  }
}

void limit_alignment(SpirvModule& module, std::uint32_t most) {
  for (const std::size_t at : module.alignments) module.words[at] = std::min(module.words[at], most);
}

SpirvWords with_global_locator(const SpirvModule& module, const std::string& kernel_name) {
  SpirvId bound = module.words[bound_word];
  SpirvWords capabilities, entry_point, types, code;
  const SpirvId void_type = module.void_type != 0 ? module.void_type : bound++;
  if (module.void_type == 0) emit(types, spv::OpTypeVoid, {void_type});
  const SpirvId number_type = module.uint64_type != 0 ? module.uint64_type : bound++;
  if (module.uint64_type == 0) {
    emit(capabilities, spv::OpCapability, {spv::CapabilityInt64});
    emit(types, spv::OpTypeInt, {number_type, 64, 0});
  }
  const SpirvId pointer_type = bound++, function_type = bound++, function = bound++, array = bound++;
  emit(types, spv::OpTypePointer, {pointer_type, spv::StorageClassCrossWorkgroup, number_type});
  emit(types, spv::OpTypeFunction, {function_type, void_type, pointer_type});
  emit(code, spv::OpFunction, {void_type, function, spv::FunctionControlMaskNone, function_type});
  emit(code, spv::OpFunctionParameter, {pointer_type, array});
  emit(code, spv::OpLabel, {bound++});

  SpirvWords declaration{spv::ExecutionModelKernel, function};
  declaration.resize(2 + kernel_name.size() / 4 + 1);
  std::memcpy(&declaration[2], kernel_name.data(), kernel_name.size());
  constexpr std::uint32_t version_that_lists_globals = 0x10400;
  for (std::uint32_t index = 0; index < module.globals.size(); ++index) {
    const SpirvId position = bound++, element = bound++, address = bound++;
    emit(types, spv::OpConstant, {number_type, position, index, 0});
    emit(code, spv::OpInBoundsPtrAccessChain, {pointer_type, element, array, position});
    emit(code, spv::OpConvertPtrToU, {number_type, address, module.globals[index].id});
    emit(code, spv::OpStore, {element, address});
    if (module.words[1] >= version_that_lists_globals) declaration.push_back(module.globals[index].id);
  }
  emit(code, spv::OpReturn, {});
  emit(code, spv::OpFunctionEnd, {});
  emit(entry_point, spv::OpEntryPoint, declaration);

  // From the back, so that the earlier positions stay right.
  SpirvWords words = module.words;
  const auto insert = [&](std::size_t at, const SpirvWords& section) {
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(at), section.begin(), section.end());
  };
  insert(words.size(), code);
  insert(module.first_function, types);
  insert(module.after_memory_model, entry_point);
  insert(header_words, capabilities);
  words[bound_word] = bound;
  return words;
}

}  // namespace zemem::sim
