#include "simulator/instrument/bounds.hpp"

#include <algorithm>

#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/footprints.hpp"
#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/provenance.hpp"

namespace zemem::sim::ir {
namespace {

// A skipped access can keep a work item in a loop for ever, so it tells the simulator after this many rounds.
constexpr std::uint32_t rounds_between_reports = 1U << 16;

class BoundsChecks {
 public:
  BoundsChecks(Module& module, Function& kernel, guards::KernelChecks checks)
      : checks_(checks),
        module_(module),
        kernel_(kernel),
        code_(module, kernel, Builder::Adds::instrumentation),
        provenance_(code_, kernel, plan_) {}

  BoundsPlan run() {
    const ControlFlow flow(kernel_);
    bool follows_check = false;
    // Only a loop with a check in it or before it can run away.
    std::unordered_set<const Instruction*> ends_round;
    for (std::size_t block = 0; block < flow.size(); ++block) {
      for (const Instruction& in : kernel_.blocks[block].body) follows_check |= !checked_accesses(in).empty();
      if (checks_.bounds && follows_check &&
          std::ranges::any_of(flow.successors[block], [&](auto next) { return next <= block; }))
        ends_round.insert(&kernel_.blocks[block].body.back());
    }
    code_.rewrite([&] { start(); },
                  [&](const Instruction& in) {
                    if (ends_round.contains(&in)) count_round();
                    if (checks_.bounds && in.opcode == spv::OpReturn) report_notes();
                    keep_checked(in);
                    provenance_.follow(in);
                  });
    return std::move(plan_);
  }

 private:
  // The variables for one kind of failure.
  struct Note {
    Id site = 0, object = 0, offset = 0, size = 0;
  };
  enum class Failure : std::uint8_t { read, write, alignment };

  std::vector<MemoryAccess> checked_accesses(const Instruction& in) const {
    std::vector<MemoryAccess> accesses = accesses_of(code_.old, in);
    std::erase_if(accesses, [&](const MemoryAccess& access) { return !provenance_.needs_check(access); });
    for (MemoryAccess& access : accesses) access.alignment = provenance_.alignment_to_check(access);
    return accesses;
  }

  Id new_variable(Id type) {
    const Id variable = code_.add_variable(type);
    code_.store(variable, module_.constant(type, 0));
    return variable;
  }

  void start() {
    provenance_.start();
    if (checks_.order) marks_.emplace(code_, kernel_, provenance_, plan_);
    rounds_ = new_variable(module_.int_type(32));
    for (Note& note : notes_) {
      note = {new_variable(module_.int_type(32)), new_variable(code_.word_type),
              new_variable(code_.word_type), new_variable(code_.word_type)};
    }
  }

  Id has_failed(const Note& note) {
    const Id site = code_.load(note.site);
    return code_.compare(spv::OpINotEqual, site, module_.constant(module_.int_type(32), 0));
  }

  void note_failure(Failure failure, Id is_bad, const MemoryAccess& access, Bounds bounds, Id size) {
    const std::optional<std::size_t> object = provenance_.constant_object_of(access.pointer);
    plan_.sites.push_back(
        {access.kind, access.size, failure == Failure::alignment ? access.alignment : 0, object, code_.line});
    Note& note = notes_[static_cast<std::size_t>(failure)];
    const Id is_first = code_.compute(spv::OpLogicalAnd, is_bad,
                                      code_.add(spv::OpLogicalNot, module_.bool_type(), {has_failed(note)}));
    const auto keep = [&](Id variable, Id value) {
      const Id old = code_.load(variable);
      code_.store(variable, code_.add(spv::OpSelect, code_.type_of(old), {is_first, value, old}));
    };
    keep(note.site, module_.constant(module_.int_type(32), plan_.sites.size()));
    keep(note.offset, bounds.offset);
    if (!object) keep(note.object, bounds.object);
    if (access.computed_size != 0) keep(note.size, size);
  }

