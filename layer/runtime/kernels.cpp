#include "runtime/kernels.hpp"

#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>

#include "provider/relaxed.hpp"

namespace zemem {
namespace {

// The loader may have wrapped the handle, and an extension function takes only the driver's own.
ze_kernel_handle_t drivers_handle_for(ze_kernel_handle_t kernel) {
  // The dispatcher keeps the loader from being unloaded, so this pointer stays valid.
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

// A module is usually built before any large allocation is made, so with --relaxed every module gets the
// flag.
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
  return kernels_.destroy(kernel, [&](const Record* /*record*/) { return in_driver(); });
}

void Kernels::note_argument(Record& record, std::uint32_t index, std::size_t size, const void* value) {
  if (size < sizeof(Address) || value == nullptr) {
    record.arguments.erase(index);
    return;
  }
  Argument& argument = record.arguments[index];
  if (size > sizeof(Address)) {
    auto* bytes = std::get_if<std::vector<std::byte>>(&argument);
    if (bytes == nullptr) bytes = &argument.emplace<std::vector<std::byte>>();
    const auto* first = static_cast<const std::byte*>(value);
    bytes->assign(first, first + size);
    return;
  }
  Address pointer = 0;
  std::memcpy(&pointer, value, sizeof pointer);
  // With several drivers, the kernel's driver is not known here. The launch then finds the block by its
  // address alone.
  Driver* driver = drivers_.only();
  CheckedBlocks* followed = driver != nullptr ? driver->followed_blocks() : nullptr;
  argument = followed != nullptr ? followed->follow(pointer) : PointerArgument{pointer};
}

ze_result_t Kernels::set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value,
                                  DriverCall in_driver) {
  const ze_result_t result = in_driver();
  Record* record = result == ZE_RESULT_SUCCESS ? kernels_.find(kernel) : nullptr;
  if (record == nullptr || best_effort([&] { note_argument(*record, index, size, value); })) return result;
  // The layer has lost track of what the kernel names.
  record->arguments.clear();
  record->indirect = all_indirect_access;
  return result;
}

ze_result_t Kernels::set_indirect_access(Kernel kernel, IndirectAccess kinds, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  // Intel's driver only ever adds kinds of indirect access, and never removes one.
  if (Record* record = result == ZE_RESULT_SUCCESS ? kernels_.find(kernel) : nullptr)
    record->indirect |= kinds & all_indirect_access;
  return result;
}

void Kernels::note_launch(CommandCheck& check) {
  check.set_launch_tag(services_.missing_waits.tag_next_launch());
  services_.diagnostics.run_log.count_launch();
  for (Driver* driver : drivers_.all()) {
    if (driver->sanitizer) driver->sanitizer->note_launch();
  }
}

// A kernel with indirect access to all memory, as SYCL's have, counts as using every block anyway. Its
// arguments then matter only to the checks.
bool Kernels::needs_arguments(const Record& record) const {
  return record.indirect != all_indirect_access || services_.checks.follows_every_use ||
         services_.checks.follows_order || drivers_.has_had_several_contexts();
}

void Kernels::describe(CommandCheck& check, const Record* record) const {
  if (record == nullptr) return check.pass_unknown_arguments();
  check.launch(record->indirect);
  if (!needs_arguments(*record)) return;
  for (const auto& [index, argument] : record->arguments) {
    if (const auto* pointer = std::get_if<PointerArgument>(&argument)) {
      check.pass(index, *pointer);
    } else if (record->indirect != all_indirect_access || services_.checks.in_kernels.order) {
      check.pass_bytes(index, std::get<std::vector<std::byte>>(argument));
    }
  }
}

void Kernels::describe_launch(CommandCheck& check, Kernel kernel) {
  note_launch(check);
  describe(check, kernels_.find(kernel));
}

IndirectAccess Kernels::indirect_access_of(Kernel kernel) {
  const Record* record = kernels_.find(kernel);
  return record != nullptr ? record->indirect : all_indirect_access;
}

// The call gives no sizes, so without Intel's extension for them no argument can be read safely.
bool Kernels::read_arguments(Record& record, Kernel kernel, const Driver* driver, void** values) {
  void* size_of = nullptr;
  ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  Kernel own = drivers_handle_for(kernel);
  if (driver == nullptr || own == nullptr ||
      next::kernel_properties(kernel, &properties) != ZE_RESULT_SUCCESS ||
      next::extension_function(driver->facts.handle, "zexKernelGetArgumentSize", &size_of) !=
          ZE_RESULT_SUCCESS)
    return false;
  for (std::uint32_t index = 0; index < properties.numKernelArgs; ++index) {
    std::uint32_t size = 0;
    if (reinterpret_cast<newer::GetArgumentSize>(size_of)(own, index, &size) == ZE_RESULT_SUCCESS)
      note_argument(record, index, size, values[index]);
  }
  return true;
}

void Kernels::describe_launch(CommandCheck& check, Kernel kernel, const Driver* driver, void** values) {
  note_launch(check);
  Record* record = kernels_.find(kernel);
  if (record != nullptr && values != nullptr) {
    // The driver stores the call's arguments in the kernel, replacing those that were set before.
    if (!record->arguments.empty()) record->arguments.clear();
    // Several threads may make this call with one kernel, so its record is left as it is.
    Record given{.indirect = record->indirect};
    const bool is_known = !needs_arguments(given) || read_arguments(given, kernel, driver, values);
    return describe(check, is_known ? &given : nullptr);
  }
  describe(check, record);
}

}  // namespace zemem
