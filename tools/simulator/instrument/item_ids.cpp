#include "simulator/instrument/item_ids.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace zemem::sim::ir {
namespace {

struct KnownBuiltIn {
  spv::BuiltIn kind;
  const char* name;  // null for one that lower_item_ids always replaces
  std::uint32_t bits, components;
};

constexpr std::array<KnownBuiltIn, 15> known_built_ins{{
    {spv::BuiltInLocalInvocationId, "LocalInvocationId", 64, 3},
    {spv::BuiltInGlobalInvocationId, "GlobalInvocationId", 64, 3},
    {spv::BuiltInWorkgroupId, "WorkgroupId", 64, 3},
    {spv::BuiltInWorkgroupSize, "WorkgroupSize", 64, 3},
    {spv::BuiltInNumWorkgroups, "NumWorkgroups", 64, 3},
    {spv::BuiltInGlobalSize, "GlobalSize", 64, 3},
    {spv::BuiltInGlobalOffset, "GlobalOffset", 64, 3},
    {spv::BuiltInWorkDim, "WorkDim", 32, 1},
    {spv::BuiltInGlobalLinearId, nullptr, 64, 1},
    {spv::BuiltInLocalInvocationIndex, nullptr, 64, 1},
    {spv::BuiltInSubgroupLocalInvocationId, nullptr, 32, 1},
    {spv::BuiltInSubgroupSize, nullptr, 32, 1},
    {spv::BuiltInSubgroupMaxSize, nullptr, 32, 1},
    {spv::BuiltInSubgroupId, nullptr, 32, 1},
    {spv::BuiltInNumSubgroups, nullptr, 32, 1},
}};

Id built_in_variable(Module& module, spv::BuiltIn kind) {
  const auto own = std::ranges::find_if(module.globals(), [&](const Instruction& global) {
    return built_in_of(&global) == kind && global[0] == spv::StorageClassInput;
  });
  if (own != module.globals().end()) return own->result;
  const auto* known = std::ranges::find(known_built_ins, kind, &KnownBuiltIn::kind);
  if (known == known_built_ins.end())
    throw Unsupported("it reads the built-in variable " + std::to_string(kind));
  Id type = module.int_type(known->bits);
  if (known->components > 1) type = module.declare(spv::OpTypeVector, 0, {type, known->components});
  const Id pointer = module.pointer_type(spv::StorageClassInput, type);
  Instruction variable{spv::OpVariable, pointer, module.new_id(), {spv::StorageClassInput}};
  variable.decorate({spv::DecorationBuiltIn, kind});
  if (known->name != nullptr) {
    Words linkage{spv::DecorationLinkageAttributes};
    append_text(linkage, std::string("__spirv_BuiltIn") + known->name);
    linkage.push_back(spv::LinkageTypeImport);
    variable.decorate(std::move(linkage));
    variable.decorate({spv::DecorationConstant});
    module.require(spv::CapabilityLinkage);
  }
  return module.add_global(std::move(variable));
}

// Each value has 64 bits, or three such components.
class IdValues {
 public:
  IdValues(Builder& code, GroupShape shape) : code_(code), shape_(shape) {}

  Id operator()(spv::BuiltIn kind) {
    if (const auto known = values_.find(kind); known != values_.end()) return known->second;
    const Id value = compute(kind);
    return values_[kind] = value;
  }

 private:
  Id component(Id vector, std::uint32_t axis) {
    return code_.add(spv::OpCompositeExtract, code_.word_type, {vector, axis});
  }

  template <typename Component>
  Id vector_of(std::uint32_t count, Component make) {
    const Id type = code_.module.declare(spv::OpTypeVector, 0, {code_.word_type, count});
    Id vector = code_.module.zero(type);
    for (std::uint32_t axis = 0; axis < count; ++axis)
      vector = code_.add(spv::OpCompositeInsert, type, {make(axis), vector, axis});
    return vector;
  }

