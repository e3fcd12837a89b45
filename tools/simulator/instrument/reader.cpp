#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/debug_info.hpp"
#include "simulator/instrument/operands.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::size_t header_words = 5;
constexpr std::size_t bound_word = 3;
constexpr std::uint32_t largest_bound = 4'194'303;  // the specification's limit

std::uint32_t word_at(std::string_view bytes, std::size_t index) {
  std::uint32_t word = 0;
  if (bytes.size() >= (index + 1) * sizeof word) std::memcpy(&word, &bytes[index * sizeof word], sizeof word);
  return word;
}

// Calls visit(opcode, words, position) for each instruction. The words are those after the opcode's.
template <typename Visit>
void split_instructions(std::string_view bytes, Visit visit) {
  if (word_at(bytes, 0) != spv::MagicNumber) malformed("it does not begin with the magic number");
  if (bytes.size() % 4 != 0 || bytes.size() < header_words * 4) malformed("it is cut short");
  if (word_at(bytes, bound_word) > largest_bound) malformed("its bound on ids is over the limit");
  Words words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  for (std::size_t at = header_words; at < words.size();) {
    const std::size_t length = words[at] >> spv::WordCountShift;
    if (length == 0 || length > words.size() - at) {
      malformed("the instruction at byte " + std::to_string(at * 4) +
                (length == 0 ? " has a length of 0" : " runs past the end"));
    }
    visit(static_cast<spv::Op>(words[at] & spv::OpCodeMask), std::span(words).subspan(at + 1, length - 1),
          at);
    at += length;
  }
}

bool is_dropped(spv::Op opcode) {
  constexpr std::array dropped{spv::OpNop,
                               spv::OpSourceContinued,
                               spv::OpSourceExtension,
                               spv::OpModuleProcessed,
                               spv::OpMemberName,
                               spv::OpMemberDecorate,
                               spv::OpMemberDecorateString,
                               spv::OpGroupMemberDecorate,
                               spv::OpDecorateString,
                               spv::OpDecorateId,
                               spv::OpDecorationGroup,
                               spv::OpLifetimeStart,
                               spv::OpLifetimeStop,
                               spv::OpLoopMerge,
                               spv::OpSelectionMerge,
                               spv::OpLoopControlINTEL,
                               spv::OpAliasDomainDeclINTEL,
                               spv::OpAliasScopeDeclINTEL,
                               spv::OpAliasScopeListDeclINTEL};
  return std::ranges::count(dropped, opcode) != 0;
}

bool ends_block(spv::Op opcode) {
  return (opcode >= spv::OpBranch && opcode <= spv::OpUnreachable) || opcode == wide_switch;
}

// Keeps whether an access is volatile, and the least alignment that it promises. A copy may have two sets.
void simplify_memory_operands(Instruction& access, std::size_t at) {
  if (at >= access.operands.size()) return;
  const std::uint32_t mask = access[at];
  const bool is_aligned = (mask & spv::MemoryAccessAlignedMask) != 0;
  std::uint32_t alignment = is_aligned ? access[at + 1] : 0;
  const bool has_second_set = mask <= (spv::MemoryAccessVolatileMask | spv::MemoryAccessAlignedMask) &&
                              access.operands.size() == at + 4;
  if (has_second_set) alignment = std::min(alignment, access[at + 3]);
  access.operands.resize(at);
  access.operands.push_back(mask & (spv::MemoryAccessVolatileMask | spv::MemoryAccessAlignedMask));
  if (is_aligned) access.operands.push_back(alignment);
}

class Reader {
 public:
  Module read(std::string_view bytes) {
    module_.version = word_at(bytes, 1);
    module_.generator = word_at(bytes, 2);
    module_.bound = std::max(word_at(bytes, bound_word), 1U);
    split_instructions(bytes, [&](spv::Op opcode, std::span<const std::uint32_t> words, std::size_t) {
      if (!is_dropped(opcode)) take(decode(opcode, words));
    });
    flush_global();
    if (!has_memory_model_) malformed("it has no memory model");
    if (function_) malformed("its last function has no end");
    for (EntryPoint& entry : module_.entry_points) {
      // Many entry points on one function could make the work outgrow the input.
      if (!entry_functions_.insert(entry.function).second || module_.function(entry.function).blocks.empty())
        malformed("a kernel has no function of its own");
      for (const Instruction& mode : modes_[entry.function]) add_mode(entry, mode);
    }
    return std::move(module_);
  }

