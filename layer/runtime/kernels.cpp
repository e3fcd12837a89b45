#include "runtime/kernels.hpp"

#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// The loader may have wrapped the handle, and an extension function takes only the driver's own.
ze_kernel_handle_t drivers_handle_for(ze_kernel_handle_t kernel) {
  // The dispatcher has pinned the loader, so the function stays.
  static const auto translate = [] {
    void* loader = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<decltype(&zelLoaderTranslateHandle)>(
        loader == nullptr ? nullptr : dlsym(loader, "zelLoaderTranslateHandle"));
  }();
  void* own = nullptr;
  if (translate != nullptr) translate(ZEL_HANDLE_KERNEL, kernel, &own);
  return static_cast<ze_kernel_handle_t>(own);
}

}  // namespace

// Modules are built before the large allocation is seen, so with --relaxed all of them get the flag.
ze_result_t Kernels::create_module(ze_context_handle_t context, ze_device_handle_t handle,
                                   const ze_module_desc_t* desc, ze_module_handle_t* module,
                                   FunctionRef<ze_result_t(const ze_module_desc_t*)> create) {
  const Device* device =
      context == nullptr || desc == nullptr ? nullptr : drivers_.of(context).facts.find(handle);
  std::optional<RelaxedModule> relaxed;
  if (device != nullptr && services_.settings.relaxed && device->driver->has_relaxed_limits)
    desc = &relaxed.emplace(*desc).get();
  const ze_result_t result = create(desc);
  if (result == ZE_RESULT_SUCCESS && device != nullptr)
    best_effort([&] { services_.small_offsets.add_module(*module, *device, *desc); });
  return result;
}

ze_result_t Kernels::destroy_module(ze_module_handle_t module, DriverCall in_driver) {
  services_.small_offsets.remove_module(module);
  return in_driver();
}

ze_result_t Kernels::create(Kernel* kernel, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { kernels_.add(*kernel, {}); });
  return result;
}

ze_result_t Kernels::destroy(Kernel kernel, DriverCall in_driver) {
  return kernels_.destroy(kernel, [&](const Arguments* /*arguments*/) { return in_driver(); });
}

std::optional<PointerArgument> Kernels::as_pointer(std::size_t size, const void* value) {
  if (size != sizeof(Address) || value == nullptr) return std::nullopt;
  PointerArgument argument;
  std::memcpy(&argument.value, value, sizeof(Address));
  // With several drivers the kernel's is not known here; the launch then goes by the address alone.
  Driver* driver = drivers_.only();
  return driver != nullptr && is_full_ ? follow(argument.value, driver->heap.tracker()) : argument;
}

ze_result_t Kernels::set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value,
                                  DriverCall in_driver) {
  const ze_result_t result = in_driver();
  Arguments* arguments = result == ZE_RESULT_SUCCESS ? kernels_.find(kernel) : nullptr;
  if (arguments == nullptr) return result;
  arguments->erase(index);
  best_effort([&] {
    if (auto argument = as_pointer(size, value)) arguments->emplace(index, std::move(*argument));
  });
  return result;
}

void Kernels::note_launch() {
  launch_count_.fetch_add(1, std::memory_order_relaxed);
  for (Driver* driver : drivers_.all()) {
    if (driver->sanitizer) driver->sanitizer->note_launch();
  }
}

void Kernels::describe_launch(CommandCheck& check, Kernel kernel) {
  note_launch();
  const Arguments* arguments = follows_arguments() ? kernels_.find(kernel) : nullptr;
  if (arguments == nullptr) return;
  for (const auto& [index, argument] : *arguments) check.pass(argument);
}

// The call gives no sizes, so without Intel's extension for them no argument can be read safely.
void Kernels::describe_launch(CommandCheck& check, Kernel kernel, const Driver* driver, void** values) {
  note_launch();
  Arguments* arguments = is_full_ && values != nullptr ? kernels_.find(kernel) : nullptr;
  if (arguments == nullptr || driver == nullptr) return;
  // The driver keeps these in the kernel, in place of those that were set.
  if (!arguments->empty()) arguments->clear();
  void* size_of = nullptr;
  ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  Kernel own = drivers_handle_for(kernel);
  if (own == nullptr || next::kernel_properties(kernel, &properties) != ZE_RESULT_SUCCESS ||
      next::extension_function(driver->facts.handle, "zexKernelGetArgumentSize", &size_of) !=
          ZE_RESULT_SUCCESS) {
    return;
  }
  for (std::uint32_t index = 0; index < properties.numKernelArgs; ++index) {
    std::uint32_t size = 0;
    if (reinterpret_cast<newer::GetArgumentSize>(size_of)(own, index, &size) != ZE_RESULT_SUCCESS) continue;
    if (const auto argument = as_pointer(size, values[index])) check.pass(*argument);
  }
}

}  // namespace zemem
