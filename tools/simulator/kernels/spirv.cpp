#include "simulator/kernels/spirv.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <spirv/unified1/spirv.hpp>
#include <unordered_map>

namespace zemem::sim {
namespace {

constexpr std::uint32_t largest_bound = 4'194'303;  // the specification's limit
constexpr Bytes largest_type = Bytes{1} << 40;
constexpr Bytes largest_parameter = 64 * KiB;
// SPV_INTEL_global_variable_host_access and its forerunner, which name a variable for the host.
constexpr std::array<std::uint32_t, 2> host_access_decorations{6188, 6147};

[[noreturn]] void malformed(const std::string& what) {
  throw BuildFailure("The SPIR-V is malformed: " + what + '.');
}

// Gives operands only from inside itself.
struct Instruction {
  std::span<const std::uint32_t> words;
  std::size_t position;

  std::uint32_t opcode() const { return words[0] & spv::OpCodeMask; }
  [[noreturn]] void fail(const std::string& what) const {
    malformed("the instruction at byte " + std::to_string(position * 4) + ' ' + what);
  }
  std::uint32_t operator[](std::size_t index) const {
    if (index >= words.size()) fail("lacks an operand");
    return words[index];
  }
  std::string text(std::size_t index) const {
    const auto bytes = std::as_bytes(words.subspan(std::min(index, words.size())));
    const auto end = std::ranges::find(bytes, std::byte{0});
    if (end == bytes.end()) fail("has a string with no end");
    return {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(end - bytes.begin())};
  }
};

// The size and alignment are OpenCL C's. A size of 0 is an image, a sampler or the like.
struct Type {
  Bytes size = 0;
  Bytes alignment = 1;
  std::optional<std::uint32_t> storage;  // of a pointer
  SpirvId pointee = 0;
};

struct Decorations {
  std::vector<std::string> names;
  std::optional<std::uint32_t> spec_id;
  std::size_t alignment_at = 0;
  bool packed = false;
  bool constant = false;
  bool imported = false;
  bool built_in = false;
};

class Reader {
 public:
  explicit Reader(SpirvModule& module) : module_(module) {}

  void read() {
    const std::span<const std::uint32_t> words = module_.words;
    for (std::size_t at = header_words; at < words.size();) {
      const std::size_t length = words[at] >> spv::WordCountShift;
      const Instruction instruction{words.subspan(at, std::min(length, words.size() - at)), at};
      if (length == 0) instruction.fail("has a length of 0");
      if (length > words.size() - at) instruction.fail("runs past the end");
      check_place(instruction);
      take(instruction);
      at += length;
    }
    if (module_.after_memory_model == 0) malformed("it has no memory model");
    if (function_) malformed("its last function has no end");
    if (module_.first_function == 0) module_.first_function = words.size();
    if (module_.first_function < module_.after_memory_model)
      malformed("a function precedes the memory model");
    for (const auto& [function, name] : entry_points_) module_.kernels.push_back(kernel(function, name));
  }

 private:
  // Intel's engine loops for ever on anything else between a function's beginning and its first block.
  void check_place(const Instruction& in) {
    constexpr std::array allowed{spv::OpFunctionParameter, spv::OpLabel, spv::OpFunctionEnd, spv::OpLine,
                                 spv::OpNoLine};
    if (before_first_block_ && std::ranges::count(allowed, in.opcode()) == 0) in.fail("is outside any block");
    if (in.opcode() == spv::OpFunction) before_first_block_ = true;
    if (in.opcode() == spv::OpLabel || in.opcode() == spv::OpFunctionEnd) before_first_block_ = false;
  }