 private:
  Instruction decode(spv::Op opcode, std::span<const std::uint32_t> words) {
    bool has_result = false, has_type = false;
    spv::HasResultAndType(opcode, &has_result, &has_type);
    // An instruction that is newer than the header gives a result if it starts with a type, and outside a
    // function it otherwise declares a type.
    if (!has_result && opcode > spv::OpDecorateId && !words.empty() &&
        opcode != spv::OpTypeStructContinuedINTEL) {
      flush_global();
      const Instruction* first = module_.find_global(words[0]);
      has_type = first != nullptr && first->type == 0;
      has_result = has_type || (!function_ && first == nullptr);
    }
    const std::size_t own = std::size_t{has_type} + std::size_t{has_result};
    if (words.size() < own) malformed("an instruction lacks its result");
    Instruction instruction{opcode, has_type ? words[0] : 0, has_result ? words[own - 1] : 0,
                            Words(words.begin() + static_cast<std::ptrdiff_t>(own), words.end())};
    if (!has_result) return instruction;
    if (instruction.result == 0 || instruction.result >= module_.bound) malformed("an id is out of bounds");
    if (!types_.emplace(instruction.result, instruction.type).second) malformed("an id is defined twice");
    if (auto own_annotations = annotations_.extract(instruction.result))
      instruction.annotations = std::make_shared<Annotations>(std::move(own_annotations.mapped()));
    return instruction;
  }

  void take(Instruction in) {
    if (debug_.take(in)) return;
    const std::span<const std::uint32_t> operands = in.operands;
    switch (in.opcode) {
      case spv::OpCapability:
        module_.capabilities.insert(in[0]);
        return;
      case spv::OpSource:
        module_.source_language = {in[0], in[1]};
        return;
      case spv::OpExtension:
        module_.extensions.insert(text_in(operands));
        return;
      case spv::OpExtInstImport:
        module_.instruction_sets[in.result] = text_in(operands);
        return;
      case spv::OpMemoryModel:
        if (in[0] != spv::AddressingModelPhysical64 || in[1] != spv::MemoryModelOpenCL) {
          throw BuildFailure(
              "The SPIR-V is not for Level Zero, which needs Physical64 addresses and OpenCL's memory "
              "model.");
        }
        has_memory_model_ = true;
        return;
      case spv::OpEntryPoint: {
        if (in[0] != spv::ExecutionModelKernel) malformed("an entry point is no kernel");
        const Id function = in[1];
        return module_.entry_points.push_back({function, text_in(operands.subspan(2))});
      }
      case spv::OpExecutionMode:
      case spv::OpExecutionModeId:
        return modes_[in[0]].push_back(in);
      case spv::OpName: {
        Annotations& target = annotations_[in[0]];
        target.name = text_in(operands.subspan(1));
        return;
      }
      case spv::OpDecorate:
        if (operands.size() < 2) malformed("a decoration has no kind");
        return decorate(in[0], in[1], operands.subspan(2));
      case spv::OpGroupDecorate:
        return decorate_from_group(in);
      case spv::OpTypeStructContinuedINTEL:
      case spv::OpConstantCompositeContinuedINTEL:
      case spv::OpSpecConstantCompositeContinuedINTEL:
        if (!global_) malformed("an instruction continues nothing");
        global_->operands.insert(global_->operands.end(), operands.begin(), operands.end());
        return;
      default:
        break;
    }
    flush_global();
    // No instruction that needs a real event reaches the engine, which can crash on one in memory.
    if (in.opcode == spv::OpTypeEvent) {
      Words name;
      append_text(name, "event");
      in.opcode = spv::OpTypePointer;
      in.operands = {spv::StorageClassFunction, module_.declare(spv::OpTypeOpaque, 0, name)};
    }
    if (function_) return take_in_function(*function_, std::move(in));
    if (in.opcode == spv::OpFunction) {
      function_ = Function{std::move(in)};
    } else {
      global_ = std::move(in);
    }
  }

  // A global waits for the instructions that may continue it.
  void flush_global() {
    if (global_) module_.add_global(std::move(*global_));
    global_.reset();
  }

  void decorate(Id target, std::uint32_t kind, std::span<const std::uint32_t> operands) {
    constexpr std::size_t most_decorations = 64;
    std::vector<Words>& decorations = annotations_[target].decorations;
    if (decorations.size() == most_decorations) malformed("an id has too many decorations");
    if (kind == spv::DecorationAliasScopeINTEL || kind == spv::DecorationNoAliasINTEL) return;
    Words& decoration = decorations.emplace_back(1, kind);
    decoration.insert(decoration.end(), operands.begin(), operands.end());
  }

  void decorate_from_group(const Instruction& in) {
    const std::vector<Words> group = annotations_[in[0]].decorations;
    for (const Id target : std::span(in.operands).subspan(1)) {
      for (const Words& one : group) decorate(target, one[0], std::span(one).subspan(1));
    }
  }

  void add_mode(EntryPoint& entry, const Instruction& in) const {
    const std::uint32_t mode = in[1];
    if (in.opcode == spv::OpExecutionMode) {
      entry.modes[mode].assign(in.operands.begin() + 2, in.operands.end());
    } else if (mode == spv::ExecutionModeLocalSizeId) {
      const auto size = [&](std::size_t at) {
        return static_cast<std::uint32_t>(module_.number(in[at]).value_or(0));
      };
      entry.modes[spv::ExecutionModeLocalSize] = {size(2), size(3), size(4)};
    }
  }

