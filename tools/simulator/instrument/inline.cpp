#include <algorithm>

#include "simulator/instrument/builder.hpp"
#include "simulator/instrument/flatten.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::size_t most_inlined_instructions = 400'000;
constexpr std::size_t deepest_call = 100;

// The lines of one copy of a function: its own, followed by those of the call.
class InlinedLines {
 public:
  explicit InlinedLines(Line call) : call_(std::move(call)) {}

  Line operator()(const Line& own) {
    if (!own || !call_) return own ? own : call_;
    if (const auto known = known_.find(own.get()); known != known_.end()) return known->second;
    SourceLine copy = *own;
    copy.caller = (*this)(own->caller);
    return known_[own.get()] = std::make_shared<SourceLine>(std::move(copy));
  }

 private:
  Line call_;
  std::unordered_map<const SourceLine*, Line> known_;
};

// SPIR-V gives each kernel a wrapper that only calls it.
bool is_wrapper(const Function* function) {
  return function->blocks.size() == 1 && function->blocks.front().body.size() == 2;
}

class Inliner {
 public:
  Inliner(Module& module, Function& kernel) : module_(module), kernel_(kernel), code_(module, kernel) {}

  void run() {
    // The first block is for the pointers that are computed from constants. It is written last.
    const Id first = module_.new_id(), second = module_.new_id();
    std::vector<Id> arguments(kernel_.parameters.size());
    std::ranges::transform(kernel_.parameters, arguments.begin(), &Instruction::result);
    code_.start_block(first);
    code_.add(spv::OpBranch, 0, {second});
    code_.start_block(second);
    expand(kernel_, arguments, nullptr);
    code_.add(spv::OpReturn, 0, {});
    code_.finish();
    std::vector<Instruction>& entry = kernel_.blocks.front().body;
    entry.insert(entry.end() - 1, constant_pointers_.begin(), constant_pointers_.end());
  }

 private:
  // A pointer into a module's variable may be a constant expression. As an instruction it is like any other.
  Id as_instruction(Id id, std::size_t depth = 0) {
    const Instruction* constant = module_.find_global(id);
    if (constant == nullptr || constant->opcode != spv::OpSpecConstantOp ||
        !module_.is_pointer(constant->type))
      return id;
    if (const auto known = shared_.find(id); known != shared_.end()) return known->second;
    if (depth == deepest_call) malformed("a constant is defined by itself");
    Instruction own{static_cast<spv::Op>((*constant)[0] & spv::OpCodeMask), constant->type, module_.new_id(),
                    Words(constant->operands.begin() + 1, constant->operands.end())};
    for_each_use(own, [&](Id& operand) { operand = as_instruction(operand, depth + 1); });
    return shared_[id] = constant_pointers_.emplace_back(std::move(own)).result;
  }

  // No two copies of a function run at the same time, so they share their variables.
  Id shared_variable(Instruction variable) {
    const auto [shared, is_new] = shared_.emplace(variable.result, module_.bound);
    if (!is_new) return shared->second;
    variable.result = module_.new_id();
    variable.operands = {spv::StorageClassFunction};
    return code_.keep(std::move(variable));
  }

  Id private_copy(const Instruction& parameter, Id argument) {
    const Id type = module_.pointee(parameter.type);
    Instruction variable{spv::OpVariable, module_.pointer_type(spv::StorageClassFunction, type),
                         parameter.result};
    if (const Words* alignment = parameter.decoration(spv::DecorationAlignment))
      variable.decorate(*alignment);
    const Id copy = shared_variable(std::move(variable));
    code_.add(spv::OpCopyMemorySized, 0, {copy, argument, code_.word(module_.layout(type).size)});
    return code_.convert(copy, parameter.type, spv::OpPtrCastToGeneric);
  }