  void take(const Instruction& in) {
    switch (in.opcode()) {
      case spv::OpMemoryModel:
        if (in[1] != spv::AddressingModelPhysical64 || in[2] != spv::MemoryModelOpenCL) {
          throw BuildFailure(
              "The SPIR-V is not for Level Zero, which needs Physical64 addresses and OpenCL's memory "
              "model.");
        }
        module_.after_memory_model = in.position + in.words.size();
        return;
      case spv::OpEntryPoint:
        if (in[1] != spv::ExecutionModelKernel) in.fail("is an entry point that is no kernel");
        entry_points_.emplace_back(in[2], in.text(3));
        return;
      case spv::OpExecutionMode:
        if (in[2] == spv::ExecutionModeLocalSize) {
          if (in[3] == 0 || in[4] == 0 || in[5] == 0) in.fail("requires an empty group");
          signatures_[in[1]].required_group_size = {in[3], in[4], in[5]};
        }
        if (in[2] == spv::ExecutionModeSubgroupSize) signatures_[in[1]].required_sub_group_size = in[3];
        return;
      case spv::OpLine:
        module_.has_lines = true;
        return;
      case spv::OpStore:
      case spv::OpCopyMemory:
        return note_memory_operands(in, 3);
      case spv::OpLoad:
      case spv::OpCopyMemorySized:
        return note_memory_operands(in, 4);
      case spv::OpName:
        return decorations_[in[1]].names.push_back(in.text(2));
      case spv::OpDecorate:
        return decorate(in);
      case spv::OpGroupDecorate:
        return decorate_from_group(in);
      case spv::OpConstant:
      case spv::OpSpecConstant:
      case spv::OpSpecConstantTrue:
      case spv::OpSpecConstantFalse:
        return define_constant(in);
      case spv::OpVariable:
        return define_variable(in);
      case spv::OpFunction:
        if (function_) in.fail("begins a function inside another");
        if (module_.first_function == 0) module_.first_function = in.position;
        function_ = in[2];
        parameter_types_[*function_].clear();
        module_.imports_functions |= decorations_[*function_].imported;
        return;
      case spv::OpFunctionParameter:
        if (!function_) in.fail("is a parameter outside a function");
        if (const std::size_t at = decorations_[in[2]].alignment_at;
            at != 0 && type_of(in[1]).storage != spv::StorageClassWorkgroup &&
            type_of(in[1]).storage != spv::StorageClassFunction) {
          module_.alignments.push_back(at);
        }
        return parameter_types_[*function_].push_back(in[1]);
      case spv::OpFunctionEnd:
        if (!function_) in.fail("ends no function");
        return function_.reset();
      default:
        return define_type(in);
    }
  }

  // A mask and, if it says so, an alignment. A copy may have two such sets.
  void note_memory_operands(const Instruction& in, std::size_t at) {
    const std::uint32_t plain = spv::MemoryAccessVolatileMask | spv::MemoryAccessNontemporalMask;
    for (; at + 1 < in.words.size() && (in[at] & spv::MemoryAccessAlignedMask) != 0; at += 2) {
      module_.alignments.push_back(in.position + at + 1);
      if ((in[at] & ~plain) != spv::MemoryAccessAlignedMask) return;
    }
  }

  void decorate(const Instruction& in) {
    Decorations& target = decorations_[in[1]];
    const std::uint32_t decoration = in[2];
    target.packed |= decoration == spv::DecorationCPacked;
    target.constant |= decoration == spv::DecorationConstant;
    target.built_in |= decoration == spv::DecorationBuiltIn;
    if (decoration == spv::DecorationAlignment && in.words.size() > 3) target.alignment_at = in.position + 3;
    if (decoration == spv::DecorationSpecId) target.spec_id = in[3];
    if (decoration == spv::DecorationLinkageAttributes) {
      target.names.push_back(in.text(3));
      target.imported = in.words.back() == spv::LinkageTypeImport;
    }
    if (std::ranges::count(host_access_decorations, decoration) != 0) target.names.push_back(in.text(4));
  }

  void decorate_from_group(const Instruction& in) {
    const bool packed = decorations_[in[1]].packed;
    const bool constant = decorations_[in[1]].constant;
    for (const SpirvId target : in.words.subspan(2)) {
      decorations_[target].packed |= packed;
      decorations_[target].constant |= constant;
    }
  }

  // One that this reader does not know has no size, and the engine judges whether it exists.
  Type type_of(SpirvId id) const {
    const auto found = types_.find(id);
    return found != types_.end() ? found->second : Type{};
  }

  static Type repeated(Type element, std::uint64_t count) {
    const bool is_known = element.size != 0 && count <= largest_type / element.size;
    return is_known ? Type{element.size * count, element.alignment} : Type{};
  }

  Type structure(const Instruction& in) {
    const bool packed = decorations_[in[1]].packed;
    Type whole;
    for (const SpirvId id : in.words.subspan(2)) {
      const Type member = type_of(id);
      const Bytes alignment = packed ? 1 : member.alignment;
      whole.size = std::min(round_up(whole.size, alignment) + member.size, largest_type);
      whole.alignment = std::max(whole.alignment, alignment);
    }
    whole.size = round_up(whole.size, whole.alignment);
    return whole;
  }

