#include "simulator/instrument/schedule.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/pointers.hpp"

namespace zemem::sim::ir {
namespace {

constexpr Bytes largest_frame = 16 * MiB;
constexpr Bytes largest_group_value = 16 * sizeof(double);

bool has_group_step(const Block& block) {
  return std::ranges::any_of(block.body, is_group_step, &Instruction::opcode);
}

// For the first block of each loop that pauses, the loop's last block.
std::map<std::size_t, std::size_t> loops_with_pauses(const Function& kernel) {
  const ControlFlow flow(kernel);
  const auto loops = flow.loops();
  std::vector<std::size_t> last(flow.size());
  for (std::size_t block = 0; block < flow.size(); ++block) {
    for (const std::size_t header : loops[block]) last[header] = block;
    for (const std::size_t target : flow.successors[block]) {
      if (target <= block) last[target] = block;
    }
  }
  std::map<std::size_t, std::size_t> found;
  std::size_t next_pause = flow.size();
  for (std::size_t block = flow.size() - 1; block > 0; --block) {
    if (has_group_step(kernel.blocks[block])) next_pause = block;
    if (next_pause <= last[block]) found[next_pause = block] = last[block];
  }
  return found;
}

class Scheduling {
 public:
  Scheduling(Module& module, Function& kernel, std::uint32_t sub_group_size)
      : module_(module), kernel_(kernel), code_(module, kernel), loops_(loops_with_pauses(kernel)) {
    plan_.sub_group_size = sub_group_size;
  }

  GroupPlan run() {
    number_segments();
    plan_.frame_size = plan_.offset_of(MailboxSlot::count);
    lay_out_frame();
    code_.rewrite([&] { write_dispatcher(); }, [&](const Instruction& in) { write(in); });
    plan_.frame_size = round_up(plan_.frame_size, frame_alignment_);
    return std::move(plan_);
  }

 private:
  // A segment is the code between two pauses, in the order of the blocks. A value must go through the frame
  // only if it is used in another segment than its own.
  void number_segments() {
    plan_.steps.emplace_back();
    plan_.value_size = 4 * sizeof(std::uint32_t);        // a ballot
    std::multimap<std::size_t, std::size_t> loop_steps;  // by their last block
    std::size_t rank = 0;
    for (std::size_t block = 0; block < kernel_.blocks.size(); ++block) {
      const std::vector<Instruction>& body = kernel_.blocks[block].body;
      const auto after_phis =
          std::ranges::find_if(body, [](const auto& in) { return in.opcode != spv::OpPhi; });
      for (const Instruction& in : body) {
        if (&in == &*after_phis && loops_.contains(block)) {
          loop_steps.emplace(loops_.at(block), plan_.steps.size());
          plan_.steps.emplace_back();
          starts_round_.insert(&in);
        }
        if (is_group_step(in.opcode)) plan_.steps.push_back({.rank = ++rank});
        if (is_group_step(in.opcode) && in.type != 0)
          plan_.value_size = std::max(plan_.value_size, mailbox_room(in));
        if (in.result != 0) segments_[in.result] = plan_.steps.size();
      }
      segments_[kernel_.blocks[block].label] = plan_.steps.size();
      // A work item that is about to start another round waits for those that are still in this one.
      const auto [first, end] = loop_steps.equal_range(block);
      for (auto loop = end; loop != first;) plan_.steps[(--loop)->second].rank = ++rank;
    }
  }

  Bytes mailbox_room(const Instruction& in) {
    Bytes room = module_.layout(in.type).size;
    for_each_use(in, [&](Id id) { room = std::max(room, module_.layout(code_.old[id].type).size); });
    if (room > largest_group_value) throw Unsupported("it passes too large a value between work items");
    return std::bit_ceil(room * 2);  // as halves become floats
  }

