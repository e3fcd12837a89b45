#include "simulator/instrument/link.hpp"

#include <algorithm>

#include "simulator/instrument/operands.hpp"

#include "simulator/instrument/builder.hpp"

namespace zemem::sim::ir {
namespace {

Module without_definitions(const Module& module) {
  Module empty;
  empty.version = module.version;
  empty.generator = module.generator;
  empty.source_language = module.source_language;
  empty.bound = module.bound;
  empty.capabilities = module.capabilities;
  empty.extensions = module.extensions;
  empty.instruction_sets = module.instruction_sets;
  return empty;
}

class Linker {
 public:
  void add(Module input) {
    whole_.version = std::max(whole_.version, input.version);
    whole_.generator = input.generator;
    if (whole_.source_language.empty()) whole_.source_language = input.source_language;
    whole_.capabilities.merge(input.capabilities);
    whole_.extensions.merge(input.extensions);
    ids_.clear();
    for (const auto& [id, name] : input.instruction_sets) {
      ids_[id] = sets_.try_emplace(name, renamed(id)).first->second;
      whole_.instruction_sets[ids_[id]] = name;
    }
    for (const Instruction& global : input.globals()) add_global(global);
    for (auto& [id, function] : input.functions) {
      for_each_instruction(function, [&](Instruction& instruction) { rename(instruction); });
      for (Block& block : function.blocks) block.label = renamed(block.label);
      note_symbol(function.head);
      whole_.functions[renamed(id)] = std::move(function);
    }
    for (EntryPoint& entry : input.entry_points) {
      entry.function = renamed(entry.function);
      whole_.entry_points.push_back(std::move(entry));
    }
  }

  Module finish() {
    Replacements chosen;
    for (auto& [name, symbols] : symbols_) {
      const Id first = std::ranges::min(symbols, {}, &Linked::is_imported).id;
      for (const Linked& symbol : symbols) {
        if (symbol.id != first) chosen[symbol.id] = first;
      }
    }
    Module linked = without_definitions(whole_);
    for (Instruction global : whole_.globals()) {
      for_each_use(global, [&](Id& id) { id = replaced(chosen, id); });
      if (!chosen.contains(global.result)) linked.add_global(std::move(global));
    }
    linked.functions = std::move(whole_.functions);
    for (auto& [id, function] : linked.functions) replace_uses(function, chosen);
    linked.entry_points = std::move(whole_.entry_points);
    return linked;
  }

 private:
  struct Linked {
    Id id;
    bool is_imported;
  };

  Id renamed(Id id) {
    Id& own = ids_[id];
    if (own == 0) own = whole_.new_id();
    return own;
  }

  void rename(Instruction& instruction) {
    for_each_use(instruction, [&](Id& id) { id = renamed(id); });
    if (instruction.result != 0) instruction.result = renamed(instruction.result);
  }

  void note_symbol(const Instruction& definition) {
    const std::string name = definition.linkage_name();
    if (!name.empty()) symbols_[name].push_back({definition.result, definition.is_imported()});
  }

  // Equal types become one, so that a call fits the function of another input.
  void add_global(Instruction global) {
    const Id old_id = global.result;
    const bool was_used_before = ids_.contains(old_id);
    rename(global);
    if (global.type == 0 && old_id != 0 && !was_used_before) {
      Words key = global.operands;
      key.insert(key.end(), {global.opcode, global.decoration(spv::DecorationCPacked) != nullptr ? 1U : 0U});
      const auto [type, is_new] = types_.emplace(std::move(key), global.result);
      ids_[old_id] = type->second;
      if (!is_new) return;
    }
    note_symbol(global);
    whole_.add_global(std::move(global));
  }

  Module whole_;
  Replacements ids_;  // of the input that is being added
  std::map<std::string, Id> sets_;
  std::map<Words, Id> types_;
  std::map<std::string, std::vector<Linked>> symbols_;
};

// LLVM's pointers have no pointee, so SPIR-V's translator guesses one from their uses. Its guess for an
// import can differ from that for the definition, whose address arithmetic depends on its own.
void cast_pointers_at_calls(Module& module, Function& function) {
  bool has_call = false;
  for_each_instruction(function,
                       [&](const Instruction& in) { has_call |= in.opcode == spv::OpFunctionCall; });
  if (!has_call) return;
  Builder code(module, function);
  const auto needs_cast = [&](Id from, Id to) {
    return from != to && module.is_pointer(from) && module.is_pointer(to);
  };
  code.rewrite([] {},
               [&](const Instruction& in) {
                 if (in.opcode != spv::OpFunctionCall) return static_cast<void>(code.keep(in));
                 const Function& callee = module.function(in[0]);
                 if (callee.parameters.size() + 1 != in.operands.size())
                   malformed("a call has the wrong number of arguments");
                 Instruction call = in;
                 for (std::size_t index = 0; index < callee.parameters.size(); ++index) {
                   Id& argument = call.operands[index + 1];
                   const Id type = callee.parameters[index].type;
                   const Instruction* definition = code.old.find(argument);
                   if (definition != nullptr && needs_cast(definition->type, type))
                     argument = code.add(spv::OpBitcast, type, {argument});
                 }
                 if (!needs_cast(callee.head.type, in.type))
                   return static_cast<void>(code.keep(std::move(call)));
                 code.replace(in.result,
                              code.add(spv::OpBitcast, in.type,
                                       {code.add(spv::OpFunctionCall, callee.head.type, call.operands)}));
               });
}

}  // namespace

Module link(std::vector<Module> inputs) {
  if (inputs.size() == 1) return std::move(inputs.front());
  Linker linker;
  for (Module& input : inputs) linker.add(std::move(input));
  Module linked = linker.finish();
  for (auto& [id, function] : linked.functions) cast_pointers_at_calls(linked, function);
  return linked;
}

std::unordered_set<Id> reachable_from(const Module& module, std::vector<Id> roots) {
  std::unordered_set<Id> reached(roots.begin(), roots.end());
  const auto visit = [&](const Instruction& instruction) {
    for_each_use(instruction, [&](Id id) {
      const bool is_outside_functions = module.find_global(id) != nullptr || module.functions.contains(id);
      if (is_outside_functions && reached.insert(id).second) roots.push_back(id);
    });
  };
  while (!roots.empty()) {
    const Id id = roots.back();
    roots.pop_back();
    if (const Instruction* global = module.find_global(id)) {
      visit(*global);
    } else {
      for_each_instruction(module.function(id), visit);
    }
  }
  return reached;
}

Module prune(const Module& module, std::vector<EntryPoint> entry_points, std::vector<Id> roots) {
  std::ranges::transform(entry_points, std::back_inserter(roots), &EntryPoint::function);
  const std::unordered_set<Id> needed = reachable_from(module, std::move(roots));
  Module pruned = without_definitions(module);
  pruned.entry_points = std::move(entry_points);
  for (const Instruction& global : module.globals()) {
    if (needed.contains(global.opcode == spv::OpTypeForwardPointer ? global[0] : global.result))
      pruned.add_global(global);
  }
  for (const auto& [id, function] : module.functions) {
    if (needed.contains(id)) pruned.functions.emplace(id, function);
  }
  return pruned;
}

}  // namespace zemem::sim::ir
