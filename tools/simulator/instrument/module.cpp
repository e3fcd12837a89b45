#include "simulator/instrument/module.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace zemem::sim::ir {
namespace {

constexpr Bytes largest_type = Bytes{1} << 40;
constexpr std::uint32_t longest_vector = 1024;

Words declaration_key(spv::Op opcode, Id type, const Words& operands) {
  Words key{opcode, type};
  key.insert(key.end(), operands.begin(), operands.end());
  return key;
}

TypeLayout repeated(const TypeLayout& element, std::uint64_t count) {
  const bool is_known = element.size != 0 && count <= largest_type / element.size;
  return is_known ? TypeLayout{element.size * count, element.alignment} : TypeLayout{};
}

}  // namespace

std::uint32_t Instruction::operator[](std::size_t index) const {
  if (index >= operands.size())
    malformed("an instruction with opcode " + std::to_string(opcode) + " lacks an operand");
  return operands[index];
}

const Words* Instruction::decoration(std::uint32_t kind) const {
  if (!annotations) return nullptr;
  const auto found =
      std::ranges::find_if(annotations->decorations, [&](const Words& one) { return one.front() == kind; });
  return found == annotations->decorations.end() ? nullptr : &*found;
}

bool Instruction::has_attribute(spv::FunctionParameterAttribute attribute) const {
  return annotations &&
         std::ranges::count(annotations->decorations, Words{spv::DecorationFuncParamAttr, attribute}) != 0;
}

std::string Instruction::linkage_name() const {
  const Words* linkage = decoration(spv::DecorationLinkageAttributes);
  return linkage != nullptr ? text_in(std::span(*linkage).subspan(1)) : "";
}

bool Instruction::is_imported() const {
  const Words* linkage = decoration(spv::DecorationLinkageAttributes);
  return linkage != nullptr && linkage->back() == spv::LinkageTypeImport;
}

void Instruction::decorate(Words decoration) {
  Annotations changed = annotations ? *annotations : Annotations{};
  changed.decorations.push_back(std::move(decoration));
  annotations = std::make_shared<Annotations>(std::move(changed));
}

void Instruction::remove_decoration(std::uint32_t kind) {
  if (decoration(kind) == nullptr) return;
  Annotations changed = *annotations;
  std::erase_if(changed.decorations, [&](const Words& one) { return one.front() == kind; });
  annotations = std::make_shared<Annotations>(std::move(changed));
}

Id Module::add_global(Instruction global) {
  const Id id = global.result;
  if (global.opcode == spv::OpTypeForwardPointer) layouts_[global[0]] = {sizeof(Address), sizeof(Address)};
  if (id != 0) {
    if (global.type == 0) layouts_[id] = layout_of(global);
    if (!positions_.emplace(id, globals_.size()).second) malformed("an id is defined twice");
    // SPIR-V forbids a second declaration of most types, but two structs or variables are different things.
    const bool is_shared = (global.type == 0 && global.opcode != spv::OpTypeStruct) ||
                           global.opcode == spv::OpConstant || global.opcode == spv::OpConstantNull;
    if (is_shared) declarations_.emplace(declaration_key(global.opcode, global.type, global.operands), id);
  }
  globals_.push_back(std::move(global));
  return id;
}

const Instruction* Module::find_global(Id id) const {
  const auto found = positions_.find(id);
  return found == positions_.end() ? nullptr : &globals_[found->second];
}

const Instruction& Module::global(Id id) const {
  const Instruction* found = find_global(id);
  if (found == nullptr) malformed("id " + std::to_string(id) + " is used, and not defined");
  return *found;
}

Id Module::declare(spv::Op opcode, Id type, const Words& operands) {
  const auto [entry, is_new] = declarations_.emplace(declaration_key(opcode, type, operands), bound);
  return is_new ? add_global({opcode, type, new_id(), operands}) : entry->second;
}

Id Module::int_type(std::uint32_t bits) {
  if (bits == 8) require(spv::CapabilityInt8);
  if (bits == 64) require(spv::CapabilityInt64);
  return declare(spv::OpTypeInt, 0, {bits, 0});
}

Id Module::pointer_type(spv::StorageClass storage, Id pointee) {
  return declare(spv::OpTypePointer, 0, {storage, pointee});
}

Id Module::shaped_like(Id shape, Id scalar) {
  const bool is_vector = global(shape).opcode == spv::OpTypeVector;
  return is_vector ? declare(spv::OpTypeVector, 0, {scalar, component_count(shape)}) : scalar;
}

