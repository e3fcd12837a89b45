// Warns when a very large block and a kernel with 32-bit offsets are alive on one device.
#pragma once

#include <map>

#include "diagnostics/diagnostics.hpp"
#include "provider/request.hpp"

namespace zemem {

class SmallOffsets {
 public:
  // The most that a kernel built without the flag can address: 8 KiB short of 4 GiB.
  static constexpr Bytes reach = 4 * GiB - 8 * KiB;

  explicit SmallOffsets(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  void add_module(ze_module_handle_t module, const Device& device, const ze_module_desc_t& desc);
  void remove_module(ze_module_handle_t module);
  // Both ignore blocks within reach.
  void add_block(Range block, Owner owner, StackId stack);
  void remove_block(Range block);

 private:
  struct Module {
    const Device* device;
    bool is_native;
    StackId stack;
  };
  struct LargeBlock {
    Bytes size;
    Owner owner;
    StackId stack;
  };

  static bool can_meet(const Module& module, const LargeBlock& block);
  void warn(const Module& module, const LargeBlock& block);

  Diagnostics& diagnostics_;
  Lock lock_{LockRank::table};
  std::map<ze_module_handle_t, Module> modules_;
  std::map<Address, LargeBlock> blocks_;
};

}  // namespace zemem