  Bytes reserve(Id type, Bytes least_alignment = 1) {
    const TypeLayout& layout = module_.layout(type);
    const Bytes alignment =
        std::bit_ceil(std::min<Bytes>(std::max(layout.alignment, least_alignment), 4 * KiB));
    frame_alignment_ = std::max(frame_alignment_, alignment);
    const Bytes offset = round_up(plan_.frame_size, alignment);
    plan_.frame_size = offset + (layout.size != 0 ? layout.size : sizeof(Address));
    if (plan_.frame_size > largest_frame) throw Unsupported("it needs more than 16 MiB of private memory");
    return offset;
  }

  void lay_out_frame() {
    const PointerRoots roots(code_.old, kernel_);
    for_each_instruction(std::as_const(kernel_), [&](const Instruction& in) {
      const bool is_own_copy =
          in.has_attribute(spv::FunctionParameterAttributeByVal) && roots.may_be_written(in.result);
      if (in.opcode != spv::OpVariable && !is_own_copy) return;
      const Words* alignment = in.decoration(spv::DecorationAlignment);
      variables_[in.result] = reserve(module_.pointee(in.type), alignment != nullptr ? alignment->back() : 1);
    });
    std::size_t segment = 1;
    const auto note_use = [&](Id value, std::size_t where) {
      const auto own = segments_.find(value);
      const Instruction* definition = code_.old.find(value);
      if (own == segments_.end() || definition == nullptr || own->second == where)
        return variables_.contains(value);
      if (!variables_.contains(value) && !saved_.contains(value)) saved_[value] = reserve(definition->type);
      return true;
    };
    for (Block& block : kernel_.blocks) {
      for (Instruction& in : block.body) {
        segment += starts_round_.count(&in);
        if (in.opcode != spv::OpPhi) for_each_use(in, [&](Id id) { note_use(id, segment); });
        // A phi's value is fetched at the end of the block that it comes from.
        for (std::size_t at = 0; in.opcode == spv::OpPhi && at < in.operands.size(); at += 2) {
          if (!note_use(in[at], segments_.at(in[at + 1]))) continue;
          const Id stand_in = module_.new_id();
          phi_values_.emplace(in[at + 1], std::pair(stand_in, std::exchange(in.operands[at], stand_in)));
        }
        segment += is_group_step(in.opcode) ? 1 : 0;
      }
    }
  }

  Id in_frame(Bytes offset, Id type) { return code_.at(item_, offset, type); }
  Id step_field() { return in_frame(offsetof(WorkItem, step), module_.int_type(32)); }

  void write_dispatcher() {
    const Id launch = launch_data_of(kernel_);
    const Id current = code_.add_variable(code_.word_type);
    const Id dispatch = module_.new_id(), end = module_.new_id();
    advance_ = module_.new_id();
    for (std::size_t step = 0; step < plan_.steps.size(); ++step) resume_labels_.push_back(module_.new_id());
    const Id first = call_host(code_, launch, offsetof(LaunchData, start_group), {group_place(code_).number});
    code_.store(current, first);
    code_.add(spv::OpBranchConditional, 0, {code_.is_not_zero(first), dispatch, end});

    code_.start_block(dispatch);
    item_ = as_pointer(code_, code_.load(current), spv::StorageClassFunction);
    Words cases{code_.load(step_field()), resume_labels_[0]};
    for (std::uint32_t step = 1; step < resume_labels_.size(); ++step)
      cases.insert(cases.end(), {step, resume_labels_[step]});
    code_.add(spv::OpSwitch, 0, cases);

    code_.start_block(advance_);
    const Id listed = word_at(code_, item_, offsetof(WorkItem, next));
    const Id next = code_.branch(
        code_.compare(spv::OpINotEqual, listed, code_.word(0)), [&] { return listed; },
        [&] { return call_host(code_, launch, offsetof(LaunchData, next_items), {}); });
    code_.store(current, next);
    code_.add(spv::OpBranchConditional, 0,
              {code_.compare(spv::OpINotEqual, next, code_.word(0)), dispatch, end});
    code_.start_block(end);
    code_.add(spv::OpReturn, 0, {});

    code_.start_block(resume_labels_[0]);
    for (const Instruction& parameter : kernel_.parameters) {
      if (!variables_.contains(parameter.result)) continue;
      const Id size = code_.word(module_.layout(module_.pointee(parameter.type)).size);
      code_.add(spv::OpCopyMemorySized, 0, {fetched(parameter.result), parameter.result, size});
    }
  }

