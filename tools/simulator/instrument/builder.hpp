// Writes a function's code anew, one instruction after the other.
#pragma once

#include "simulator/instrument/operands.hpp"
#include "support/function_ref.hpp"

namespace zemem::sim::ir {

// Where each value of a function comes from. It points into the function, which must not change meanwhile.
class Definitions {
 public:
  Definitions(const Module& owner, const Function& function);

  // Also finds the module's globals. Null for a label or a function.
  const Instruction* find(Id id) const;
  const Instruction& operator[](Id id) const;
  Id type_of(Id id) const { return (*this)[id].type; }

  const Module& module;

 private:
  std::unordered_map<Id, const Instruction*> own_;
};

// The function keeps its old code until finish().
class Builder {
 public:
  enum class Adds : std::uint8_t { program, instrumentation };
  Builder(Module& owner, Function& function, Adds adds = Adds::program);

  // The usual way to make a pass: `first` may add code at the function's start, and `visit` then gets each
  // old instruction in turn, to keep it or to add others in its place. Ends with finish().
  void rewrite(FunctionRef<void()> first, FunctionRef<void(const Instruction&)> visit);
  void finish();

  void start_block(Id label);
  Id label() const { return blocks_.back().label; }
  Id keep(Instruction instruction);
  // The result has this type. With a type of 0 there is no result.
  Id add(spv::Op opcode, Id type, Words operands);
  // All uses of the old value, earlier and later, get the new one.
  void replace(Id old_value, Id new_value) { replacements_[old_value] = new_value; }
  Id add_variable(Id type);
  Id type_of(Id value) const;

  // Runs `then` only under the condition, or else `otherwise`, and gives the value of the one that ran. Both
  // give 0 if there is no value.
  Id branch(Id condition, FunctionRef<Id()> then, FunctionRef<Id()> otherwise);
  void when(Id condition, FunctionRef<void()> then);

  Id word(std::uint64_t value) { return module.constant(word_type, value); }
  // For two operands of one type.
  Id compute(spv::Op opcode, Id left, Id right) { return add(opcode, type_of(left), {left, right}); }
  Id compare(spv::Op opcode, Id left, Id right);
  Id is_not_zero(Id number) { return compare(spv::OpINotEqual, number, module.constant(type_of(number), 0)); }
  Id address_in(Id pointer) { return add(spv::OpConvertPtrToU, word_type, {pointer}); }
  Id select(Id condition, Id if_true, Id if_false);
  // Converts a number, if it does not have that type already.
  Id convert(Id value, Id type, spv::Op opcode = spv::OpUConvert);
  Id load(Id pointer) { return add(spv::OpLoad, module.pointee(type_of(pointer)), {pointer}); }
  void store(Id pointer, Id value) { add(spv::OpStore, 0, {pointer, value}); }
  // A pointer to `type`, this many bytes after another pointer.
  Id at(Id pointer, Bytes offset, Id type);

  Module& module;
  const Definitions old;
  const Id word_type;  // 64 bits
  Line line;           // for the instructions that are added

 private:
  Function& function_;
  const Adds adds_;
  std::vector<Block> blocks_;
  std::vector<Instruction> variables_;
  std::unordered_map<Id, Id> types_;
  Replacements replacements_;
};

// `scope` is a constant. It orders local and global memory.
void add_barrier(Builder& code, Id scope);

// Gives a function one more parameter, after all others.
Id add_parameter(Module& module, Function& function, Id type);

}  // namespace zemem::sim::ir
