// A SPIR-V module in the form that the passes read and change.
//
// The input is not validated first. Each accessor throws BuildFailure instead of reading what is not there,
// and the engine judges the rest.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/spirv.hpp>

#include "simulator/instrument/build_failure.hpp"
#include "support/units.hpp"

namespace zemem::sim::ir {

using Id = std::uint32_t;
using Words = SpirvWords;
using SharedText = std::shared_ptr<const std::string>;

// A line of source code, and the call through which it was inlined.
struct SourceLine {
  SharedText function;
  SharedText file;
  std::uint32_t number = 0;
  std::shared_ptr<const SourceLine> caller;
};
using Line = std::shared_ptr<const SourceLine>;

// SPIR-V lists these apart from the instruction. Here they go wherever it is copied.
struct Annotations {
  std::string name;
  std::string source_name;         // of a variable, from the debug information
  std::vector<Words> decorations;  // each is the kind, followed by its operands
};

struct Instruction {
  spv::Op opcode = spv::OpNop;
  Id type = 0;
  Id result = 0;
  Words operands;  // those after the type and the result
  Line line;
  std::shared_ptr<const Annotations> annotations;
  bool is_instrumentation = false;  // it is no part of the program, so no check applies to it

  std::uint32_t operator[](std::size_t index) const;
  // Null if it has none of this kind.
  const Words* decoration(std::uint32_t kind) const;
  bool has_attribute(spv::FunctionParameterAttribute attribute) const;
  std::string name() const { return annotations ? annotations->name : ""; }
  std::string linkage_name() const;
  bool is_imported() const;
  bool is_local_variable() const {
    return opcode == spv::OpVariable && (*this)[0] == spv::StorageClassWorkgroup;
  }
  void decorate(Words decoration);
  void remove_decoration(std::uint32_t kind);
};

// Stands for an OpSwitch on a 64-bit number, whose cases take two words each.
inline constexpr auto wide_switch = static_cast<spv::Op>(0xffff);

struct Block {
  Id label = 0;
  std::vector<Instruction> body;  // never empty; the last one is a branch or a return
};

struct Function {
  Instruction head;
  std::vector<Instruction> parameters;
  std::vector<Block> blocks;  // none if it is imported

  Id id() const { return head.result; }
};

struct EntryPoint {
  Id function = 0;
  std::string name;
  std::map<std::uint32_t, Words> modes;  // the operands of each execution mode
};

// The size and alignment are OpenCL C's. A size of 0 is an image, a sampler or the like.
struct TypeLayout {
  Bytes size = 0;
  Bytes alignment = 1;
  std::vector<Bytes> member_offsets;
};

class Module {
 public:
  Id new_id() { return bound++; }
  void require(spv::Capability capability) { capabilities.insert(capability); }

  // The types, constants and variables outside functions, in the order of their declaration.
  const std::deque<Instruction>& globals() const { return globals_; }
  Id add_global(Instruction global);
  const Instruction* find_global(Id id) const;
  const Instruction& global(Id id) const;
  // Gives the type or constant that is declared like this, and declares it if there is none.
  Id declare(spv::Op opcode, Id type, const Words& operands);

  Id void_type() { return declare(spv::OpTypeVoid, 0, {}); }
  Id bool_type() { return declare(spv::OpTypeBool, 0, {}); }
  Id int_type(std::uint32_t bits);
  Id pointer_type(spv::StorageClass storage, Id pointee);
  // `scalar`, or a vector of it that is as long as `shape`.
  Id shaped_like(Id shape, Id scalar);
  // For a vector type, each component has the value.
  Id constant(Id type, std::uint64_t value);
  Id zero(Id type) { return declare(spv::OpConstantNull, type, {}); }

  // The value of an integer constant, extended by its sign.
  std::optional<std::int64_t> number(Id id) const;
  const TypeLayout& layout(Id type) const;
  bool is_pointer(Id type) const;
  spv::StorageClass storage(Id pointer_type) const;
  Id pointee(Id pointer_type) const { return global(pointer_type)[1]; }
  // A scalar type counts as one component of itself.
  Id component_type(Id type) const;
  std::uint32_t component_count(Id type) const;

  Function& function(Id id);
  const Function& function(Id id) const;

  std::uint32_t version = 0;
  std::uint32_t generator = 0;
  Words source_language;  // and its version. An engine chooses its library of built-in functions by them.
  Id bound = 1;           // above every id
  std::set<std::uint32_t> capabilities;
  std::set<std::string> extensions;
  std::map<Id, std::string> instruction_sets;
  std::vector<EntryPoint> entry_points;
  std::map<Id, Function> functions;

 private:
  TypeLayout layout_of(const Instruction& type) const;

  std::deque<Instruction> globals_;
  std::unordered_map<Id, std::size_t> positions_;
  std::unordered_map<Id, TypeLayout> layouts_;
  std::map<Words, Id> declarations_;
};

// The string that starts at the first word.
std::string text_in(std::span<const std::uint32_t> words);
void append_text(Words& words, std::string_view text);

}  // namespace zemem::sim::ir
