#include <algorithm>
#include <utility>

#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/operands.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::size_t most_operands = spv::OpCodeMask - 1;

void emit(Words& section, std::uint32_t opcode, std::span<const std::uint32_t> operands) {
  if (operands.size() > most_operands) throw BuildFailure("An instruction of the module is too long.");
  section.push_back(static_cast<std::uint32_t>(operands.size() + 1) << spv::WordCountShift | opcode);
  section.insert(section.end(), operands.begin(), operands.end());
}

void emit_with_text(Words& section, spv::Op opcode, Words operands, std::string_view text) {
  append_text(operands, text);
  emit(section, opcode, operands);
}

// The opcode that goes on with the operands for which the first instruction has no room.
spv::Op continuation_of(spv::Op opcode) {
  if (opcode == spv::OpTypeStruct) return spv::OpTypeStructContinuedINTEL;
  if (opcode == spv::OpSpecConstantComposite) return spv::OpSpecConstantCompositeContinuedINTEL;
  return opcode == spv::OpConstantComposite ? spv::OpConstantCompositeContinuedINTEL : spv::OpNop;
}

struct Sections {
  Words names, decorations, definitions;

  void add(const Instruction& instruction) {
    Words words;
    for (const Id id : {instruction.type, instruction.result}) {
      if (id != 0) words.push_back(id);
    }
    words.insert(words.end(), instruction.operands.begin(), instruction.operands.end());
    spv::Op opcode = instruction.opcode == wide_switch ? spv::OpSwitch : instruction.opcode;
    const spv::Op continuation = continuation_of(opcode);
    std::span<const std::uint32_t> rest = words;
    for (; continuation != spv::OpNop && rest.size() > most_operands; rest = rest.subspan(most_operands))
      emit(definitions, std::exchange(opcode, continuation), rest.first(most_operands));
    emit(definitions, opcode, rest);

    if (!instruction.annotations) return;
    // The engines know some functions, types and local variables by their names.
    if (!instruction.name().empty() &&
        (instruction.opcode == spv::OpFunction || instruction.type == 0 || instruction.is_local_variable()))
      emit_with_text(names, spv::OpName, {instruction.result}, instruction.name());
    for (Words decoration : instruction.annotations->decorations) {
      decoration.insert(decoration.begin(), instruction.result);
      emit(decorations, spv::OpDecorate, decoration);
    }
  }

  void add(const Function& function) {
    add(function.head);
    for (const Instruction& parameter : function.parameters) add(parameter);
    for (const Block& block : function.blocks) {
      emit(definitions, spv::OpLabel, {&block.label, 1});
      for (const Instruction& instruction : block.body) add(instruction);
    }
    emit(definitions, spv::OpFunctionEnd, {});
  }
};

void emit_entry_points(Words& words, const Module& module) {
  constexpr std::uint32_t version_that_lists_all_variables = 0x10400;
  Words variables;
  for (const Instruction& global : module.globals()) {
    if (global.opcode == spv::OpVariable &&
        (global[0] == spv::StorageClassInput || module.version >= version_that_lists_all_variables)) {
      variables.push_back(global.result);
    }
  }
  for (const EntryPoint& entry : module.entry_points) {
    Words operands{spv::ExecutionModelKernel, entry.function};
    append_text(operands, entry.name);
    operands.insert(operands.end(), variables.begin(), variables.end());
    emit(words, spv::OpEntryPoint, operands);
  }
  for (const EntryPoint& entry : module.entry_points) {
    for (auto [mode, operands] : entry.modes) {
      operands.insert(operands.begin(), {entry.function, mode});
      emit(words, spv::OpExecutionMode, operands);
    }
  }
}

}  // namespace

Words write_module(const Module& module) {
  Words words{spv::MagicNumber, module.version, module.generator, module.bound, 0};
  for (const std::uint32_t capability : module.capabilities) emit(words, spv::OpCapability, {&capability, 1});
  for (const std::string& extension : module.extensions)
    emit_with_text(words, spv::OpExtension, {}, extension);
  for (const auto& [id, name] : module.instruction_sets)
    emit_with_text(words, spv::OpExtInstImport, {id}, name);
  emit(words, spv::OpMemoryModel, Words{spv::AddressingModelPhysical64, spv::MemoryModelOpenCL});
  emit_entry_points(words, module);
  if (!module.source_language.empty()) emit(words, spv::OpSource, module.source_language);

  Sections sections;
  for (const Instruction& global : module.globals()) sections.add(global);
  for (const bool is_definition : {false, true}) {
    for (const auto& [id, function] : module.functions) {
      if (function.blocks.empty() != is_definition) sections.add(function);
    }
  }
  for (const Words* section : {&sections.names, &sections.decorations, &sections.definitions})
    words.insert(words.end(), section->begin(), section->end());
  return words;
}

}  // namespace zemem::sim::ir