  // The value as the current segment can use it.
  Id fetched(Id value) {
    if (const auto variable = variables_.find(value); variable != variables_.end())
      return in_frame(variable->second, module_.pointee(code_.type_of(value)));
    const auto slot = saved_.find(value);
    if (slot == saved_.end() || segments_.at(value) == segment_) return value;
    return code_.load(in_frame(slot->second, code_.type_of(value)));
  }

  void save(Id value) {
    if (const auto slot = saved_.find(value); slot != saved_.end())
      code_.store(in_frame(slot->second, code_.type_of(value)), value);
  }

  void leave(std::uint32_t step) {
    code_.store(step_field(), module_.constant(module_.int_type(32), step));
    code_.add(spv::OpBranch, 0, {advance_});
  }

  void pause() {
    leave(static_cast<std::uint32_t>(segment_));
    code_.start_block(resume_labels_.at(segment_++));
  }

  void write(const Instruction& old) {
    if (old.opcode == spv::OpVariable) return;
    if (old.opcode == spv::OpVariableLengthArrayINTEL)
      throw Unsupported("it has both a private array of variable length and work items that work together");
    if (old.opcode == spv::OpPhi) return unsaved_phis_.push_back(code_.keep(old));
    for (const Id phi : std::exchange(unsaved_phis_, {})) save(phi);
    if (starts_round_.contains(&old)) pause();
    Instruction in = old;
    for_each_use(in, [&](Id& id) { id = fetched(id); });
    if (&old == &kernel_.blocks[block_].body.back()) {
      const auto [first, end] = phi_values_.equal_range(kernel_.blocks[block_++].label);
      for (auto value = first; value != end; ++value)
        code_.replace(value->second.first, fetched(value->second.second));
    }
    const auto built_in = in.opcode == spv::OpLoad ? built_in_of(module_.find_global(in[0])) : std::nullopt;
    if (in.opcode == spv::OpReturn || in.opcode == spv::OpUnreachable) {
      leave(WorkItem::has_ended);
    } else if (const bool is_id = built_in == spv::BuiltInLocalInvocationId;
               is_id || built_in == spv::BuiltInWorkgroupSize) {
      code_.replace(in.result, own_vector(in.type, is_id));
    } else if (is_group_step(in.opcode)) {
      write_step(in);
    } else {
      code_.keep(in);
    }
    save(old.result);
  }

  Id own_vector(Id type, bool is_local_id) {
    Id vector = module_.zero(type);
    for (std::uint32_t axis = 0; axis < 3; ++axis) {
      const Id value = is_local_id
                           ? code_.load(in_frame(offsetof(WorkItem, local_id) + axis * sizeof(std::uint32_t),
                                                 module_.int_type(32)))
                           : word_at(code_, launch_data_of(kernel_),
                                     offsetof(LaunchData, group_size) + axis * sizeof(std::uint64_t));
      vector = code_.add(spv::OpCompositeInsert, type, {code_.convert(value, code_.word_type), vector, axis});
    }
    return vector;
  }

  // The type in which the simulator gets a value of this type.
  Id mailbox_type(Id type, spv::Op opcode) {
    const Instruction& scalar = module_.global(module_.component_type(type));
    if (scalar.opcode == spv::OpTypeBool) return module_.shaped_like(type, module_.int_type(8));
    const bool is_computed = has_group_operation(opcode) || opcode == spv::OpGroupNonUniformAllEqual;
    if (!is_computed || scalar.opcode != spv::OpTypeFloat || scalar[0] != 16) return type;
    return module_.shaped_like(type, module_.declare(spv::OpTypeFloat, 0, {32}));
  }

