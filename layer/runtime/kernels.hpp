// The program's modules and kernels: the flag for large buffers, and the memory that each kernel's
// arguments point into.
#pragma once

#include <map>
#include <variant>

#include "runtime/drivers.hpp"
#include "runtime/handle_table.hpp"
#include "sanitizer/command_check.hpp"

namespace zemem {

class Kernels {
 public:
  using Kernel = ze_kernel_handle_t;

  Kernels(const Services& services, Drivers& drivers) : services_(services), drivers_(drivers) {}

  // `create` takes the description to use, and sets *module.
  ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                            const ze_module_desc_t* desc, ze_module_handle_t* module,
                            FunctionRef<ze_result_t(const ze_module_desc_t*)> create);
  ze_result_t destroy_module(ze_module_handle_t module, DriverCall in_driver);

  ze_result_t create(Kernel* kernel, DriverCall in_driver);
  ze_result_t destroy(Kernel kernel, DriverCall in_driver);
  ze_result_t set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value,
                           DriverCall in_driver);
  ze_result_t set_indirect_access(Kernel kernel, IndirectAccess kinds, DriverCall in_driver);

  // These pass a kernel's arguments to the check of its launch: either those that were set, or those of the
  // call.
  void describe_launch(CommandCheck& check, Kernel kernel);
  void describe_launch(CommandCheck& check, Kernel kernel, const Driver* driver, void** values);
  IndirectAccess indirect_access_of(Kernel kernel);

 private:
  // An argument with the size of a pointer, or else the bytes of a larger argument.
  using Argument = std::variant<PointerArgument, std::vector<std::byte>>;
  struct Record {
    std::map<std::uint32_t, Argument> arguments;
    IndirectAccess indirect = 0;
  };

  void note_launch(CommandCheck& check);
  void note_argument(Record& record, std::uint32_t index, std::size_t size, const void* value);
  bool read_arguments(Record& record, Kernel kernel, const Driver* driver, void** values);
  bool needs_arguments(const Record& record) const;
  void describe(CommandCheck& check, const Record* record) const;

  const Services& services_;
  Drivers& drivers_;
  HandleTable<Kernel, Record> kernels_;
};

}  // namespace zemem