  Id of(spv::BuiltIn kind, std::uint32_t axis) { return component((*this)(kind), axis); }
  Id plus(Id one, Id other) { return code_.compute(spv::OpIAdd, one, other); }
  Id minus(Id one, Id other) { return code_.compute(spv::OpISub, one, other); }
  Id times(Id one, Id other) { return code_.compute(spv::OpIMul, one, other); }

  template <typename Position>
  Id linear(spv::BuiltIn sizes, Position position) {
    Id sum = position(2);
    for (const std::uint32_t axis : {1, 0}) {
      const Id rows = times(sum, of(sizes, axis));
      sum = plus(rows, position(axis));
    }
    return sum;
  }

  Id group_size() {
    Id product = of(spv::BuiltInWorkgroupSize, 0);
    for (const std::uint32_t axis : {1, 2}) product = times(product, of(spv::BuiltInWorkgroupSize, axis));
    return product;
  }

  // Of the lanes from `first` to before `end`.
  Id lane_mask(Id first, Id end) {
    const Id above = code_.compute(spv::OpShiftLeftLogical, code_.word(1), end);
    const Id bits = minus(above, code_.compute(spv::OpShiftLeftLogical, code_.word(1), first));
    return vector_of(4, [&](std::uint32_t word) { return word == 0 ? bits : code_.word(0); });
  }

  Id compute(spv::BuiltIn kind) {
    const Id width = code_.word(shape_.sub_group_size);
    const auto lane = [&](std::uint64_t more) {
      const Id own = (*this)(spv::BuiltInSubgroupLocalInvocationId);
      return plus(own, code_.word(more));
    };
    switch (kind) {
      case spv::BuiltInEnqueuedWorkgroupSize:
        return (*this)(spv::BuiltInWorkgroupSize);
      case spv::BuiltInLocalInvocationIndex:
        return linear(spv::BuiltInWorkgroupSize,
                      [&](auto axis) { return of(spv::BuiltInLocalInvocationId, axis); });
      case spv::BuiltInGlobalLinearId:
        return linear(spv::BuiltInGlobalSize, [&](auto axis) {
          const Id id = of(spv::BuiltInGlobalInvocationId, axis);
          return minus(id, of(spv::BuiltInGlobalOffset, axis));
        });
      case spv::BuiltInSubgroupMaxSize:
        return width;
      case spv::BuiltInSubgroupId:
        return code_.compute(spv::OpUDiv, (*this)(spv::BuiltInLocalInvocationIndex), width);
      case spv::BuiltInSubgroupLocalInvocationId:
        return code_.compute(spv::OpUMod, (*this)(spv::BuiltInLocalInvocationIndex), width);
      case spv::BuiltInNumSubgroups:
      case spv::BuiltInNumEnqueuedSubgroups: {
        const Id size = group_size();
        return code_.compute(spv::OpUDiv, plus(size, code_.word(shape_.sub_group_size - 1)), width);
      }
      case spv::BuiltInSubgroupSize: {
        const Id earlier = times((*this)(spv::BuiltInSubgroupId), width);
        const Id rest = minus(group_size(), earlier);
        return code_.select(code_.compare(spv::OpULessThan, rest, width), rest, width);
      }
      case spv::BuiltInSubgroupEqMask: {
        const Id own = lane(0);
        return lane_mask(own, lane(1));
      }
      case spv::BuiltInSubgroupGeMask:
      case spv::BuiltInSubgroupGtMask: {
        const Id end = (*this)(spv::BuiltInSubgroupSize);
        return lane_mask(lane(kind == spv::BuiltInSubgroupGtMask ? 1 : 0), end);
      }
      case spv::BuiltInSubgroupLeMask:
      case spv::BuiltInSubgroupLtMask: {
        const Id end = lane(kind == spv::BuiltInSubgroupLeMask ? 1 : 0);
        return lane_mask(code_.word(0), end);
      }
      default:
        return from_engine(kind);
    }
  }

