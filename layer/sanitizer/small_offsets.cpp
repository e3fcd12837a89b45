#include "sanitizer/small_offsets.hpp"

#include <algorithm>
#include <mutex>

#include "provider/relaxed.hpp"

namespace zemem {

bool SmallOffsets::can_meet(const Module& module, const LargeBlock& block) {
  const Device* home = block.owner.device;
  if (home == nullptr) return false;
  return block.owner.kind == Kind::device ? home->root == module.device->root
                                          : home->driver == module.device->driver;
}

// Without the lock, because a finding looks into other tables.
void SmallOffsets::warn(const Module& module, const LargeBlock& block) {
  diagnostics_.findings.add(
      {.id = FindingId::small_offsets, .allocated_at = block.stack, .other = module.stack}, [&] {
        return Explanation{
            fmt::format("a {} block of {} can meet a kernel that addresses only 4 GiB",
                        name_of(block.owner.kind), exact_size(block.size)),
            {fmt::format(
                "{} {}, so its kernels silently compute wrong results in such a block.",
                module.is_native ? "A native binary was loaded that shows no" : "A module was built without",
                large_offsets_flag)},
            module.is_native ? "A native binary cannot be mended: build it again with that flag, or load "
                               "SPIR-V and run with --relaxed."
                             : "Add that build flag, or run with --relaxed (ZEMEM_RELAXED=1), which adds it.",
            module.device->index,
            "module created at"};
      });
}

void SmallOffsets::add_module(ze_module_handle_t module, const Device& device, const ze_module_desc_t& desc) {
  if (device.forces_large_offsets || has_large_offsets(desc)) return;
  const Module added{&device, desc.format == ZE_MODULE_FORMAT_NATIVE, diagnostics_.stacks.capture()};
  std::unique_lock guard(lock_);
  modules_[module] = added;
  const auto met =
      std::ranges::find_if(blocks_, [&](const auto& block) { return can_meet(added, block.second); });
  if (met == blocks_.end()) return;
  const LargeBlock block = met->second;
  guard.unlock();
  warn(added, block);
}

void SmallOffsets::remove_module(ze_module_handle_t module) {
  const LockGuard guard(lock_);
  modules_.erase(module);
}

void SmallOffsets::add_block(Range block, Owner owner, StackId stack) {
  if (block.size <= reach) return;
  const LargeBlock added{block.size, owner, stack};
  std::unique_lock guard(lock_);
  blocks_[block.base] = added;
  const auto met =
      std::ranges::find_if(modules_, [&](const auto& module) { return can_meet(module.second, added); });
  if (met == modules_.end()) return;
  const Module module = met->second;
  guard.unlock();
  warn(module, added);
}

void SmallOffsets::remove_block(Range block) {
  if (block.size <= reach) return;
  const LockGuard guard(lock_);
  blocks_.erase(block.base);
}

}  // namespace zemem
