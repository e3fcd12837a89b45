#include "simulator/instrument/group_choice.hpp"

#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/memory_spaces.hpp"

namespace zemem::sim::ir {
namespace {

LocalObject describe_local(const Module& module, const Function& kernel, const Instruction& source) {
  LocalObject object{.name = source.annotations ? source.annotations->source_name : ""};
  if (source.opcode == spv::OpFunctionParameter) {
    object.parameter = &source - kernel.parameters.data();
  } else {
    object.size = module.layout(module.pointee(source.type)).size;
    object.is_initialised = source.operands.size() > 1 && module.global(source[1]).opcode != spv::OpUndef;
  }
  return object;
}

}  // namespace

Id add_local_watch(Module& module, Function& kernel, ShadowPlan& plan) {
  const std::vector<const Instruction*> objects = local_objects_of(module, kernel);
  for (const Instruction* object : objects) plan.locals.push_back(describe_local(module, kernel, *object));
  Builder code(module, kernel, Builder::Adds::instrumentation);
  const Id launch = launch_data_of(kernel);
  Id is_watched = 0;
  code.rewrite(
      [&] {
        is_watched = code.is_not_zero(call_host(code, launch, offsetof(LaunchData, is_group_watched), {}));
        code.when(is_watched, [&] {
          for (std::size_t index = 0; index < objects.size(); ++index) {
            call_host(code, launch, offsetof(LaunchData, place_local),
                      {code.word(index), code.address_in(objects[index]->result)});
          }
        });
      },
      [&](const Instruction& in) { code.keep(in); });
  return is_watched;
}

void skip_other_groups(Module& module, Function& kernel) {
  Builder code(module, kernel, Builder::Adds::instrumentation);
  code.rewrite(
      [&] {
        const Id launch = launch_data_of(kernel), group = group_place(code).number;
        const Id first = word_at(code, launch, offsetof(LaunchData, running_groups.base));
        const Id count = word_at(code, launch, offsetof(LaunchData, running_groups.size));
        const Id runs = code.compare(spv::OpULessThan, code.compute(spv::OpISub, group, first), count);
        const Id start = module.new_id(), end = module.new_id();
        code.add(spv::OpBranchConditional, 0, {runs, start, end});
        code.start_block(end);
        code.add(spv::OpReturn, 0, {});
        code.start_block(start);
      },
      [&](const Instruction& in) { code.keep(in); });
}

}  // namespace zemem::sim::ir