  Id from_engine(spv::BuiltIn kind) {
    if (shape_.is_scheduled && (kind == spv::BuiltInGlobalSize || kind == spv::BuiltInGlobalInvocationId)) {
      return vector_of(3, [&](std::uint32_t axis) {
        const Id groups =
            of(kind == spv::BuiltInGlobalSize ? spv::BuiltInNumWorkgroups : spv::BuiltInWorkgroupId, axis);
        Id value = times(groups, of(spv::BuiltInWorkgroupSize, axis));
        if (kind == spv::BuiltInGlobalSize) return value;
        value = plus(value, of(spv::BuiltInLocalInvocationId, axis));
        return plus(value, of(spv::BuiltInGlobalOffset, axis));
      });
    }
    const Id value = load_built_in(code_, kind);
    if (code_.module.component_count(code_.type_of(value)) == 1) return code_.convert(value, code_.word_type);
    // The engines know only loads whose components are taken out at once.
    return vector_of(3, [&](std::uint32_t axis) { return component(value, axis); });
  }

  Builder& code_;
  GroupShape shape_;
  std::map<spv::BuiltIn, Id> values_;
};

}  // namespace

std::optional<spv::BuiltIn> built_in_of(const Instruction* variable) {
  const bool is_variable = variable != nullptr && variable->opcode == spv::OpVariable;
  const Words* decoration = is_variable ? variable->decoration(spv::DecorationBuiltIn) : nullptr;
  if (decoration == nullptr) return std::nullopt;
  return static_cast<spv::BuiltIn>(decoration->back() & spv::BuiltInMax);
}

Id load_built_in(Builder& code, spv::BuiltIn kind) { return code.load(built_in_variable(code.module, kind)); }

GroupPlace group_place(Builder& code) {
  const auto components = [&](spv::BuiltIn kind) {
    const Id vector = load_built_in(code, kind);
    std::array<Id, 3> words{};
    for (std::uint32_t axis = 0; axis < 3; ++axis)
      words[axis] = code.add(spv::OpCompositeExtract, code.word_type, {vector, axis});
    return words;
  };
  const std::array ids = components(spv::BuiltInWorkgroupId), counts = components(spv::BuiltInNumWorkgroups);
  GroupPlace place{ids[2], counts[2]};
  for (const std::size_t axis : {1, 0}) {
    place.number =
        code.compute(spv::OpIAdd, code.compute(spv::OpIMul, place.number, counts[axis]), ids[axis]);
    place.count = code.compute(spv::OpIMul, place.count, counts[axis]);
  }
  return place;
}

// Each variable becomes a private one, so that it does not matter how the code reads it.
void lower_item_ids(Module& module, Function& function, GroupShape shape) {
  std::map<Id, spv::BuiltIn> used;
  for_each_instruction(function, [&](const Instruction& instruction) {
    for_each_use(instruction, [&](Id id) {
      if (const auto kind = built_in_of(module.find_global(id))) used.emplace(id, *kind);
    });
  });
  if (used.empty()) return;
  Builder code(module, function);
  Replacements copies;
  std::unordered_set<Id> private_pointers;
  const auto make_copies = [&] {
    IdValues values(code, shape);
    for (const auto& [variable, kind] : used) {
      const Id type = module.pointee(module.global(variable).type);
      private_pointers.insert(copies[variable] = code.add_variable(type));
      code.store(copies[variable], code.convert(values(kind), type));
    }
  };
  code.rewrite(make_copies, [&](Instruction instruction) {
    bool is_from_copy = false;
    for_each_use(instruction, [&](Id& id) {
      id = replaced(copies, id);
      is_from_copy |= private_pointers.contains(id);
    });
    if (is_from_copy && module.is_pointer(instruction.type) &&
        module.storage(instruction.type) != spv::StorageClassGeneric) {
      instruction.type = module.pointer_type(spv::StorageClassFunction, module.pointee(instruction.type));
      private_pointers.insert(instruction.result);
    }
    code.keep(std::move(instruction));
  });
}

}  // namespace zemem::sim::ir
