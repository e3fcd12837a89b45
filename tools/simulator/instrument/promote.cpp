#include <algorithm>

#include "simulator/instrument/builder.hpp"
#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/flatten.hpp"

namespace zemem::sim::ir {
namespace {

class Promotion {
 public:
  Promotion(Module& module, Function& function) : module_(module), function_(function), flow_(function) {}

  void run() {
    find_variables();
    if (types_.empty()) return;
    for (std::size_t block = 0; block < flow_.size(); ++block) replace_accesses(block);
    // The values that a phi needs may take further phis.
    for (const auto& [load, place] : early_loads_) replacements_[load] = value_at_start(place);
    for (std::size_t index = 0; index < phis_.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
      const auto [variable, block] = phis_[index].first;
      for (const std::size_t from : flow_.predecessors[block]) {
        const auto last = last_values_.find({variable, from});
        const Id value = last != last_values_.end() ? last->second : value_at_start({variable, from});
        phis_[index].second.operands.insert(phis_[index].second.operands.end(),
                                            {value, function_.blocks[from].label});
      }
    }
    drop_needless_phis();
    for (auto& [place, phi] : phis_) {
      std::vector<Instruction>& body = function_.blocks[place.second].body;
      if (!replacements_.contains(phi.result)) body.insert(body.begin(), std::move(phi));
    }
    replace_uses(function_, replacements_);
  }

 private:
  using Place = std::pair<Id, std::size_t>;  // a variable and a block

  bool can_hold(Id variable, Id type) const {
    const Id own = types_.at(variable);
    return type == own || (module_.is_pointer(type) && module_.is_pointer(own) &&
                           module_.storage(type) == module_.storage(own));
  }

  bool is_plain_use(const Instruction& in, std::size_t operand, Id variable, const Definitions& definitions) {
    if (operand != 0) return false;
    if (in.opcode != spv::OpLoad && in.opcode != spv::OpStore) return variables_.contains(in.result);
    const std::size_t mask = in.opcode == spv::OpLoad ? 1 : 2;
    if (mask < in.operands.size() && (in[mask] & spv::MemoryAccessVolatileMask) != 0) return false;
    const Instruction* value = in.opcode == spv::OpLoad ? &in : definitions.find(in[1]);
    if (value != nullptr) value_types_[value->result] = value->type;
    return value != nullptr && can_hold(variable, value->type);
  }

  void find_variables() {
    for_each_instruction(function_, [&](const Instruction& in) {
      if (in.opcode == spv::OpVariable && in.operands.size() == 1) {
        const spv::Op kind = module_.global(module_.pointee(in.type)).opcode;
        if (kind != spv::OpTypePointer && (kind < spv::OpTypeBool || kind > spv::OpTypeVector)) return;
        variables_[in.result] = in.result;
        types_[in.result] = module_.pointee(in.type);
      }
      const bool is_cast = in.opcode == spv::OpPtrCastToGeneric || in.opcode == spv::OpBitcast;
      if (is_cast && variables_.contains(in[0]) && module_.is_pointer(in.type))
        variables_.emplace(in.result, Id{variables_.at(in[0])});
    });
    if (types_.empty()) return;
    const Definitions definitions(module_, function_);
    for_each_instruction(function_, [&](const Instruction& in) {
      for (std::size_t operand = 0; operand < in.operands.size(); ++operand) {
        const Id variable = is_id_operand(in, operand) ? promoted(in[operand]) : 0;
        if (variable != 0 && !is_plain_use(in, operand, variable, definitions)) types_.erase(variable);
      }
    });
  }

  // The variable that a pointer stands for, if it is being promoted.
  Id promoted(Id pointer) const {
    const auto found = variables_.find(pointer);
    return found != variables_.end() && types_.contains(found->second) ? found->second : 0;
  }

  void replace_accesses(std::size_t block) {
    std::vector<Instruction> body;
    const auto cast = [&](Id value, Id type, Id result) {
      return body.emplace_back(Instruction{spv::OpBitcast, type, result, {value}}).result;
    };
    for (Instruction& in : function_.blocks[block].body) {
      const Id variable = in.opcode == spv::OpLoad || in.opcode == spv::OpStore ? promoted(in[0]) : 0;
      if (variable == 0) {
        if (promoted(in.result) == 0) body.push_back(std::move(in));
        continue;
      }
      const Id type = types_.at(variable);
      if (in.opcode == spv::OpStore) {
        last_values_[{variable, block}] =
            value_types_.at(in[1]) == type ? in[1] : cast(in[1], type, module_.new_id());
        continue;
      }
      const Id value = in.type == type ? in.result : module_.new_id();
      if (value != in.result) cast(value, in.type, in.result);
      if (const auto last = last_values_.find({variable, block}); last != last_values_.end()) {
        replacements_[value] = last->second;
      } else {
        early_loads_.emplace_back(value, Place{variable, block});
      }
    }
    function_.blocks[block].body = std::move(body);
  }

  Id value_at_start(Place place) {
    auto& [variable, block] = place;
    while (flow_.predecessors[block].size() == 1) {
      block = flow_.predecessors[block].front();
      if (const auto last = last_values_.find(place); last != last_values_.end()) return last->second;
    }
    if (block == 0) return module_.zero(types_.at(variable));
    const auto [phi, is_new] = first_values_.emplace(place, module_.bound);
    if (is_new) phis_.emplace_back(place, Instruction{spv::OpPhi, types_.at(variable), module_.new_id()});
    return phi->second;
  }

  // A phi is needless if it only ever has one value besides its own.
  void drop_needless_phis() {
    for (bool has_dropped = true; has_dropped;) {
      has_dropped = false;
      for (auto entry = phis_.rbegin(); entry != phis_.rend(); ++entry) {
        const Instruction& phi = entry->second;
        if (replacements_.contains(phi.result)) continue;
        std::set<Id> values;
        for (std::size_t at = 0; at < phi.operands.size(); at += 2)
          values.insert(replaced(replacements_, phi[at]));
        values.erase(phi.result);
        if (values.size() != 1) continue;
        replacements_[phi.result] = *values.begin();
        has_dropped = true;
      }
    }
  }

  Module& module_;
  Function& function_;
  const ControlFlow flow_;
  std::unordered_map<Id, Id> variables_;    // for each variable and each cast of one
  std::unordered_map<Id, Id> types_;        // of the variables that are promoted
  std::unordered_map<Id, Id> value_types_;  // of what is stored in them
  std::map<Place, Id> first_values_, last_values_;
  std::vector<std::pair<Id, Place>> early_loads_;  // that come before any store in their block
  std::deque<std::pair<Place, Instruction>> phis_;
  Replacements replacements_;
};

}  // namespace

void promote_variables(Module& module, Function& function) {
  sort_blocks(module, function);
  Promotion(module, function).run();
}

}  // namespace zemem::sim::ir
