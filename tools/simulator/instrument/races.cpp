#include "simulator/instrument/races.hpp"

#include "simulator/instrument/group_steps.hpp"
#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/memory_spaces.hpp"
#include "simulator/instrument/taint_flow.hpp"

namespace zemem::sim::ir {
namespace {

class RaceChecks {
 public:
  RaceChecks(Module& module, Function& kernel, LocalWatch watch, ShadowPlan& plan)
      : code_(module, kernel, Builder::Adds::instrumentation),
        spaces_(code_.old, kernel, watch.pointers_escape),
        launch_(launch_data_of(kernel)),
        watch_(watch),
        plan_(plan) {
    // An optimiser knows that a variable can always be read, and so may move a load out of its condition.
    Words loads;
    for_each_instruction(kernel, [&](const Instruction& in) {
      for (const MemoryAccess& access : accesses_of(code_.old, in)) {
        has_flags_ |= access.is_atomic || access.is_volatile;
        if (in.opcode == spv::OpLoad && spaces_.may_be_local_variable(access.pointer))
          loads.push_back(in.result);
      }
    });
    speculative_loads_ = loads_that_may_be_dropped(code_.old, kernel, loads);
  }

  void run() {
    code_.rewrite(
        [&] {
          position_ = code_.add_variable(code_.word_type);
          code_.store(position_,
                      code_.convert(load_built_in(code_, spv::BuiltInLocalInvocationIndex), code_.word_type));
        },
        [&](const Instruction& in) {
          code_.keep(in);
          if (!in.is_instrumentation && !speculative_loads_.contains(in.result)) follow(in);
        });
  }

 private:
  void follow(const Instruction& in) {
    if (is_group_step(in.opcode)) count_step(is_for_whole_group(code_.module, in));
    // A fence orders nothing by itself, but with a flag it can.
    if (in.opcode == spv::OpMemoryBarrier && has_flags_) note_ordering(in[1]);
    for (const MemoryAccess& access : accesses_of(code_.old, in)) {
      if (access.is_atomic) note_ordering(in[2]);
      if (spaces_.may_be_local(access.pointer)) note_access(access);
    }
  }

  // Each instruction that work items run together counts as a barrier among them.
  void count_step(bool is_of_group) {
    const Id step = code_.word(is_of_group ? position::group_step : position::sub_group_step);
    Id next = code_.compute(spv::OpIAdd, code_.load(position_), step);
    if (is_of_group)
      next = code_.compute(spv::OpBitwiseAnd, next,
                           code_.word(~(position::group_step - position::sub_group_step)));
    code_.store(position_, next);
  }

  // Code that was not optimised computes the memory order as it runs.
  void note_ordering(Id semantics) {
    const std::uint32_t acquires = spv::MemorySemanticsAcquireMask | spv::MemorySemanticsAcquireReleaseMask |
                                   spv::MemorySemanticsSequentiallyConsistentMask;
    if ((code_.module.number(semantics).value_or(acquires) & acquires) == 0) return;
    const Id bits =
        code_.compute(spv::OpBitwiseAnd, code_.convert(semantics, code_.word_type), code_.word(acquires));
    code_.when(code_.compute(spv::OpLogicalAnd, code_.is_not_zero(bits), watch_.is_watched),
               [&] { call_host(code_, launch_, offsetof(LaunchData, note_acquire), {}); });
  }

  // It follows the access, so that the simulator sees what was written.
  void note_access(const MemoryAccess& access) {
    if (plan_.race_sites.size() == most_sites) return;
    plan_.race_sites.push_back({access.kind, access.size, access.is_atomic, code_.line});
    code_.when(watch_.is_watched, [&] {
      call_host(code_, launch_, offsetof(LaunchData, note_local_access),
                {code_.word(plan_.race_sites.size()), code_.address_in(first_byte_of(code_, access)),
                 size_of(code_, access), code_.load(position_)});
    });
  }

  Builder code_;
  const MemorySpaces spaces_;
  const Id launch_;
  const LocalWatch watch_;
  ShadowPlan& plan_;
  std::unordered_set<Id> speculative_loads_;
  bool has_flags_ = false;
  Id position_ = 0;
};

}  // namespace

void check_races(Module& module, Function& kernel, LocalWatch watch, ShadowPlan& plan) {
  RaceChecks(module, kernel, watch, plan).run();
}

}  // namespace zemem::sim::ir
