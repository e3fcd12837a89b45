#include "simulator/instrument/lock_step.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/group_steps.hpp"
#include "simulator/instrument/pointers.hpp"

namespace zemem::sim::ir {
namespace {

// Accesses to different areas cannot meet. Area 0 is global memory, and each local object has one of the
// rest.
constexpr std::size_t area_count = 16;
using Areas = std::bitset<area_count>;

class SharedAreas {
 public:
  SharedAreas(const Definitions& definitions, const Function& kernel)
      : definitions_(definitions), roots_(definitions, kernel) {
    const auto add = [&](const Instruction& object) {
      if (!definitions.module.is_pointer(object.type) ||
          definitions.module.storage(object.type) != spv::StorageClassWorkgroup)
        return;
      const Areas own = Areas().set(1 + locals_.size() % (area_count - 1));
      locals_[object.result] = own;
      if (roots_.escapes(object.result)) escaped_ |= own;
    };
    std::ranges::for_each(kernel.parameters, add);
    for (const Instruction& global : definitions.module.globals()) {
      if (global.opcode == spv::OpVariable) add(global);
    }
  }

  // Also counts the global memory that the kernel both reads and writes. In oneMKL's LAPACK kernels all work
  // items read a pivot, or each another's row, before any of them replaces it.
  void add_updated_buffers(const Function& kernel) {
    std::unordered_set<Id> written;
    for_each_instruction(kernel, [&](const Instruction& in) {
      for (const MemoryAccess& access : accesses_of(definitions_, in)) {
        for (const Id root : roots_.of(access.pointer))
          (access.kind == guards::Access::write ? written : updated_).insert(root);
      }
    });
    std::erase_if(updated_, [&](Id root) { return !written.contains(root); });
  }

  Areas of(const MemoryAccess& access) const {
    Areas areas;
    for (const Id root : roots_.of(access.pointer)) {
      if (root == PointerRoots::any) return Areas().set();
      const Instruction& source = definitions_[root];
      const spv::StorageClass storage = definitions_.module.storage(source.type);
      if (const auto local = locals_.find(root); local != locals_.end()) {
        areas |= local->second;
      } else if (storage == spv::StorageClassWorkgroup) {
        areas |= Areas().set().reset(0);
      } else if (storage != spv::StorageClassFunction) {
        if (storage == spv::StorageClassGeneric) areas |= escaped_;
        if (access.is_volatile || updated_.contains(root)) areas.set(0);
      }
    }
    return areas;
  }

 private:
  const Definitions& definitions_;
  const PointerRoots roots_;
  std::map<Id, Areas> locals_;
  Areas escaped_;
  std::unordered_set<Id> updated_;
};

// What may have happened to an area since the last barrier. A store in a loop does not conflict with itself,
// and atomics do not conflict with each other.
struct SinceBarrier {
  static constexpr std::size_t atomics = SIZE_MAX - 1, several = SIZE_MAX;

  bool was_read = false;
  std::size_t writer = 0;  // the number of an access, if there was one

  bool operator==(const SinceBarrier&) const = default;
  void merge(const SinceBarrier& other) {
    was_read |= other.was_read;
    if (other.writer != 0) writer = writer == 0 || writer == other.writer ? other.writer : several;
  }
  // Gives false for a conflict.
  bool add(const MemoryAccess& access, std::size_t number) {
    if (access.kind == guards::Access::read && !access.is_atomic) {
      was_read = true;
      return writer == 0;
    }
    merge({.writer = access.is_atomic ? atomics : number});
    return !was_read && writer != several;
  }
};

// The closest block that every work item has just passed when it comes to this one. That is no block of a
// loop that it has left, as others may have gone on for further rounds.
std::vector<std::size_t> passed_together(const ControlFlow& flow) {
  const std::vector<std::size_t> dominators = flow.dominators();
  const auto loops = flow.loops();
  std::vector<std::size_t> passed = dominators;
  for (std::size_t block = 1; block < flow.size(); ++block) {
    std::size_t& earlier = passed[block];
    while (earlier != 0 && !loops[earlier].empty() &&
           std::ranges::count(loops[block], loops[earlier].back()) == 0)
      earlier = dominators[earlier];
  }
  return passed;
}

}  // namespace

bool may_rely_on_lock_step(Module& module, const Function& kernel) {
  const Definitions definitions(module, kernel);
  const SharedAreas shared(definitions, kernel);
  const ControlFlow flow(kernel);
  using State = std::array<SinceBarrier, area_count>;
  std::vector<State> at_end(flow.size());
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    std::size_t number = 0;
    for (std::size_t block = 0; block < flow.size(); ++block) {
      State state;
      for (const std::size_t from : flow.predecessors[block]) {
        for (std::size_t area = 0; area < area_count; ++area) state[area].merge(at_end[from][area]);
      }
      for (const Instruction& instruction : kernel.blocks[block].body) {
        if (instruction.opcode == spv::OpControlBarrier) state = {};
        for (const MemoryAccess& access : accesses_of(definitions, instruction)) {
          const Areas areas = shared.of(access);
          ++number;
          for (std::size_t area = 0; area < area_count; ++area) {
            if (areas[area] && !state[area].add(access, number)) return true;
          }
        }
      }
      has_changed |= std::exchange(at_end[block], state) != state;
    }
  }
  return false;
}

// The instructions are numbered in the order of the blocks. When a work item goes on from a pause, all others
// of its sub-group are done with the lower numbers. Each round of a loop that has a pause begins with one.
void keep_lock_step(Module& module, Function& kernel) {
  Builder code(module, kernel, Builder::Adds::instrumentation);
  SharedAreas shared(code.old, kernel);
  shared.add_updated_buffers(kernel);
  const std::vector<std::size_t> passed = passed_together(ControlFlow(kernel));
  std::vector<std::size_t> pause_at_end(kernel.blocks.size());
  std::array<std::size_t, area_count> last_read{}, last_write{}, last_atomic{};
  std::size_t number = 0, block = 0, pause = 0;
  code.rewrite([] {},
               [&](const Instruction& instruction) {
                 ++number;
                 if (&instruction == kernel.blocks[block].body.data()) pause = pause_at_end[passed[block]];
                 if (is_group_step(instruction.opcode)) pause = number;
                 const std::vector<MemoryAccess> accesses = accesses_of(code.old, instruction);
                 for (const MemoryAccess& access : accesses) {
                   const Areas areas = shared.of(access);
                   const bool only_reads = access.kind == guards::Access::read && !access.is_atomic;
                   for (std::size_t area = 0; area < area_count; ++area) {
                     if (!areas[area]) continue;
                     const std::size_t conflict =
                         std::max({last_write[area], only_reads ? 0 : last_read[area],
                                   access.is_atomic ? 0 : last_atomic[area]});
                     if (conflict != 0 && conflict >= pause && pause != number) {
                       add_barrier(code, module.constant(module.int_type(32), spv::ScopeSubgroup));
                       pause = number;
                     }
                     (only_reads ? last_read : access.is_atomic ? last_atomic : last_write)[area] = number;
                   }
                 }
                 if (&instruction == &kernel.blocks[block].body.back()) pause_at_end[block++] = pause;
                 code.keep(instruction);
               });
}

}  // namespace zemem::sim::ir
