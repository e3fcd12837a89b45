#include "simulator/instrument/provenance.hpp"

#include <algorithm>
#include <utility>

#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"

namespace zemem::sim::ir {
namespace {

// Each pointer that the kernel loads is compared with at most this many of its objects.
constexpr std::size_t most_escaped_objects = 16;
constexpr std::array parts_of_bounds{&Bounds::object, &Bounds::offset, &Bounds::size};

guards::Memory memory_in(spv::StorageClass storage) {
  if (storage == spv::StorageClassFunction) return guards::Memory::private_;
  return storage == spv::StorageClassWorkgroup ? guards::Memory::local : guards::Memory::variable;
}

}  // namespace

Provenance::Provenance(Builder& code, const Function& kernel, BoundsPlan& plan)
    : code_(code), module_(code.module), kernel_(kernel), plan_(plan), roots_(code.old, kernel) {
  plan_.objects.emplace_back();  // for pointers of unknown origin
  const auto note_if_escaped = [&](const Instruction& object) {
    const bool is_local_argument = object.opcode == spv::OpFunctionParameter &&
                                   module_.is_pointer(object.type) &&
                                   module_.storage(object.type) == spv::StorageClassWorkgroup;
    const bool is_variable = object.opcode == spv::OpVariable && size_of_variable(object.result);
    if ((is_local_argument || is_variable) && roots_.escapes(object.result))
      escaped_objects_.push_back(object.result);
  };
  std::ranges::for_each(kernel.parameters, note_if_escaped);
  std::ranges::for_each(module_.globals(), note_if_escaped);
  // A virtual function's table is stored from a constant expression.
  plan_.may_store_own_address =
      std::ranges::any_of(escaped_objects_,
                          [&](Id object) {
                            return module_.storage(code_.type_of(object)) == spv::StorageClassCrossWorkgroup;
                          }) ||
      std::ranges::any_of(module_.globals(), [](const Instruction& global) {
        return global.opcode == spv::OpConstantFunctionPointerINTEL;
      });
  find_needed();
}

std::optional<Bytes> Provenance::size_of_variable(Id root) const {
  const Instruction& source = code_.old[root];
  const bool is_variable = source.opcode == spv::OpVariable && !built_in_of(&source) && !source.is_imported();
  if (!is_variable && !source.has_attribute(spv::FunctionParameterAttributeByVal)) return std::nullopt;
  const Bytes size = module_.layout(module_.pointee(source.type)).size;
  return size != 0 ? std::optional(size) : std::nullopt;
}

bool Provenance::needs_check(const MemoryAccess& access) const {
  if (access.size == 0 && access.computed_size == 0) return false;
  const PointerStep fixed = fixed_part_of(code_.old, access.pointer);
  const std::optional<Bytes> size = size_of_variable(fixed.base);
  const bool is_fixed = access.index == 0 && access.computed_size == 0;
  if (size && is_fixed && Range{0, *size}.covers({fixed.constant, access.size})) return false;
  return std::ranges::none_of(roots_.of(access.pointer), [&](Id root) {
    return root != PointerRoots::any && code_.old[root].opcode == spv::OpVariable && !size_of_variable(root);
  });
}

bool Provenance::may_be_private(Id pointer) const {
  return std::ranges::any_of(roots_.of(pointer), [&](Id root) {
    return root == PointerRoots::any || module_.storage(code_.old.type_of(root)) == spv::StorageClassFunction;
  });
}

// A single number is checked only if its address was computed in steps that are too small for it.
Bytes Provenance::alignment_to_check(const MemoryAccess& access) const {
  constexpr int most_steps = 16;
  if (access.computed_size != 0 || may_be_private(access.pointer)) return 1;
  Id pointer = access.pointer;
  for (int count = 0; access.number_alignment > 1 && count < most_steps; ++count) {
    const std::optional<PointerStep> step = step_of(code_.old, code_.old[pointer]);
    if (!step) break;
    const auto is_too_small = [&](Bytes bytes) { return bytes % access.number_alignment != 0; };
    if (is_too_small(step->constant) ||
        std::ranges::any_of(step->terms, is_too_small, &PointerStep::Term::stride))
      return access.number_alignment;
    pointer = step->base;
  }
  return access.alignment;
}

bool Provenance::is_always_inside(Id pointer) const {
  const PointerStep fixed = fixed_part_of(code_.old, pointer);
  if (const std::optional<Bytes> size = size_of_variable(fixed.base)) return fixed.constant <= *size;
  return fixed.constant == 0 && roots_.sources_of(code_.old[fixed.base]).empty();
}

// One that the instruction stores or makes a number of, and that a look-up might later take for another
// object's.
Id Provenance::escaping_pointer(const Instruction& in) const {
  if (in.opcode != spv::OpStore && in.opcode != spv::OpConvertPtrToU) return 0;
  const Instruction* value = code_.old.find(in[in.opcode == spv::OpStore ? 1 : 0]);
  const bool may_stray =
      value != nullptr && module_.is_pointer(value->type) && !is_always_inside(value->result);
  return may_stray && !may_be_private(value->result) ? value->result : 0;
}

std::optional<std::size_t> Provenance::constant_object_of(Id pointer) const {
  const std::vector<Id> roots = roots_.of(pointer);
  const auto object = roots.size() == 1 ? objects_.find(roots.front()) : objects_.end();
  return object != objects_.end() ? std::optional(object->second) : std::nullopt;
}

// The compiler may load a pointer as a number.
const Instruction* Provenance::load_behind(const Instruction& root) const {
  const Instruction& source = root.opcode == spv::OpConvertUToPtr ? code_.old[root[0]] : root;
  return source.opcode == spv::OpLoad && module_.layout(source.type).size == sizeof(Address) ? &source
                                                                                             : nullptr;
}

std::optional<ArgumentPointer> Provenance::argument_behind(const Instruction& root) const {
  PointerStep place{root.opcode == spv::OpConvertUToPtr ? root[0] : root.result};
  if (const Instruction* load = load_behind(root)) {
    place = fixed_part_of(code_.old, (*load)[0]);
    const Bytes size = size_of_variable(place.base).value_or(0);
    if (!Range{0, size}.covers({place.constant, sizeof(Address)}) || roots_.may_be_written(place.base))
      return std::nullopt;
  } else if (size_of_variable(place.base) ||
             module_.layout(code_.old.type_of(place.base)).size != sizeof(Address)) {
    return std::nullopt;
  }
  const auto parameter = std::ranges::find(kernel_.parameters, place.base, &Instruction::result);
  if (parameter == kernel_.parameters.end()) return std::nullopt;
  return ArgumentPointer{static_cast<std::size_t>(parameter - kernel_.parameters.begin()), place.constant};
}

std::optional<Provenance::Slot> Provenance::slot_of(Id pointer) const {
  const PointerStep fixed = fixed_part_of(code_.old, pointer);
  const Instruction& variable = code_.old[fixed.base];
  if (variable.opcode != spv::OpVariable || variable[0] != spv::StorageClassFunction) return std::nullopt;
  return Slot{fixed.base, fixed.constant};
}

void Provenance::add_object(Id root) {
  const Instruction& source = code_.old[root];
  KernelObject object;
  if (const std::optional<Bytes> size = size_of_variable(root)) {
    object = {memory_in(module_.storage(source.type)), *size,
              source.annotations ? source.annotations->source_name : ""};
    if (object.memory == guards::Memory::variable) object.name = source.name();
  } else if (const std::optional<ArgumentPointer> argument = argument_behind(source)) {
    object.argument = plan_.arguments.size();
    plan_.arguments.push_back(*argument);
  } else {
    return;
  }
  objects_[root] = plan_.objects.size();
  plan_.objects.push_back(std::move(object));
}

void Provenance::find_needed() {
  std::vector<Id> pending, escaping;
  std::multimap<Slot, Id> stored;
  if (escaped_objects_.size() <= most_escaped_objects) pending = escaped_objects_;
  for_each_instruction(kernel_, [&](const Instruction& in) {
    for (const MemoryAccess& access : accesses_of(code_.old, in)) {
      if (needs_check(access)) pending.push_back(access.pointer);
    }
    if (const Id pointer = escaping_pointer(in)) escaping.push_back(pointer);
    const Instruction* value = in.opcode == spv::OpStore ? code_.old.find(in[1]) : nullptr;
    if (value == nullptr || !module_.is_pointer(value->type)) return;
    if (const std::optional<Slot> slot = slot_of(in[0])) stored.emplace(*slot, value->result);
  });
  while (!pending.empty()) {
    const Instruction& pointer = code_.old[pending.back()];
    pending.pop_back();
    if (!needed_.insert(pointer.result).second) continue;
    if (const std::vector<Id> sources = roots_.sources_of(pointer); !sources.empty()) {
      pending.insert(pending.end(), sources.begin(), sources.end());
      continue;
    }
    add_object(pointer.result);
    if (!objects_.contains(pointer.result) && !std::exchange(has_look_ups_, true))
      pending.insert(pending.end(), escaping.begin(), escaping.end());
    const Instruction* load = objects_.contains(pointer.result) ? nullptr : load_behind(pointer);
    const std::optional<Slot> slot = load != nullptr ? slot_of((*load)[0]) : std::nullopt;
    if (!slot || !stored.contains(*slot) || !memories_.emplace(*slot, 0).second) continue;
    const auto [first, end] = stored.equal_range(*slot);
    for (auto value = first; value != end; ++value) pending.push_back(value->second);
  }
}

void Provenance::start() {
  const Id arguments =
      as_pointer(code_, word_at(code_, launch_data_of(kernel_), offsetof(LaunchData, arguments)),
                 spv::StorageClassCrossWorkgroup);
  for (const auto& [root, index] : objects_) {
    const KernelObject& object = plan_.objects[index];
    Bounds bounds{code_.word(index), code_.word(0), code_.word(object.size)};
    if (object.argument) {
      const Bytes entry = *object.argument * sizeof(PointerBounds);
      bounds.offset = word_at(code_, arguments, entry + offsetof(PointerBounds, offset));
      bounds.size = word_at(code_, arguments, entry + offsetof(PointerBounds, size));
    }
    bounds_[root] = bounds;
  }
  for (const Id pointer : needed_) {
    if (!bounds_.contains(pointer) && module_.find_global(pointer) != nullptr)
      bounds_[pointer] = unknown(pointer);
  }
  has_stray_pointer_ = code_.add_variable(code_.word_type);
  code_.store(has_stray_pointer_, code_.word(0));
  for (auto& [slot, memory] : memories_) {
    memory = code_.add_variable(module_.declare(spv::OpTypeArray, 0, {code_.word_type, code_.word(4)}));
    code_.store(code_.at(memory, 0, code_.word_type), code_.word(UINT64_MAX));
  }
}

Bounds Provenance::unknown(Id pointer) {
  const Id address = code_.add(spv::OpConvertPtrToU, code_.word_type, {pointer});
  const Id offset = code_.compute(spv::OpISub, address, code_.word(any_valid_address.base));
  return {code_.word(0), offset, code_.word(any_valid_address.size)};
}

// A phi may need the bounds of a pointer that comes later.
Bounds Provenance::of(Id pointer) {
  if (!bounds_.contains(pointer)) bounds_[pointer] = {module_.new_id(), module_.new_id(), module_.new_id()};
  return bounds_.at(pointer);
}

void Provenance::define(Id pointer, Bounds bounds) {
  if (const auto early = bounds_.find(pointer); early != bounds_.end()) {
    for (const auto part : parts_of_bounds) code_.replace(early->second.*part, bounds.*part);
  }
  bounds_[pointer] = bounds;
}

Id Provenance::advanced(Id offset, Id index, Bytes stride) {
  const Id wide = code_.convert(index, code_.word_type, spv::OpSConvert);
  const Id bytes = code_.compute(spv::OpIMul, wide, code_.word(stride));
  return code_.add(spv::OpIAdd, code_.word_type, {offset, bytes});
}

Bounds Provenance::choose(Id condition, Bounds if_true, Bounds if_false) {
  for (const auto part : parts_of_bounds) {
    if (if_true.*part != if_false.*part)
      if_true.*part = code_.add(spv::OpSelect, code_.word_type, {condition, if_true.*part, if_false.*part});
  }
  return if_true;
}

Bounds Provenance::branch(Id condition, Bounds if_true, FunctionRef<Bounds()> otherwise) {
  const Id before = code_.label(), other = module_.new_id(), end = module_.new_id();
  code_.add(spv::OpBranchConditional, 0, {condition, end, other});
  code_.start_block(other);
  const Bounds if_false = otherwise();
  const Id after = code_.label();
  code_.add(spv::OpBranch, 0, {end});
  code_.start_block(end);
  for (const auto part : parts_of_bounds)
    if_true.*part = code_.add(spv::OpPhi, code_.word_type, {if_true.*part, before, if_false.*part, after});
  return if_true;
}

// The kernel knows where its own objects are, and the simulator where the blocks are.
Bounds Provenance::looked_up(const Instruction& root) {
  const spv::StorageClass storage = module_.storage(root.type);
  if (storage == spv::StorageClassFunction) return unknown(root.result);
  const Id address = code_.add(spv::OpConvertPtrToU, code_.word_type, {root.result});
  const bool knows_own_objects = escaped_objects_.size() <= most_escaped_objects;
  Id matches = code_.word(0);
  Bounds found = unknown(root.result);
  for (const Id object : knows_own_objects ? escaped_objects_ : std::vector<Id>()) {
    const spv::StorageClass own = module_.storage(code_.type_of(object));
    if (storage != spv::StorageClassGeneric && storage != own) continue;
    Bounds bounds = of(object);
    bounds.offset =
        code_.compute(spv::OpISub, address, code_.add(spv::OpConvertPtrToU, code_.word_type, {object}));
    const Id is_inside = code_.compare(spv::OpULessThanEqual, bounds.offset, bounds.size);
    const Id one = code_.word(1);
    matches = code_.add(spv::OpIAdd, code_.word_type, {matches, code_.select(is_inside, one, code_.word(0))});
    // The end of one variable may be the start of the next, and then either may be meant.
    const Id is_only = code_.compare(spv::OpIEqual, matches, one);
    const Bounds chosen = choose(is_only, bounds, unknown(root.result));
    found = choose(is_inside, chosen, found);
  }
  if (storage == spv::StorageClassWorkgroup) return found;

  const Instruction* load = load_behind(root);
  const bool has_source = knows_own_objects && load != nullptr && needed_.contains((*load)[0]);
  const Id source = has_source ? of((*load)[0]).object : code_.word(0);
  return branch(code_.compare(spv::OpINotEqual, matches, code_.word(0)), found, [&] {
    const Id object =
        call_host(code_, launch_data_of(kernel_), offsetof(LaunchData, find_object), {address, source});
    const Id record = as_pointer(code_, object, spv::StorageClassCrossWorkgroup);
    const Id base = word_at(code_, record, offsetof(MemoryObject, extent.base));
    const Id offset = code_.compute(spv::OpISub, address, base);
    return Bounds{object, offset, word_at(code_, record, offsetof(MemoryObject, extent.size))};
  });
}

// A pointer that is already outside its object cannot be looked up, so its bounds are kept beside its slot.
Bounds Provenance::remembered_or_looked_up(const Instruction& root) {
  const Instruction* load = load_behind(root);
  const std::optional<Slot> slot = load != nullptr ? slot_of((*load)[0]) : std::nullopt;
  const auto look_up = [&] {
    const Id flag = code_.load(has_stray_pointer_);
    const Id is_unsure = code_.compare(spv::OpINotEqual, flag, code_.word(0));
    return branch(is_unsure, unknown(root.result), [&] { return looked_up(root); });
  };
  if (!slot || !memories_.contains(*slot)) return look_up();
  const auto word = [&](Bytes index) { return word_at(code_, memories_.at(*slot), index * sizeof(Address)); };
  const Id address = code_.add(spv::OpConvertPtrToU, code_.word_type, {root.result});
  const Id is_same = code_.compare(spv::OpIEqual, address, word(0));
  return branch(is_same, {word(1), word(2), word(3)}, look_up);
}

void Provenance::remember(const Instruction& in) {
  if (const Id pointer = has_look_ups_ ? escaping_pointer(in) : 0) {
    const Bounds bounds = of(pointer);
    const Id is_outside = code_.compare(spv::OpUGreaterThan, bounds.offset, bounds.size);
    const Id before = code_.load(has_stray_pointer_);
    code_.store(has_stray_pointer_, code_.select(is_outside, code_.word(1), before));
  }
  if (in.opcode == spv::OpCopyMemory || in.opcode == spv::OpCopyMemorySized) {
    // The copy may bring a pointer with the same address and another object.
    for (const Id root : roots_.of(in[0])) {
      for (auto slot = memories_.lower_bound({root, 0}); slot != memories_.end() && slot->first.first == root;
           ++slot)
        code_.store(code_.at(slot->second, 0, code_.word_type), code_.word(UINT64_MAX));
    }
  }
  const std::optional<Slot> slot =
      in.opcode == spv::OpStore && needed_.contains(in[1]) ? slot_of(in[0]) : std::nullopt;
  if (!slot || !memories_.contains(*slot)) return;
  const Bounds bounds = of(in[1]);
  const std::array words{code_.add(spv::OpConvertPtrToU, code_.word_type, {in[1]}), bounds.object,
                         bounds.offset, bounds.size};
  for (std::size_t index = 0; index < words.size(); ++index)
    code_.store(code_.at(memories_.at(*slot), index * sizeof(Address), code_.word_type), words[index]);
}

void Provenance::follow(const Instruction& in) {
  remember(in);
  if (!needed_.contains(in.result) || objects_.contains(in.result)) return;
  Bounds bounds;
  if (const std::optional<PointerStep> step = step_of(code_.old, in)) {
    bounds = of(step->base);
    if (step->constant != 0)
      bounds.offset = code_.add(spv::OpIAdd, code_.word_type, {bounds.offset, code_.word(step->constant)});
    for (const PointerStep::Term& term : step->terms)
      bounds.offset = advanced(bounds.offset, term.index, term.stride);
  } else if (in.opcode == spv::OpSelect) {
    const Bounds if_true = of(in[1]);
    bounds = choose(in[0], if_true, of(in[2]));
  } else if (in.opcode == spv::OpPhi) {
    for (const auto part : parts_of_bounds) {
      Words operands = in.operands;
      for (std::size_t at = 0; at < operands.size(); at += 2) operands[at] = of(operands[at]).*part;
      bounds.*part = code_.add(spv::OpPhi, code_.word_type, operands);
    }
  } else {
    bounds = remembered_or_looked_up(in);
  }
  define(in.result, bounds);
}

}  // namespace zemem::sim::ir
