#include "simulator/instrument/unset_reads.hpp"

#include <algorithm>
#include <utility>

#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/taint_flow.hpp"

namespace zemem::sim::ir {
namespace {

bool has_line(const Instruction& in) { return in.line && in.line->number != 0; }

// An optimiser may copy a struct member by member, with the padding and the members that are not in use.
bool reads_whole_element(const Definitions& definitions, const MemoryAccess& access) {
  const PointerStep fixed = fixed_part_of(definitions, access.pointer);
  const std::optional<PointerStep> step = step_of(definitions, definitions[fixed.base]);
  if (access.index != 0) return true;
  return step && !step->terms.empty() ? step->terms.back().stride == access.size : fixed.constant == 0;
}

class UnsetReadChecks {
 public:
  UnsetReadChecks(Module& module, Function& kernel, const ArgumentObjects& objects, LocalWatch watch,
                  ShadowPlan& plan)
      : kernel_(kernel),
        plan_(plan),
        code_(module, kernel, Builder::Adds::instrumentation),
        shadow_(code_, kernel, objects, watch),
        flow_(code_.old, kernel, sources()),
        clean_(code_.word(0)) {}

  void run() {
    plan_.marks_writes = true;
    code_.rewrite(
        [&] {
          shadow_.start();
          first_taint_ = code_.add_variable(code_.word_type);
          code_.store(first_taint_, clean_);
        },
        [&](const Instruction& in) { visit(in); });
  }

 private:
  std::vector<MemoryAccess> programs_accesses(const Instruction& in) const {
    return in.is_instrumentation ? std::vector<MemoryAccess>() : accesses_of(code_.old, in);
  }

  std::unordered_set<Id> sources() const {
    std::unordered_set<Id> results;
    for_each_instruction(kernel_, [&](const Instruction& in) {
      for (const MemoryAccess& access : programs_accesses(in)) {
        if (in.result != 0 && access.kind == guards::Access::read && shadow_.can_read(access))
          results.insert(in.result);
      }
    });
    return results;
  }

  // A phi may need the taint of a value that comes later.
  Id taint_of(Id value) {
    if (!flow_.needs_taint(value)) return clean_;
    const auto [entry, is_new] = taints_.try_emplace(value);
    if (is_new) entry->second = code_.module.new_id();
    return entry->second;
  }

  void define(Id value, Id taint) {
    if (const Id early = std::exchange(taints_[value], taint)) code_.replace(early, taint);
  }

  Id either(Id one, Id other) {
    if (one == clean_ || one == other) return other;
    return other == clean_ ? one : code_.select(code_.is_not_zero(one), one, other);
  }

  void note(Id taint) {
    if (taint != clean_) code_.store(first_taint_, either(code_.load(first_taint_), taint));
  }

  void visit(const Instruction& in) {
    for (const Id operand : deciding_operands_of(code_.old, in)) note(taint_of(operand));
    if (in.opcode == spv::OpReturn) {
      const Id taint = code_.load(first_taint_);
      code_.when(code_.is_not_zero(taint), [&] {
        call_host(code_, launch_data_of(kernel_), offsetof(LaunchData, report_unset), {taint});
      });
    }
    // A work item that sees another's write must also see its mark. So the mark comes before the write, and
    // the look at the shadow after the read.
    const std::vector<MemoryAccess> accesses = programs_accesses(in);
    if (!accesses.empty() && accesses.back().kind == guards::Access::write) before_write(in, accesses);
    code_.keep(in);
    if (flow_.needs_taint(in.result))
      define(in.result, accesses.empty() ? propagated(in) : taint_of_read(in, accesses.front()));
  }

  Id taint_of_read(const Instruction& in, const MemoryAccess& access) {
    if (plan_.unset_sites.size() == most_sites || !shadow_.can_read(access)) return clean_;
    plan_.unset_sites.push_back({guards::Access::read, access.size, access.is_atomic, in.line});
    // Without lines it is most likely a library's kernel, whose job may be to copy whatever it is given.
    const bool must_not_copy = has_line(in) && reads_whole_element(code_.old, access);
    return shadow_.read(
        access, plan_.unset_sites.size() << taint::site_shift | (must_not_copy ? taint::must_not_copy : 0));
  }

