// Reserved ranges of addresses, and the physical memory that a program maps into them.
#include <unistd.h>

#include <algorithm>

#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

struct PhysicalMemory {
  int file;
  Device* device;  // null for host memory
  Bytes size;

  Device* root() const { return device != nullptr ? device->root : nullptr; }
  Bytes page() const { return device != nullptr ? device_page_size : page_size; }
};

Reservation* reservation_of(Range range) {
  auto& all = state().reservations;
  const auto found =
      std::ranges::find_if(all, [&](const Reservation& one) { return one.range.covers(range); });
  return found != all.end() ? &*found : nullptr;
}

// Like Intel's GPUs that report no capability for read-only memory, the simulator keeps this and does not act
// on it.
void record_access(Reservation& reservation, Range range, ze_memory_access_attribute_t access) {
  auto& runs = reservation.access_from;
  const auto after = std::prev(runs.upper_bound(range.end()))->second;
  runs.erase(runs.lower_bound(range.base), runs.upper_bound(range.end()));
  runs[range.base] = access;
  runs[range.end()] = after;
}

ze_result_t check_pages(Range range) {
  if (range.base % page_size != 0) return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
  if (range.size == 0 || range.size % page_size != 0) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  return reservation_of(range) != nullptr ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t create_physical(ze_context_handle_t /*context*/, ze_device_handle_t device,
                            ze_physical_mem_desc_t* desc, ze_physical_mem_handle_t* handle) {
  Device* owner = device != nullptr ? &object<Device>(device) : &state().devices.front();
  if ((desc->flags & newer::physical_on_host_flag) != 0) owner = nullptr;
  PhysicalMemory physical{-1, owner, desc->size};
  if (desc->size == 0 || desc->size % physical.page() != 0) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  if (state().heap.charge(physical.root(), desc->size)) {
    physical.file = Arena::create_file(desc->size);
    if (physical.file >= 0) return hand_out(handle, new PhysicalMemory(physical));
    state().heap.refund(physical.root(), desc->size);
  }
  return owner != nullptr ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t destroy_physical(ze_context_handle_t /*context*/, ze_physical_mem_handle_t handle) {
  const auto& physical = object<PhysicalMemory>(handle);
  close(physical.file);
  state().heap.refund(physical.root(), physical.size);
  return destroy<PhysicalMemory>(handle);
}

ze_result_t query_page_size(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/,
                            std::size_t /*size*/, std::size_t* page) {
  *page = device_page_size;
  return ZE_RESULT_SUCCESS;
}

ze_result_t reserve_virtual(ze_context_handle_t /*context*/, const void* /*hint*/, std::size_t size,
                            void** pointer) {
  if (size == 0 || size % device_page_size != 0) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  const auto pages = state().heap.device_arena().take(size, device_page_size);
  if (!pages) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  const Address base = state().heap.device_view(pages->base);
  state().reservations.push_back({{base, size}, {{base, ZE_MEMORY_ACCESS_ATTRIBUTE_NONE}}});
  return hand_out(pointer, pointer_to(base));
}

ze_result_t map_virtual(ze_context_handle_t /*context*/, const void* pointer, std::size_t size,
                        ze_physical_mem_handle_t handle, std::size_t offset,
                        ze_memory_access_attribute_t access) {
  Heap& heap = state().heap;
  const auto& physical = object<PhysicalMemory>(handle);
  const Range range{address_of(pointer), size};
  if (access > ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY) return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  if ((range.base | size | offset) % physical.page() != 0) return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
  Reservation* reservation = reservation_of(range);
  const bool mapped = reservation != nullptr && heap.first_in(range) == nullptr &&
                      Range{0, physical.size}.covers({offset, size}) &&
                      heap.map_file(heap.host_view(range), physical.file, offset);
  if (!mapped) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const bool is_on_host = physical.device == nullptr;
  Allocation& mapping = heap.insert(
      {{.base = range.base, .size = size, .type = is_on_host ? ZE_MEMORY_TYPE_HOST : ZE_MEMORY_TYPE_DEVICE},
       Origin::virtual_map,
       physical.device});
  // Every reserved range lies among the device's addresses, which the host cannot touch otherwise.
  mapping.mapped_to_host = is_on_host;
  if (is_on_host) heap.protection().open(heap.host_view(range));
  record_access(*reservation, range, access);
  return ZE_RESULT_SUCCESS;
}

ze_result_t unmap_virtual(ze_context_handle_t /*context*/, const void* pointer, std::size_t size) {
  Heap& heap = state().heap;
  while (Allocation* mapping = heap.first_in({address_of(pointer), size})) {
    if (mapping->origin != Origin::virtual_map) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    record_access(*reservation_of(mapping->range()), mapping->range(), ZE_MEMORY_ACCESS_ATTRIBUTE_NONE);
    heap.unmap_file(heap.host_view(mapping->range()));
    heap.release(*mapping);
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_access(ze_context_handle_t /*context*/, const void* pointer, std::size_t size,
                       ze_memory_access_attribute_t access) {
  if (access > ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY) return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  const Range range{address_of(pointer), size};
  const ze_result_t result = check_pages(range);
  if (result == ZE_RESULT_SUCCESS) record_access(*reservation_of(range), range, access);
  return result;
}

ze_result_t get_access(ze_context_handle_t /*context*/, const void* pointer, std::size_t size,
                       ze_memory_access_attribute_t* access, std::size_t* same_size) {
  const Range range{address_of(pointer), size};
  if (const ze_result_t result = check_pages(range); result != ZE_RESULT_SUCCESS) return result;
  const auto& runs = reservation_of(range)->access_from;
  const auto next = runs.upper_bound(range.base);
  *access = std::prev(next)->second;
  const auto other = std::find_if(next, runs.end(), [&](const auto& run) { return run.second != *access; });
  *same_size = other != runs.end() ? std::min(other->first - range.base, size) : size;
  return ZE_RESULT_SUCCESS;
}

ze_result_t free_virtual(ze_context_handle_t context, const void* pointer, std::size_t size) {
  const Reservation* reservation = reservation_of({address_of(pointer), size});
  if (reservation == nullptr || reservation->range.size != size) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  unmap_virtual(context, pointer, size);
  state().reservations.erase(state().reservations.begin() + (reservation - state().reservations.data()));
  state().heap.device_arena().give_back({state().heap.host_view(address_of(pointer)), size});
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_physical_memory(Table table) {
  table.as<ze_physical_mem_dditable_t>().pfnCreate = entry<create_physical>;
  table.as<ze_physical_mem_dditable_t>().pfnDestroy = entry<destroy_physical>;
}

void fill_virtual_memory(Table table) {
  auto& memory = table.as<ze_virtual_mem_dditable_t>();
  memory.pfnQueryPageSize = entry<query_page_size>;
  memory.pfnReserve = entry<reserve_virtual>;
  memory.pfnFree = entry<free_virtual>;
  memory.pfnMap = entry<map_virtual>;
  memory.pfnUnmap = entry<unmap_virtual>;
  memory.pfnSetAccessAttribute = entry<set_access>;
  memory.pfnGetAccessAttribute = entry<get_access>;
}

}  // namespace zemem::sim