  bool is_truth_value(Id type) const {
    return module_.global(module_.component_type(type)).opcode == spv::OpTypeBool;
  }

  void post(MailboxSlot slot, Id value, GroupStep& step) {
    const Id type = mailbox_type(code_.type_of(value), step.opcode);
    if (is_truth_value(code_.type_of(value))) {
      const Id one = module_.constant(type, 1);
      value = code_.select(value, one, module_.constant(type, 0));
    }
    value = code_.convert(value, type, spv::OpFConvert);
    code_.store(in_frame(plan_.offset_of(slot), type), value);
    step.is_float = module_.global(module_.component_type(type)).opcode == spv::OpTypeFloat;
    step.component_size = static_cast<std::uint32_t>(module_.layout(module_.component_type(type)).size);
    step.components = module_.component_count(type);
  }

  void post_selectors(std::span<const Id> operands) {
    const Id word = module_.int_type(32);
    Words selectors;
    for (const Id operand : operands) {
      const Id type = code_.type_of(operand), scalar = module_.component_type(type);
      for (std::uint32_t index = 0; index < module_.component_count(type); ++index) {
        const Id value =
            type == scalar ? operand : code_.add(spv::OpCompositeExtract, scalar, {operand, index});
        selectors.push_back(code_.convert(value, word));
      }
    }
    selectors.resize(3, module_.constant(word, 0));
    for (std::size_t index = 0; index < selectors.size(); ++index)
      code_.store(in_frame(offsetof(WorkItem, selectors) + index * sizeof(std::uint32_t), word),
                  selectors[index]);
  }

  void write_step(const Instruction& in) {
    GroupStep& step = plan_.steps.at(segment_);
    step.opcode = in.opcode;
    step.line = in.line;
    step.is_for_whole_group = is_for_whole_group(module_, in);
    std::size_t next = is_intel_shuffle(in.opcode) ? 0 : 1;
    if (has_group_operation(in.opcode))
      step.operation = static_cast<spv::GroupOperation>(in[next++] & spv::GroupOperationMax);
    if (in.opcode == spv::OpControlBarrier) return pause();
    if (in.opcode != spv::OpGroupNonUniformElect) post(MailboxSlot::value, in[next++], step);
    if (in.opcode == spv::OpSubgroupShuffleDownINTEL || in.opcode == spv::OpSubgroupShuffleUpINTEL)
      post(MailboxSlot::second_value, in[next++], step);
    post_selectors(std::span(in.operands).subspan(next));
    pause();
    const Id type = mailbox_type(in.type, in.opcode);
    const Id result = code_.load(in_frame(plan_.offset_of(MailboxSlot::result), type));
    code_.replace(in.result, is_truth_value(in.type)
                                 ? code_.compare(spv::OpINotEqual, result, module_.zero(type))
                                 : code_.convert(result, in.type, spv::OpFConvert));
  }

  Module& module_;
  Function& kernel_;
  Builder code_;
  const std::map<std::size_t, std::size_t> loops_;
  GroupPlan plan_;
  Bytes frame_alignment_ = alignof(WorkItem);
  std::unordered_set<const Instruction*> starts_round_;
  std::unordered_map<Id, std::size_t> segments_;     // of each value, and of each block's end
  std::unordered_map<Id, Bytes> variables_, saved_;  // their places in the frame
  std::multimap<Id, std::pair<Id, Id>> phi_values_;  // by block: a stand-in, and the value

  Id item_ = 0, advance_ = 0;
  std::vector<Id> resume_labels_;
  std::vector<Id> unsaved_phis_;
  std::size_t block_ = 0, segment_ = 1;
};

}  // namespace

GroupPlan make_scheduled(Module& module, Function& kernel, std::uint32_t sub_group_size) {
  return Scheduling(module, kernel, sub_group_size).run();
}

}  // namespace zemem::sim::ir