  void take_in_function(Function& function, Instruction in) {
    const bool is_between_blocks =
        function.blocks.empty() ||
        (!function.blocks.back().body.empty() && ends_block(function.blocks.back().body.back().opcode));
    const bool belongs_between_blocks = in.opcode == spv::OpLabel || in.opcode == spv::OpFunctionEnd ||
                                        (in.opcode == spv::OpFunctionParameter && function.blocks.empty());
    if (is_between_blocks != belongs_between_blocks)
      malformed(is_between_blocks ? "an instruction is outside any block" : "a block has no end");
    switch (in.opcode) {
      case spv::OpFunctionParameter:
        return function.parameters.push_back(std::move(in));
      case spv::OpLabel:
        debug_.start_block();
        return function.blocks.push_back({in.result});
      case spv::OpFunctionEnd:
        name_variables(function);
        std::swap(module_.functions[function.id()], function);
        return function_.reset();
      case spv::OpSwitch:
        if (const auto type = types_.find(in[0]);
            type != types_.end() && module_.layout(type->second).size > 4)
          in.opcode = wide_switch;
        break;
      case spv::OpBranchConditional:
        in.operands = {in[0], in[1], in[2]};
        break;
      case spv::OpLoad:
        simplify_memory_operands(in, 1);
        break;
      case spv::OpStore:
      case spv::OpCopyMemory:
        simplify_memory_operands(in, 2);
        break;
      case spv::OpCopyMemorySized:
        simplify_memory_operands(in, 3);
        break;
      default:
        break;
    }
    in.line = debug_.line();
    function.blocks.back().body.push_back(std::move(in));
  }

  // Without optimisation, the debug information may name a cast of the variable.
  void name_variables(Function& function) {
    std::map<Id, std::string> names = debug_.take_variable_names();
    if (names.empty() || function.blocks.empty()) return;
    std::vector<Instruction>& first = function.blocks.front().body;
    for (auto in = first.rbegin(); in != first.rend(); ++in) {
      const auto name = names.find(in->result);
      if (name == names.end()) continue;
      if (in->opcode == spv::OpPtrCastToGeneric || in->opcode == spv::OpBitcast)
        names.emplace((*in)[0], name->second);
      if (in->opcode != spv::OpVariable) continue;
      Annotations named = in->annotations ? *in->annotations : Annotations{};
      named.source_name = name->second;
      in->annotations = std::make_shared<Annotations>(std::move(named));
    }
  }

  Module module_;
  DebugInfo debug_{module_};
  bool has_memory_model_ = false;
  std::unordered_map<Id, Id> types_;
  std::unordered_map<Id, Annotations> annotations_;
  std::unordered_map<Id, std::vector<Instruction>> modes_;
  std::unordered_set<Id> entry_functions_;
  std::optional<Instruction> global_;
  std::optional<Function> function_;
};

}  // namespace

// Every module begins with a capability, which gives away one whose magic number alone is damaged.
bool looks_like_spirv(std::string_view bytes) {
  constexpr std::uint32_t capability = 2U << spv::WordCountShift | spv::OpCapability;
  return bytes.size() > header_words * 4 &&
         (word_at(bytes, 0) == spv::MagicNumber || word_at(bytes, header_words) == capability);
}

Module read_module(std::string_view bytes) { return Reader().read(bytes); }

// This changes the bytes in place, so that the module keeps its debug information.
void specialise(std::string& bytes, const std::map<std::uint32_t, const void*>& values) {
  const Module module = read_module(bytes);
  std::set<std::uint32_t> found;
  split_instructions(bytes, [&](spv::Op opcode, std::span<const std::uint32_t> words, std::size_t at) {
    if (opcode < spv::OpSpecConstantTrue || opcode > spv::OpSpecConstant) return;
    const Words* spec_id = module.global(words[1]).decoration(spv::DecorationSpecId);
    const auto value = spec_id != nullptr ? values.find(spec_id->back()) : values.end();
    if (value == values.end()) return;
    if (value->second == nullptr)
      throw BuildFailure("Specialization constant " + std::to_string(value->first) + " has no value.");
    found.insert(value->first);
    if (opcode == spv::OpSpecConstant) {
      const Bytes size = module.layout(words[0]).size;
      if (size == 0 || size > std::min<Bytes>(8, (words.size() - 2) * 4))
        malformed("a constant does not fit its type");
      std::memset(&bytes[(at + 3) * 4], 0, 4);
      std::memcpy(&bytes[(at + 3) * 4], value->second, size);
    } else {
      const bool is_true = *static_cast<const std::uint8_t*>(value->second) != 0;
      const std::uint16_t changed = is_true ? spv::OpSpecConstantTrue : spv::OpSpecConstantFalse;
      std::memcpy(&bytes[at * 4], &changed, sizeof changed);
    }
  });
  for (const auto& [id, value] : values) {
    if (!found.contains(id))
      throw BuildFailure("The module has no specialization constant " + std::to_string(id) + '.');
  }
}

}  // namespace zemem::sim::ir
