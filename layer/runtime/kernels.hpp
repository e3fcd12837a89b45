// The program's modules and kernels: the flag for large buffers, and in full mode the blocks that each
// kernel's arguments point into.
#pragma once

#include <atomic>
#include <map>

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

  // Without it set_argument() need not be called. Outside full mode only their contexts are checked.
  bool follows_arguments() const { return is_full_ || drivers_.has_had_several_contexts(); }
  ze_result_t create(Kernel* kernel, DriverCall in_driver);
  ze_result_t destroy(Kernel kernel, DriverCall in_driver);
  ze_result_t set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value,
                           DriverCall in_driver);

  // These tell the check of a launch what the kernel gets: the arguments that were set, or those of the call.
  void describe_launch(CommandCheck& check, Kernel kernel);
  void describe_launch(CommandCheck& check, Kernel kernel, const Driver* driver, void** values);
  // The launches that the program has appended to a command list.
  std::uint64_t launch_count() const { return launch_count_.load(std::memory_order_relaxed); }

 private:
  using Arguments = std::map<std::uint32_t, PointerArgument>;

  void note_launch();
  std::optional<PointerArgument> as_pointer(std::size_t size, const void* value);

  const Services& services_;
  Drivers& drivers_;
  const bool is_full_ = services_.settings.check == CheckMode::full;
  HandleTable<Kernel, Arguments> kernels_;
  std::atomic<std::uint64_t> launch_count_{0};
};

}  // namespace zemem