  // Gives whether the access is out of bounds.
  Id check(const MemoryAccess& access) {
    Bounds bounds = provenance_.of(access.pointer);
    if (access.index != 0) bounds.offset = provenance_.advanced(bounds.offset, access.index, access.stride);
    const Id size = access.computed_size != 0 ? code_.convert(access.computed_size, code_.word_type)
                                              : code_.word(access.size);
    // The offsets below `limit` are good. A negative one is a very large number.
    const Id room = code_.add(spv::OpISub, code_.word_type, {bounds.size, size});
    const Id fits = code_.compare(spv::OpULessThanEqual, size, bounds.size);
    const Id after_room = code_.compute(spv::OpIAdd, room, code_.word(1));
    const Id limit = code_.select(fits, after_room, code_.word(0));
    Id is_bad = code_.compare(spv::OpULessThanEqual, limit, bounds.offset);
    if (access.computed_size != 0)
      is_bad = code_.compute(spv::OpLogicalAnd, is_bad, code_.compare(spv::OpINotEqual, size, code_.word(0)));
    note_failure(access.kind == guards::Access::read ? Failure::read : Failure::write, is_bad, access, bounds,
                 size);

    if (access.alignment > 1) {
      const Id address = code_.add(spv::OpConvertPtrToU, code_.word_type, {access.pointer});
      const Id rest = code_.compute(spv::OpBitwiseAnd, address, code_.word(access.alignment - 1));
      const Id is_misaligned = code_.compare(spv::OpINotEqual, rest, code_.word(0));
      const Id is_good = code_.add(spv::OpLogicalNot, module_.bool_type(), {is_bad});
      note_failure(Failure::alignment, code_.compute(spv::OpLogicalAnd, is_good, is_misaligned), access,
                   bounds, size);
    }
    return is_bad;
  }

  void keep_checked(Instruction in) {
    const std::vector<MemoryAccess> accesses = checked_accesses(in);
    const auto carry_out = [&] {
      for (const MemoryAccess& access : accesses) {
        if (marks_) marks_->mark(access);
        const std::optional<std::size_t> object = provenance_.constant_object_of(access.pointer);
        if (object && plan_.objects[*object].argument) plan_.objects_of_pointers[access.pointer] = *object;
        plan_.may_signal |= (access.is_atomic || access.is_volatile) &&
                            module_.storage(code_.type_of(access.pointer)) != spv::StorageClassWorkgroup;
      }
      return code_.keep(in);
    };
    Id is_bad = 0;
    for (const MemoryAccess& access :
         checks_.bounds ? std::span(accesses) : std::span<const MemoryAccess>()) {
      const Id own = check(access);
      is_bad = is_bad == 0 ? own : code_.compute(spv::OpLogicalOr, is_bad, own);
    }
    if (is_bad == 0) {
      carry_out();
      return;
    }
    const bool has_value = in.type != 0 && module_.global(in.type).opcode != spv::OpTypeVoid;
    const Id result = in.result;
    if (has_value) in.result = module_.new_id();
    // A compare-and-exchange that is skipped seems to succeed, so that the loop around it ends.
    const bool is_exchange =
        in.opcode == spv::OpAtomicCompareExchange || in.opcode == spv::OpAtomicCompareExchangeWeak;
    const Id value = code_.branch(
        is_bad, [&] { return !has_value    ? 0
                             : is_exchange ? in[5]
                                           : module_.zero(in.type); },
        [&] {
          const Id own = carry_out();
          return has_value ? own : 0;
        });
    if (has_value) code_.replace(result, value);
  }

  void tell_host(Bytes function, const Note& note, const Words& more = {}) {
    const Id site = code_.convert(code_.load(note.site), code_.word_type);
    Words arguments{site, code_.load(note.object), code_.load(note.offset), code_.load(note.size),
                    code_.convert(load_built_in(code_, spv::BuiltInGlobalLinearId), code_.word_type)};
    arguments.insert(arguments.end(), more.begin(), more.end());
    call_host(code_, launch_data_of(kernel_), function, arguments);
  }

  void report_notes() {
    for (const Note& note : notes_)
      code_.when(has_failed(note), [&] { tell_host(offsetof(LaunchData, report_failure), note); });
  }

  void count_round() {
    const Id type = module_.int_type(32);
    const Id before = code_.load(rounds_);
    const Id rounds = code_.compute(spv::OpIAdd, before, module_.constant(type, 1));
    code_.store(rounds_, rounds);
    const Id rest =
        code_.compute(spv::OpBitwiseAnd, rounds, module_.constant(type, rounds_between_reports - 1));
    code_.when(code_.compare(spv::OpIEqual, rest, module_.constant(type, 0)), [&] {
      for (const Failure failure : {Failure::read, Failure::write}) {
        const Note& note = notes_[static_cast<std::size_t>(failure)];
        code_.when(has_failed(note), [&] {
          tell_host(offsetof(LaunchData, report_looping), note, {code_.convert(rounds, code_.word_type)});
        });
      }
    });
  }

  const guards::KernelChecks checks_;
  Module& module_;
  Function& kernel_;
  BoundsPlan plan_;
  Builder code_;
  Provenance provenance_;
  std::optional<FootprintMarks> marks_;
  std::array<Note, 3> notes_;
  Id rounds_ = 0;
};

}  // namespace

BoundsPlan check_bounds(Module& module, Function& kernel, guards::KernelChecks checks) {
  return BoundsChecks(module, kernel, checks).run();
}

}  // namespace zemem::sim::ir