Id Module::constant(Id type, std::uint64_t value) {
  const Id scalar = component_type(type);
  const Bytes size = layout(scalar).size;
  if (size < sizeof value) value &= (std::uint64_t{1} << size * 8) - 1;
  Words words{static_cast<std::uint32_t>(value)};
  if (size == sizeof value) words.push_back(static_cast<std::uint32_t>(value >> 32));
  const Id one = declare(spv::OpConstant, scalar, words);
  return scalar == type ? one : declare(spv::OpConstantComposite, type, Words(component_count(type), one));
}

std::optional<std::int64_t> Module::number(Id id) const {
  const Instruction* value = find_global(id);
  const Instruction* type = value != nullptr ? find_global(value->type) : nullptr;
  if (type == nullptr || type->opcode != spv::OpTypeInt) return std::nullopt;
  if (value->opcode == spv::OpConstantNull) return 0;
  const std::uint32_t bits = (*type)[0];
  if ((value->opcode != spv::OpConstant && value->opcode != spv::OpSpecConstant) || bits == 0 || bits > 64)
    return std::nullopt;
  const std::uint64_t word = (*value)[0] | (bits > 32 ? std::uint64_t{(*value)[1]} << 32 : 0);
  return static_cast<std::int64_t>(word << (64 - bits)) >> (64 - bits);
}

const TypeLayout& Module::layout(Id type) const {
  static const TypeLayout unknown;
  const auto found = layouts_.find(type);
  return found != layouts_.end() ? found->second : unknown;
}

TypeLayout Module::layout_of(const Instruction& type) const {
  switch (type.opcode) {
    case spv::OpTypeBool:
      return {1, 1};
    case spv::OpTypeInt:
    case spv::OpTypeFloat: {
      const Bytes size = std::bit_ceil((Bytes{type[0]} + 7) / 8);
      return {size, size};
    }
    case spv::OpTypeVector: {
      if (type[1] > longest_vector) malformed("a vector is too long");
      // Three elements take the room of four, and a vector is aligned to its size.
      const Bytes size = std::bit_ceil(repeated(layout(type[0]), type[1]).size);
      return {size, size};
    }
    case spv::OpTypeArray:
      return repeated(layout(type[0]), static_cast<std::uint64_t>(number(type[1]).value_or(0)));
    case spv::OpTypePointer:
      return {sizeof(Address), sizeof(Address)};
    case spv::OpTypeStruct: {
      const bool is_packed = type.decoration(spv::DecorationCPacked) != nullptr;
      TypeLayout whole;
      for (const Id id : type.operands) {
        const TypeLayout& member = layout(id);
        const Bytes alignment = is_packed ? 1 : member.alignment;
        whole.member_offsets.push_back(round_up(whole.size, alignment));
        whole.size = std::min(whole.member_offsets.back() + member.size, largest_type);
        whole.alignment = std::max(whole.alignment, alignment);
      }
      whole.size = round_up(whole.size, whole.alignment);
      return whole;
    }
    default:
      return {};
  }
}

bool Module::is_pointer(Id type) const {
  const Instruction* found = find_global(type);
  return found != nullptr && found->opcode == spv::OpTypePointer;
}

spv::StorageClass Module::storage(Id pointer_type) const {
  if (!is_pointer(pointer_type)) malformed("a value that is no pointer is used as one");
  return static_cast<spv::StorageClass>(global(pointer_type)[0] & spv::StorageClassMax);
}

Id Module::component_type(Id type) const {
  return global(type).opcode == spv::OpTypeVector ? global(type)[0] : type;
}

std::uint32_t Module::component_count(Id type) const {
  return global(type).opcode == spv::OpTypeVector ? global(type)[1] : 1;
}

const Function& Module::function(Id id) const {
  const auto found = functions.find(id);
  if (found == functions.end()) malformed("id " + std::to_string(id) + " is used as a function, and is none");
  return found->second;
}

Function& Module::function(Id id) { return const_cast<Function&>(std::as_const(*this).function(id)); }

std::string text_in(std::span<const std::uint32_t> words) {
  const auto bytes = std::as_bytes(words);
  const auto end = std::ranges::find(bytes, std::byte{0});
  if (end == bytes.end()) malformed("a string has no end");
  return {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(end - bytes.begin())};
}

void append_text(Words& words, std::string_view text) {
  const std::size_t start = words.size();
  words.resize(start + text.size() / 4 + 1);
  std::ranges::copy(text, reinterpret_cast<char*>(&words[start]));
}

}  // namespace zemem::sim::ir
