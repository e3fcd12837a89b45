#include "simulator/instrument/bounds_proof.hpp"

#include <algorithm>

namespace zemem::sim {

BoundsProof::BoundsProof(ir::Module flattened)
    : module_(std::move(flattened)),
      kernel_(module_.function(module_.entry_points.at(0).function)),
      definitions_(module_, kernel_),
      branches_(definitions_, kernel_) {
  const ir::PointerRoots roots(definitions_, kernel_);
  is_possible_ = std::ranges::none_of(kernel_.parameters, [&](const ir::Instruction& parameter) {
    const bool is_by_value =
        module_.is_pointer(parameter.type) && module_.storage(parameter.type) == spv::StorageClassFunction;
    return is_by_value && roots.may_be_written(parameter.result);
  });
  ir::Builder unused(module_, kernel_);
  const ir::Provenance provenance(unused, kernel_, plan_);
  for (std::size_t block = 0; block < kernel_.blocks.size(); ++block) {
    for (const ir::Instruction& instruction : kernel_.blocks[block].body) {
      for (const ir::MemoryAccess& access : ir::accesses_of(definitions_, instruction)) {
        if (is_possible_ && provenance.needs_check(access))
          is_possible_ = add_goal(provenance, access, block);
      }
    }
  }
}

bool BoundsProof::add_goal(const ir::Provenance& provenance, ir::MemoryAccess access, std::size_t block) {
  constexpr int most_steps = 256;
  const std::optional<std::size_t> object = provenance.constant_object_of(access.pointer);
  if (!object || access.computed_size != 0) return false;
  access.alignment = provenance.alignment_to_check(access);
  ir::PointerStep whole{access.pointer};
  if (access.index != 0) whole.terms.push_back({access.index, access.stride});
  for (int count = 0; count < most_steps; ++count) {
    const std::optional<ir::PointerStep> step = ir::step_of(definitions_, definitions_[whole.base]);
    if (!step) break;
    whole.base = step->base;
    whole.constant += step->constant;
    whole.terms.insert(whole.terms.end(), step->terms.begin(), step->terms.end());
  }
  goals_.push_back({access, block, *object, static_cast<std::int64_t>(whole.constant), whole.terms});
  return provenance.is_object(whole.base) && std::ranges::all_of(whole.terms, [&](const auto& term) {
           return term.stride % access.alignment == 0;
         });
}

bool BoundsProof::holds(const Launch& launch, FunctionRef<ArgumentFacts(ArgumentPointer)> facts_of) const {
  ir::LaunchRanges ranges(definitions_, kernel_, branches_, launch);
  return is_possible_ && std::ranges::all_of(goals_, [&](const Goal& goal) {
           const KernelObject& object = plan_.objects[goal.object];
           // Only an argument's alignment is known here.
           const ArgumentFacts given = object.argument ? facts_of(plan_.arguments[*object.argument])
                                                       : ArgumentFacts{.bounds = {0, object.size}};
           if (goal.access.alignment > 1 &&
               (given.pointer == 0 || (given.pointer + goal.constant) % goal.access.alignment != 0))
             return false;
           const ir::Wide start = ir::Wide{static_cast<std::int64_t>(given.bounds.offset)} + goal.constant;
           ir::ValueRange offsets{start, start};
           for (const ir::PointerStep::Term& term : goal.terms) {
             const ir::ValueRange index = ranges.of(term.index, branches_.in(goal.block));
             offsets = {offsets.least + index.least * term.stride,
                        offsets.greatest + index.greatest * term.stride};
           }
           return offsets.least >= 0 && offsets.greatest + goal.access.size <= given.bounds.size;
         });
}

}  // namespace zemem::sim