  void before_write(const Instruction& in, std::span<const MemoryAccess> accesses) {
    const MemoryAccess& write = accesses.back();
    const bool updates = (in.opcode >= spv::OpAtomicIIncrement && in.opcode <= spv::OpAtomicUMax) ||
                         in.opcode == spv::OpAtomicFAddEXT || in.opcode == spv::OpAtomicFMinEXT ||
                         in.opcode == spv::OpAtomicFMaxEXT;
    if (updates) note(taint_of_read(in, write));
    const Id value = stored_value_of(code_.old, in);
    Id taint = accesses.size() == 2 ? taint_of_read(in, accesses.front()) : taint_of(value);
    if (taint == clean_) return shadow_.write(write, 0);

    const bool is_computed = flow_.is_computed(value);
    if (is_computed) {
      const Id stricter = code_.compute(spv::OpBitwiseOr, taint, code_.word(taint::must_not_copy));
      taint = code_.select(code_.is_not_zero(taint), stricter, clean_);
    }
    const bool is_fresh_result =
        is_computed && taint_rule_of(code_.old, code_.old[value]).kind > TaintRule::Kind::shuffles;
    // Local memory keeps the taint. Private memory does not, so that is the last chance for a finding.
    if (shadow_.is_in_block(write) || (is_fresh_result && !shadow_.is_local(write) && has_line(in))) {
      const Id is_mistake = code_.compare(spv::OpUGreaterThanEqual, taint, code_.word(taint::must_not_copy));
      note(code_.select(is_mistake, taint, clean_));
      // The bytes then count as set, so that one mistake gets one finding.
      if (!shadow_.is_local(write)) taint = is_computed ? 0 : code_.select(is_mistake, clean_, taint);
    }
    shadow_.write(write, taint);
  }

  Id propagated(const Instruction& in) {
    using enum TaintRule::Kind;
    const TaintRule rule = taint_rule_of(code_.old, in);
    if (in.opcode == spv::OpPhi || rule.kind == shuffles) {
      Words operands = in.operands;
      const std::size_t first = in.opcode == spv::OpPhi || rule.inputs[0] == in[0] ? 0 : 1;
      for (std::size_t index = 0; index < rule.inputs.size(); ++index)
        operands[in.opcode == spv::OpPhi ? 2 * index : first + index] = taint_of(rule.inputs[index]);
      return code_.add(in.opcode, code_.word_type, operands);
    }
    if (in.opcode == spv::OpSelect) {
      const Id if_true = taint_of(in[1]), if_false = taint_of(in[2]);
      const Id chosen = if_true == if_false ? if_true : code_.select(in[0], if_true, if_false);
      return either(taint_of(in[0]), chosen);
    }
    if (rule.kind == merges) {
      const Id is_left_tainted = code_.is_not_zero(taint_of(in[0]));
      return code_.select(is_left_tainted, taint_of(in[1]), clean_);
    }
    Id taint = clean_;
    for (const Id input : rule.inputs) taint = either(taint, taint_of(input));
    if (rule.kind != masks && rule.kind != saturates) return taint;
    for (const Id input : rule.inputs) {
      const bool is_truth_value = code_.module.global(in.type).opcode == spv::OpTypeBool;
      const Id is_true = is_truth_value ? input : code_.is_not_zero(input);
      // A clean input may decide the result alone.
      const Id if_deciding = code_.select(code_.is_not_zero(taint_of(input)), taint, clean_);
      taint = rule.kind == masks ? code_.select(is_true, taint, if_deciding)
                                 : code_.select(is_true, if_deciding, taint);
    }
    return taint;
  }

  const Function& kernel_;
  ShadowPlan& plan_;
  Builder code_;
  ShadowAccess shadow_;
  const TaintFlow flow_;
  const Id clean_;
  std::unordered_map<Id, Id> taints_;
  Id first_taint_ = 0;  // a variable
};

}  // namespace

void check_unset_reads(Module& module, Function& kernel, const ArgumentObjects& objects, LocalWatch watch,
                       ShadowPlan& plan) {
  UnsetReadChecks(module, kernel, objects, watch, plan).run();
}

}  // namespace zemem::sim::ir
