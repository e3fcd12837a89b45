// Each file of entry points fills its own part of the dispatch tables.
#pragma once

#include <string_view>

#include "simulator/state.hpp"

namespace zemem::sim {

// driver.cpp
void fill_global(Table table);
void fill_driver(Table table);
void fill_context(Table table);
void fill_sysman_global(Table table);
void fill_sysman_driver(Table table);

// devices.cpp
void fill_device(Table table);
void fill_sysman_device(Table table);
void fill_sysman_memory(Table table);

// injection.cpp. For a table that is filled, with a name such as zeMem.
void wrap_entries(std::string_view name, Table table);

// memory/allocations.cpp
void fill_memory(Table table);
void fill_memory_exp(Table table);
void fill_residency(Table table);
void* memory_extension(std::string_view name);

// memory/sharing.cpp
void fill_ipc(Table table);
void fill_ipc_exp(Table table);
void* ipc_extension(std::string_view name);
// The file through which other processes reach the allocation, or -1.
int export_file(Allocation& allocation);
ze_result_t import_file(int file, Device* device, void** pointer);

// memory/virtual_memory.cpp
void fill_physical_memory(Table table);
void fill_virtual_memory(Table table);

// work/queues.cpp
void fill_queue(Table table);

// work/events.cpp
void fill_fence(Table table);
void fill_event_pool(Table table);
void fill_event(Table table);
void fill_event_exp(Table table);
void* event_extension(std::string_view name);

// work/lists.cpp
void fill_list(Table table);
void fill_list_exp(Table table);
void* list_extension(std::string_view name);

// memory/images.cpp
void fill_image(Table table);
void fill_image_exp(Table table);
void fill_sampler(Table table);
void fill_image_copies(Table table);

// kernels/modules.cpp
void fill_module(Table table);
void fill_build_log(Table table);
void fill_compute_queries(Table table);
void* engine_extension(std::string_view name);

// kernels/kernels.cpp
void fill_kernel(Table table);
void fill_kernel_exp(Table table);
void fill_launches(Table table);
void fill_mutable_launches(Table table);
void* kernel_extension(std::string_view name);

template <auto function>
void* extension() {
  return reinterpret_cast<void*>(entry<function>);
}

// The function, if `name` asks for this extension. It compiles only if the function has the extension's type.
template <auto function, typename Function>
void* offer(ExtensionFunction<Function> known, std::string_view name) {
  const Function typed = entry<function>;
  return name == known.name ? reinterpret_cast<void*>(typed) : nullptr;
}

}  // namespace zemem::sim
