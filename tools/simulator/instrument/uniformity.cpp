#include "simulator/instrument/uniformity.hpp"

#include <algorithm>

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/pointers.hpp"

namespace zemem::sim::ir {
namespace {

// The time grows with the square of this.
constexpr std::size_t most_uniform_blocks = 2000;

// A value is divergent if it can differ between the work items of a group.
class Divergence {
 public:
  Divergence(const Module& module, const Function& kernel)
      : definitions_(module, kernel),
        kernel_(kernel),
        flow_(kernel),
        is_skippable_(flow_.size()),
        is_join_(flow_.size()),
        is_fork_(flow_.size()) {
    const PointerRoots roots(definitions_, kernel);
    for (const Instruction& parameter : kernel.parameters) {
      if (parameter.has_attribute(spv::FunctionParameterAttributeByVal) &&
          roots.may_be_written(parameter.result))
        divergent_.insert(parameter.result);
    }
    for (std::size_t known = SIZE_MAX; known != divergent_.size() + forks_;) {
      known = divergent_.size() + forks_;
      for (std::size_t block = 0; block < flow_.size(); ++block) visit(block);
    }
  }

  // Whether only some work items of a group may run it.
  bool is_skippable(std::size_t block) const { return is_skippable_[block]; }

 private:
  bool is_divergent(Id value) const {
    constexpr std::array of_whole_group{spv::BuiltInWorkgroupId,   spv::BuiltInWorkgroupSize,
                                        spv::BuiltInNumWorkgroups, spv::BuiltInGlobalSize,
                                        spv::BuiltInGlobalOffset,  spv::BuiltInEnqueuedWorkgroupSize};
    const auto built_in = built_in_of(definitions_.module.find_global(value));
    return built_in ? std::ranges::count(of_whole_group, *built_in) == 0 : divergent_.contains(value);
  }

  void visit(std::size_t block) {
    for (const Instruction& in : kernel_.blocks[block].body) {
      bool differs = in.opcode == spv::OpVariable || in.opcode == spv::OpFunctionCall ||
                     (in.opcode == spv::OpPhi && is_join_[block]);
      for (const MemoryAccess& access : accesses_of(definitions_, in))
        differs |= access.is_atomic || access.is_volatile;
      for_each_use(in, [&](Id id) { differs |= is_divergent(id); });
      if (in.result != 0 && (differs || is_skippable_[block])) divergent_.insert(in.result);
      const bool is_last = &in == &kernel_.blocks[block].body.back();
      if (is_last && differs && flow_.successors[block].size() > 1 && !is_fork_[block]) fork_at(block);
    }
  }

  // Follows all ways from a divergent branch, the earliest block first, until they have met again.
  void fork_at(std::size_t fork) {
    is_fork_[fork] = true;
    ++forks_;
    const std::size_t exit = flow_.size();
    std::set<std::size_t> ahead(flow_.successors[fork].begin(), flow_.successors[fork].end()), passed;
    while (ahead.size() > 1) {
      const std::size_t block = ahead.extract(ahead.begin()).value();
      passed.insert(block);
      is_skippable_[block] = true;
      if (kernel_.blocks[block].body.back().opcode == spv::OpReturn) ahead.insert(exit);
      for (const std::size_t next : flow_.successors[block]) {
        if (!passed.contains(next)) ahead.insert(next);
      }
    }
    if (!ahead.empty() && *ahead.begin() != exit) is_join_[*ahead.begin()] = true;
  }

  const Definitions definitions_;
  const Function& kernel_;
  const ControlFlow flow_;
  std::unordered_set<Id> divergent_;
  std::vector<bool> is_skippable_, is_join_, is_fork_;
  std::size_t forks_ = 0;
};

}  // namespace

bool has_uniform_barriers(const Module& module, const Function& kernel) {
  std::vector<std::size_t> with_barrier;
  for (std::size_t block = 0; block < kernel.blocks.size(); ++block) {
    if (std::ranges::count(kernel.blocks[block].body, spv::OpControlBarrier, &Instruction::opcode) != 0)
      with_barrier.push_back(block);
  }
  if (with_barrier.empty()) return true;
  if (kernel.blocks.size() > most_uniform_blocks) return false;
  const Divergence divergence(module, kernel);
  return std::ranges::none_of(with_barrier,
                              [&](std::size_t block) { return divergence.is_skippable(block); });
}

}  // namespace zemem::sim::ir