  const Function* inlined_callee(const Instruction& call) {
    if (call.opcode != spv::OpFunctionCall) return nullptr;
    const Function& callee = module_.function(call[0]);
    const bool stays = callee.blocks.empty() || std::ranges::count(callers_, &callee) != 0 ||
                       callers_.size() == deepest_call || size_ > most_inlined_instructions;
    if (callee.parameters.size() + 1 != call.operands.size())
      malformed("a call has the wrong number of arguments");
    return stays ? nullptr : &callee;
  }

  Replacements new_ids(const Function& function, std::span<const Id> arguments) {
    const bool needs_copies = !std::ranges::all_of(callers_, is_wrapper);
    Replacements ids;
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const Instruction& parameter = function.parameters[index];
      const bool is_copied = needs_copies && parameter.has_attribute(spv::FunctionParameterAttributeByVal);
      ids[parameter.result] = is_copied ? private_copy(parameter, arguments[index]) : arguments[index];
    }
    for (const Block& block : function.blocks) {
      ids[block.label] = module_.new_id();
      for (const Instruction& in : block.body) {
        if (in.result != 0)
          ids[in.result] = in.opcode == spv::OpVariable ? shared_variable(in) : module_.new_id();
      }
    }
    return ids;
  }

  // Writes a copy of the function, and gives its result.
  Id expand(const Function& function, std::span<const Id> arguments, const Line& call) {
    const Replacements ids = new_ids(function, arguments);
    callers_.push_back(&function);
    InlinedLines lines(call);
    const bool is_straight =
        function.blocks.size() == 1 && function.blocks[0].body.back().opcode != spv::OpUnreachable;
    const Id end = module_.new_id();
    Words results;
    for (const Block& block : function.blocks) {
      if (&block != function.blocks.data()) code_.start_block(ids.at(block.label));
      for (Instruction in : block.body) {
        ++size_;
        for (std::size_t at = 0; at < in.operands.size(); ++at) {
          if (!is_id_operand(in, at)) continue;
          const auto own = ids.find(in[at]);
          in.operands[at] = own == ids.end() ? as_instruction(in[at]) : own->second;
          if (in.opcode == spv::OpPhi && at % 2 == 1) in.operands[at] = end_of(in[at]);
        }
        if (in.result != 0) in.result = ids.at(in.result);
        code_.line = in.line = lines(in.line);
        if (in.opcode == spv::OpReturn || in.opcode == spv::OpReturnValue) {
          if (in.opcode == spv::OpReturnValue) results.insert(results.end(), {in[0], code_.label()});
          if (!is_straight) code_.add(spv::OpBranch, 0, {end});
        } else {
          copy(std::move(in));
        }
      }
      code_.replace(end_of(ids.at(block.label)), code_.label());
    }
    callers_.pop_back();
    if (!is_straight) code_.start_block(end);
    if (results.size() > 2) return code_.add(spv::OpPhi, function.head.type, results);
    return results.empty() ? 0 : results[0];
  }

  // Once its calls are inlined, a block may end in a later one. Until that is known, phis name it by this id.
  Id end_of(Id label) {
    const auto [end, is_new] = block_ends_.emplace(label, module_.bound);
    return is_new ? module_.new_id() : end->second;
  }

  void copy(Instruction in) {
    if (in.opcode == spv::OpVariable) {
      if (in.operands.size() > 1) code_.store(in.result, in[1]);
    } else if (const Function* callee = inlined_callee(in)) {
      const Id value = expand(*callee, std::span(in.operands).subspan(1), in.line);
      // A function that never returns has no result, and the code that uses it cannot be reached.
      if (value != 0) code_.replace(in.result, value);
    } else {
      code_.keep(std::move(in));
    }
  }

  Module& module_;
  Function& kernel_;
  Builder code_;
  std::vector<const Function*> callers_;
  std::size_t size_ = 0;
  Replacements shared_;
  Replacements block_ends_;
  std::vector<Instruction> constant_pointers_;
};

}  // namespace

void inline_calls(Module& module, Function& kernel) { Inliner(module, kernel).run(); }

}  // namespace zemem::sim::ir
