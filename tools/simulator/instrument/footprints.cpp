#include "simulator/instrument/footprints.hpp"

#include <algorithm>

#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/memory_spaces.hpp"

namespace zemem::sim::ir {
namespace {

constexpr Bytes largest_mark = 64;

bool is_same_line(const SourceLine* one, const SourceLine* other) {
  for (; one != other; one = one->caller.get(), other = other->caller.get()) {
    if (one == nullptr || other == nullptr || one->number != other->number || one->file != other->file)
      return false;
  }
  return true;
}

}  // namespace

FootprintMarks::FootprintMarks(Builder& code, const Function& kernel, Provenance& provenance,
                               BoundsPlan& plan)
    : code_(code), kernel_(kernel), provenance_(provenance), plan_(plan) {
  const auto [group, total] = group_place(code);
  const Id mask = word_at(code, launch_data_of(kernel), offsetof(LaunchData, unmarked_groups));
  const Id is_sample =
      code.compare(spv::OpIEqual, code.compute(spv::OpBitwiseAnd, group, mask), code.word(0));
  const Id is_last = code.compare(spv::OpIEqual, code.compute(spv::OpIAdd, group, code.word(1)), total);
  is_picked_ = code.compute(spv::OpLogicalOr, is_sample, is_last);
  // Found once, the map is the same for all work items, and the engine can vectorise the marks.
  for (std::size_t object = 0; object < plan.objects.size(); ++object) {
    for (const FootprintMap which : {FootprintMap::reads, FootprintMap::writes, FootprintMap::signal}) {
      if (plan.objects[object].argument) arguments_maps_[{object, which}] = map_of(code.word(object), which);
    }
  }
}

// The last number stands for all further lines.
std::uint8_t FootprintMarks::number_of_line() {
  std::vector<Line>& lines = plan_.marked_lines;
  const auto known = std::ranges::find_if(
      lines, [&](const Line& line) { return is_same_line(line.get(), code_.line.get()); });
  const auto index = static_cast<std::size_t>(known - lines.begin());
  if (known == lines.end() && lines.size() + 1 < UINT8_MAX) lines.push_back(code_.line);
  return static_cast<std::uint8_t>(index + 1);
}

Id FootprintMarks::map_of(Id object, FootprintMap which) {
  const Id is_index = code_.compare(spv::OpULessThan, code_.compute(spv::OpIAdd, code_.word(0), object),
                                    code_.word(plan_.objects.size()));
  const Id table = word_at(code_, launch_data_of(kernel_), offsetof(LaunchData, objects));
  const Id index = code_.add(spv::OpSelect, code_.word_type, {is_index, object, code_.word(0)});
  const Id entry =
      code_.compute(spv::OpIAdd, table, code_.compute(spv::OpIMul, index, code_.word(sizeof(Address))));
  const Id listed = word_at(code_, as_pointer(code_, entry, spv::StorageClassCrossWorkgroup), 0);
  const Id record =
      as_pointer(code_, code_.select(is_index, listed, object), spv::StorageClassCrossWorkgroup);
  return word_at(code_, record, offsetof(MemoryObject, maps) + static_cast<Bytes>(which) * sizeof(Address));
}

void FootprintMarks::mark(const MemoryAccess& access) {
  const spv::StorageClass storage = code_.module.storage(code_.type_of(access.pointer));
  const std::optional<std::size_t> object = provenance_.constant_object_of(access.pointer);
  const bool may_be_block =
      (storage == spv::StorageClassCrossWorkgroup || storage == spv::StorageClassGeneric ||
       storage == spv::StorageClassUniformConstant) &&
      (!object || plan_.objects[*object].argument);
  const bool is_signal = access.is_atomic || access.is_volatile;
  if (!may_be_block || (access.size == 0 && !is_signal)) return;
  const auto write_mark = [&] {
    const Bounds bounds = provenance_.of(access.pointer);
    const FootprintMap which = is_signal                             ? FootprintMap::signal
                               : access.kind == guards::Access::read ? FootprintMap::reads
                                                                     : FootprintMap::writes;
    const Id map = object ? arguments_maps_.at({*object, which}) : map_of(bounds.object, which);
    code_.when(code_.compare(spv::OpINotEqual, map, code_.word(0)), [&] {
      Id place = as_pointer(code_, map, spv::StorageClassCrossWorkgroup);
      const Id offset = access.index != 0 ? provenance_.advanced(bounds.offset, access.index, access.stride)
                                          : bounds.offset;
      if (!is_signal) place = code_.add(spv::OpPtrAccessChain, code_.type_of(place), {place, offset});
      // Of a large access only the start is marked.
      const Bytes size = is_signal ? 1 : std::min(access.size, largest_mark);
      for_each_piece(code_, place, size, [&](Id pointer, Id type) {
        code_.store(pointer, code_.module.constant(type, number_of_line() * (UINT64_MAX / UINT8_MAX)));
      });
    });
  };
  is_signal ? write_mark() : code_.when(is_picked_, write_mark);
}

}  // namespace zemem::sim::ir
