#include "simulator/kernels/pointer_origins.hpp"

#include <atomic>
#include <cstring>

#include "frameworks/table.hpp"
#include "simulator/faults/watch.hpp"
#include "simulator/kernels/kernel_services.hpp"
#include "simulator/state.hpp"
#include "support/host_readable.hpp"

namespace zemem::sim {
namespace {

std::atomic<std::uint64_t> launches_with_origins{0};

bool has_biased_pointers(std::string_view kernel) {
  return std::ranges::any_of(frameworks::all, [&](const Framework* framework) {
    return starts_with_any(kernel, framework->kernels_with_biased_pointers);
  });
}

}  // namespace

PointerOrigins::PointerOrigins(const Launch& launch)
    : launch_(launch),
      number_(++launches_with_origins),
      may_be_biased_(has_biased_pointers(launch.code->signature.name)) {}

const MemoryObject& PointerOrigins::find(Address pointer, bool is_from_host) {
  struct Recent {
    std::uint64_t launch;
    Address pointer;
    const MemoryObject* object;
  };
  // On the heap, as the process has little room for the thread-local variables of libraries that it opens.
  thread_local std::vector<Recent> recent(61);
  if (is_threads_own(pointer)) return unknown_object;
  Recent& entry = recent[pointer % recent.size()];
  if (entry.launch == number_ && entry.pointer == pointer) return *entry.object;
  const MemoryObject found = look_up(pointer, is_from_host);
  const std::lock_guard hold(lock_);
  const auto kept =
      objects_.try_emplace({found.extent.base, found.extent.size, found.range.size, found.memory}, found);
  entry = {number_, pointer, &kept.first->second};
  return *entry.object;
}

PointerOrigins::OfArgument PointerOrigins::of_argument(ArgumentPointer place) {
  const Argument& argument = launch_.arguments[place.parameter];
  if (launch_.code->signature.parameters[place.parameter].kind == ParameterKind::local) {
    const Range whole{0, argument.local_size};
    return {{whole, guards::Memory::local, whole}, {.bounds = {0, whole.size}}};
  }
  Address pointer = 0;
  std::memcpy(&pointer, &argument.bytes[place.offset], sizeof pointer);
  const MemoryObject& object = find(pointer, true);
  return {object, {pointer, {pointer - object.extent.base, object.extent.size}}};
}

bool PointerOrigins::is_argument(Address pointer) const {
  return std::ranges::any_of(launch_.arguments, [&](const Argument& argument) {
    return memmem(argument.bytes.data(), argument.bytes.size(), &pointer, sizeof pointer) != nullptr;
  });
}

// Where it cannot be sure, it says that the memory is unknown, and the guards remain.
MemoryObject PointerOrigins::look_up(Address pointer, bool is_from_host) const {
  if (pointer < any_valid_address.base) return unknown_object;
  if (const auto block = observer()->find_block(pointer)) {
    // A biased pointer lies before its own block, and so may be inside another.
    if (may_be_biased_ && pointer > block->range.base) return unknown_object;
    return {
        {block->range.base, block->is_freed ? 0 : block->range.size}, guards::Memory::block, block->range};
  }
  {
    const std::lock_guard hold(state().lock);
    Heap& heap = state().heap;
    const Allocation* allocation = heap.holding(pointer);
    if (allocation != nullptr && allocation->origin == Origin::file && !may_be_biased_)
      return {allocation->range(), guards::Memory::block, allocation->range()};
    if (heap.is_vacant(pointer) && !may_be_biased_) {
      if (const auto gone = observer()->find_gone_block(pointer))
        return {{gone->base, 0}, guards::Memory::block, *gone};
    }
    // The end of a module's variable or of an imported range may be the start of the next.
    if (allocation != nullptr || heap.holding(pointer - 1) != nullptr ||
        heap.protection().is_in_arena(pointer))
      return unknown_object;
  }
  // It is garbage, or the host has moved it far from its block. Then its accesses land among the blocks.
  if (!is_host_readable(pointer) && !is_host_readable(pointer - 1))
    return may_be_biased_ ? unknown_object : MemoryObject{state().heap.protection().both_arenas()};
  return is_from_host || is_argument(pointer) ? MemoryObject{.memory = guards::Memory::system}
                                              : unknown_object;
}

}  // namespace zemem::sim