  void define_type(const Instruction& in) {
    switch (in.opcode()) {
      case spv::OpTypeVoid:
        module_.void_type = in[1];
        break;
      case spv::OpTypeBool:
        types_[in[1]] = {1, 1};
        break;
      case spv::OpTypeInt:
      case spv::OpTypeFloat: {
        const Bytes size = std::bit_ceil((Bytes{in[2]} + 7) / 8);
        types_[in[1]] = {size, size};
        if (in.opcode() == spv::OpTypeInt && in[2] == 64) module_.uint64_type = in[1];
        break;
      }
      case spv::OpTypeVector: {
        // Three elements take the room of four, and a vector is aligned to its size.
        const Bytes size = std::bit_ceil(repeated(type_of(in[2]), in[3]).size);
        types_[in[1]] = {size, size};
        break;
      }
      case spv::OpTypeArray:
        types_[in[1]] = repeated(type_of(in[2]), numbers_[in[3]]);
        break;
      case spv::OpTypeStruct:
        types_[in[1]] = structure(in);
        break;
      case spv::OpTypePointer:
        types_[in[1]] = {8, 8, in[2], in[3]};
        break;
      case spv::OpTypeForwardPointer:
        types_[in[1]] = {8, 8, in[2]};
        break;
      default:
        break;
    }
  }

  void define_constant(const Instruction& in) {
    const bool is_number = in.opcode() == spv::OpConstant || in.opcode() == spv::OpSpecConstant;
    const Bytes size = is_number ? type_of(in[1]).size : 1;
    if (is_number) numbers_[in[2]] = in[3] | (size >= 8 ? std::uint64_t{in[4]} << 32 : 0);
    const auto spec_id = decorations_[in[2]].spec_id;
    if (in.opcode() == spv::OpConstant || !spec_id) return;
    if (is_number && (size == 0 || size > std::min<Bytes>(8, (in.words.size() - 3) * 4)))
      in.fail("does not fit its type");
    module_.constants.emplace(*spec_id, SpirvConstant{in.position, size});
  }

  void define_variable(const Instruction& in) {
    if (function_ || in[3] != spv::StorageClassCrossWorkgroup) return;
    Decorations& known = decorations_[in[2]];
    const Bytes size = type_of(type_of(in[1]).pointee).size;
    if (known.names.empty() || known.imported || known.built_in || known.constant || size == 0) return;
    module_.globals.push_back({in[2], std::move(known.names), size});
    known.names.clear();
  }

  Parameter parameter(SpirvId id) const {
    const Type type = type_of(id);
    if (type.storage == spv::StorageClassWorkgroup) return {ParameterKind::local, 0};
    // A struct that is passed by value appears as a pointer to a private copy.
    const bool is_buffer = type.storage && type.storage != spv::StorageClassFunction;
    if (is_buffer) return {ParameterKind::buffer, 8};
    const Bytes size = type.storage ? type_of(type.pointee).size : type.size;
    if (size > largest_parameter) throw BuildFailure("A kernel has a parameter of more than 64 KiB.");
    return {size != 0 ? ParameterKind::value : ParameterKind::opaque, size};
  }

  KernelSignature kernel(SpirvId function, const std::string& name) {
    // Taken out, so that many entry points on one function cannot make the work grow past the input.
    const auto types = parameter_types_.extract(function);
    if (!types) malformed("a kernel has no function of its own");
    KernelSignature signature = signatures_[function];
    signature.name = name;
    for (const SpirvId type : types.mapped()) signature.parameters.push_back(parameter(type));
    return signature;
  }

  SpirvModule& module_;
  std::vector<std::pair<SpirvId, std::string>> entry_points_;
  std::unordered_map<SpirvId, KernelSignature> signatures_;
  std::unordered_map<SpirvId, Decorations> decorations_;
  std::unordered_map<SpirvId, Type> types_;
  std::unordered_map<SpirvId, std::uint64_t> numbers_;
  std::unordered_map<SpirvId, std::vector<SpirvId>> parameter_types_;
  std::optional<SpirvId> function_;  // the one being read
  bool before_first_block_ = false;
};

std::uint32_t word_at(std::span<const std::byte> bytes, std::size_t index) {
  std::uint32_t word = 0;
  if (bytes.size() >= (index + 1) * sizeof word) std::memcpy(&word, &bytes[index * sizeof word], sizeof word);
  return word;
}

}  // namespace

// Every module begins with a capability, which gives away one whose magic number alone is damaged.
bool looks_like_spirv(std::span<const std::byte> bytes) {
  constexpr std::uint32_t capability = 2U << spv::WordCountShift | spv::OpCapability;
  return bytes.size() > header_words * 4 &&
         (word_at(bytes, 0) == spv::MagicNumber || word_at(bytes, header_words) == capability);
}

SpirvModule read_spirv(std::span<const std::byte> bytes) {
  if (word_at(bytes, 0) != spv::MagicNumber) malformed("it does not begin with the magic number");
  if (bytes.size() % 4 != 0 || bytes.size() < header_words * 4) malformed("it is cut short");
  if (word_at(bytes, bound_word) > largest_bound) malformed("its bound on ids is over the limit");
  SpirvModule module{SpirvWords(bytes.size() / 4)};
  std::memcpy(module.words.data(), bytes.data(), bytes.size());
  Reader(module).read();
  return module;
}

}  // namespace zemem::sim
