#include "simulator/instrument/shadow_access.hpp"

#include "simulator/instrument/host_calls.hpp"

namespace zemem::sim::ir {
namespace {

// A larger read is a copy of a struct or an array, and is not checked.
constexpr Bytes largest_inline_access = 128;

bool is_inline(const MemoryAccess& access) {
  return access.size != 0 && access.size <= largest_inline_access;
}

}  // namespace

bool ShadowAccess::can_read(const MemoryAccess& access) const {
  return is_inline(access) && (is_in_block(access) || (watch_.is_watched != 0 && is_local(access)));
}

void ShadowAccess::start() {
  const Id launch = launch_data_of(kernel_);
  base_ = word_at(code_, launch, offsetof(LaunchData, shadowed.base));
  size_ = word_at(code_, launch, offsetof(LaunchData, shadowed.size));
  distance_ = word_at(code_, launch, offsetof(LaunchData, shadow_distance));
  const Id flags = as_pointer(code_, word_at(code_, launch, offsetof(LaunchData, has_unset)),
                              spv::StorageClassCrossWorkgroup);
  for (const auto& [pointer, object] : objects_) {
    if (!has_unset_.contains(object))
      has_unset_[object] = code_.is_not_zero(word_at(code_, flags, object * sizeof(std::uint64_t)));
  }
}

// Most blocks are wholly set. The test for that is the same for all work items, and so costs a vectorised
// loop little.
Id ShadowAccess::in_device_memory(const MemoryAccess& access, FunctionRef<Id(Id shadow, Id address)> use) {
  const auto clean = [&] { return code_.word(0); };
  const auto by_address = [&] {
    const Id start = first_byte_of(code_, access), address = code_.address_in(start);
    const Id is_inside = code_.compare(spv::OpULessThan, code_.compute(spv::OpISub, address, base_), size_);
    return code_.branch(
        is_inside,
        [&] {
          return use(code_.add(spv::OpPtrAccessChain, code_.type_of(start), {start, distance_}), address);
        },
        clean);
  };
  const auto object = objects_.find(access.pointer);
  return object != objects_.end() ? code_.branch(has_unset_.at(object->second), by_address, clean)
                                  : by_address();
}

Id ShadowAccess::read(const MemoryAccess& access, std::uint64_t origin) {
  Id taint = code_.word(0);
  if (is_in_block(access)) {
    taint = in_device_memory(access, [&](Id shadow, Id address) {
      Id own = code_.compute(spv::OpBitwiseOr, address, code_.word(origin));
      for_each_piece(code_, shadow, access.size, [&](Id pointer, Id type) {
        const Id is_unset =
            code_.compare(spv::OpIEqual, code_.load(pointer), code_.module.constant(type, UINT64_MAX));
        own = code_.select(is_unset, own, code_.word(0));
      });
      return own;
    });
  }
  if (watch_.is_watched == 0 || !is_local(access)) return taint;
  const auto ask = [&] {
    const Id local = call_host(
        code_, launch_data_of(kernel_), offsetof(LaunchData, read_local_taint),
        {code_.address_in(first_byte_of(code_, access)), code_.word(access.size), code_.word(origin)});
    return code_.compute(spv::OpBitwiseOr, local, taint);
  };
  return code_.branch(watch_.is_watched, ask, [&] { return taint; });
}

// A page of the shadow takes no memory until it is written.
void ShadowAccess::write_block(const MemoryAccess& access) {
  in_device_memory(access, [&](Id shadow, Id address) {
    if (!is_inline(access))
      return call_host(code_, launch_data_of(kernel_), offsetof(LaunchData, mark_written),
                       {address, size_of(code_, access)});
    for_each_piece(code_, shadow, access.size, [&](Id pointer, Id type) {
      code_.when(code_.is_not_zero(code_.load(pointer)),
                 [&] { code_.store(pointer, code_.module.constant(type, 0)); });
    });
    return code_.word(0);
  });
}

void ShadowAccess::write(const MemoryAccess& access, Id taint) {
  if (is_in_block(access) && taint == 0) write_block(access);
  if (is_in_block(access) && taint != 0)
    code_.when(code_.compare(spv::OpIEqual, taint, code_.word(0)), [&] { write_block(access); });
  if (watch_.is_watched == 0 || !is_local(access)) return;
  code_.when(watch_.is_watched, [&] {
    call_host(code_, launch_data_of(kernel_), offsetof(LaunchData, write_local_taint),
              {code_.address_in(first_byte_of(code_, access)), size_of(code_, access),
               taint != 0 ? taint : code_.word(0)});
  });
}

}  // namespace zemem::sim::ir
