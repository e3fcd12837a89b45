// How a rewritten kernel reads its LaunchData, and calls the simulator.
#pragma once

#include "simulator/instrument/builder.hpp"
#include "simulator/instrument/launch_data.hpp"

namespace zemem::sim::ir {

inline Id launch_data_of(const Function& kernel) { return kernel.parameters.back().result; }

// The 64-bit word at this offset from a pointer.
inline Id word_at(Builder& code, Id pointer, Bytes offset) {
  return code.add(spv::OpLoad, code.word_type,
                  {code.at(pointer, offset, code.word_type), spv::MemoryAccessAlignedMask, sizeof(Address)});
}

inline Id as_pointer(Builder& code, Id address, spv::StorageClass storage) {
  return code.add(spv::OpConvertUToPtr, code.module.pointer_type(storage, code.module.int_type(8)),
                  {address});
}

// Calls the function at this offset of the LaunchData, with the LaunchData and these words. The code of the
// kernel holds no address of this process, and so can be cached.
inline Id call_host(Builder& code, Id launch_data, Bytes function, const Words& arguments) {
  Module& module = code.module;
  module.require(spv::CapabilityFunctionPointersINTEL);
  module.extensions.insert("SPV_INTEL_function_pointers");
  const Id signature = module.declare(spv::OpTypeFunction, 0, Words(arguments.size() + 2, code.word_type));
  const Id address = word_at(code, launch_data, function);
  Words operands{
      code.add(spv::OpConvertUToPtr, module.pointer_type(spv::StorageClassFunction, signature), {address}),
      code.add(spv::OpConvertPtrToU, code.word_type, {launch_data})};
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  return code.add(spv::OpFunctionPointerCallINTEL, code.word_type, operands);
}

}  // namespace zemem::sim::ir
