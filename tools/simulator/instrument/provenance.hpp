// Carries with each pointer the object that it was made for, that object's size, and its offset in it. So an
// access is held to its own object, even where it lands in another.
//
// Offsets are computed from the indices and not from the addresses, as Intel's vectoriser can crash on code
// that turns a pointer to private memory into a number.
#pragma once

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/instrument/pointers.hpp"

namespace zemem::sim::ir {

// Three values of the kernel. The object is given as to LaunchData::Report.
struct Bounds {
  Id object = 0, offset = 0, size = 0;
};

class Provenance {
 public:
  // Adds the kernel's objects and argument pointers to the plan.
  Provenance(Builder& code, const Function& kernel, BoundsPlan& plan);

  // False if the access is always in bounds, or if nothing can be known of it.
  bool needs_check(const MemoryAccess& access) const;
  // 1 if there is no need.
  Bytes alignment_to_check(const MemoryAccess& access) const;
  bool is_object(Id root) const { return objects_.contains(root); }
  std::optional<std::size_t> constant_object_of(Id pointer) const;

  // While the kernel is rewritten: at its start, and after each old instruction.
  void start();
  void follow(const Instruction& instruction);
  Bounds of(Id pointer);
  // The offset plus index * stride.
  Id advanced(Id offset, Id index, Bytes stride);

 private:
  using Slot = std::pair<Id, std::uint64_t>;  // a private variable, and an offset in it

  std::optional<Bytes> size_of_variable(Id root) const;
  std::optional<ArgumentPointer> argument_behind(const Instruction& root) const;
  const Instruction* load_behind(const Instruction& root) const;
  std::optional<Slot> slot_of(Id pointer) const;
  bool may_be_private(Id pointer) const;
  bool is_always_inside(Id pointer) const;
  Id escaping_pointer(const Instruction& instruction) const;
  void find_needed();
  void remember(const Instruction& instruction);
  void add_object(Id root);
  Bounds unknown(Id pointer);
  Bounds looked_up(const Instruction& root);
  Bounds remembered_or_looked_up(const Instruction& root);
  Bounds choose(Id condition, Bounds if_true, Bounds if_false);
  Bounds branch(Id condition, Bounds if_true, FunctionRef<Bounds()> otherwise);
  void define(Id pointer, Bounds bounds);

  Builder& code_;
  Module& module_;
  const Function& kernel_;
  BoundsPlan& plan_;
  const PointerRoots roots_;
  std::set<Id> needed_;
  std::map<Id, std::size_t> objects_;  // by root
  std::vector<Id> escaped_objects_;    // local ones and the module's variables
  // The last pointer that was stored in each slot, and its bounds: an array of four words.
  std::map<Slot, Id> memories_;
  bool has_look_ups_ = false;
  // A variable: whether the work item has put away a pointer that was outside its object. Such a pointer may
  // lie in another object, so from then on an address tells nothing.
  Id has_stray_pointer_ = 0;
  std::unordered_map<Id, Bounds> bounds_;
};

}  // namespace zemem::sim::ir
