// Memory that lives in a file, so that other processes can open it.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "simulator/faults/watch.hpp"
#include "simulator/intel_builds.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

// The first page of an exported file. The allocation's pages follow.
struct FileHeader {
  std::array<char, 8> mark;
  Bytes size;
  Bytes skew;
  ze_memory_type_t type;
};
constexpr std::array<char, 8> file_mark{"zememfd"};

// It names the whole allocation. Newer builds of Intel's driver have an offset in the same place, which they
// set for blocks of their own pool.
struct IpcHandle {
  int file;
  pid_t owner;
  Bytes offset = 0;
};

IpcHandle unpack(const ze_ipc_mem_handle_t& handle) {
  IpcHandle unpacked{};
  std::memcpy(&unpacked, handle.data, sizeof unpacked);
  return unpacked;
}

ze_result_t pack_handle(ze_context_handle_t /*context*/, std::uint64_t file, ze_ipc_mem_handle_t* handle) {
  const IpcHandle packed{static_cast<int>(file), getpid()};
  *handle = {};
  std::memcpy(handle->data, &packed, sizeof packed);
  return ZE_RESULT_SUCCESS;
}

ze_result_t file_of_handle(ze_context_handle_t /*context*/, ze_ipc_mem_handle_t handle, std::uint64_t* file) {
  *file = static_cast<std::uint64_t>(unpack(handle).file);
  return ZE_RESULT_SUCCESS;
}

bool write_at(int file, Bytes offset, const void* bytes, Bytes size) {
  return pwrite(file, bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

// Pages of zeroes are left out, so that they take no memory in the file either.
bool copy_used_pages(Range pages, int file, Bytes start) {
  static constexpr std::array<char, page_size> zeroes{};
  for (Bytes offset = 0; offset < pages.size; offset += page_size) {
    const void* page = pointer_to(pages.base + offset);
    if (std::memcmp(page, zeroes.data(), page_size) != 0 && !write_at(file, start + offset, page, page_size))
      return false;
  }
  return true;
}

ze_result_t get_ipc_handle(ze_context_handle_t context, const void* pointer, ze_ipc_mem_handle_t* handle) {
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr || allocation->pages.size == 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const int file = export_file(*allocation);
  return file < 0 ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : pack_handle(context, file, handle);
}

ze_result_t get_ipc_handle_with(ze_context_handle_t context, const void* pointer, void* /*next*/,
                                ze_ipc_mem_handle_t* handle) {
  return get_ipc_handle(context, pointer, handle);
}

ze_result_t get_ipc_handles(ze_context_handle_t context, const void* pointer, std::uint32_t* count,
                            ze_ipc_mem_handle_t* handles) {
  if (state().heap.live(pointer) == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *count = 1;
  return handles == nullptr ? ZE_RESULT_SUCCESS : get_ipc_handle(context, pointer, handles);
}

ze_result_t open_ipc_handle(ze_context_handle_t /*context*/, ze_device_handle_t device,
                            ze_ipc_mem_handle_t handle, ze_ipc_memory_flags_t /*flags*/, void** pointer) {
  const auto [number, owner, offset] = unpack(handle);
  const std::string path = "/proc/" + std::to_string(owner) + "/fd/" + std::to_string(number);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const ze_result_t result = import_file(file, &object<Device>(device), pointer);
  close(file);
  if (result == ZE_RESULT_SUCCESS && ipc_handles_have_offsets())
    *pointer = pointer_to(address_of(*pointer) + offset);
  return result;
}

// With two drivers an extension function gets the loader's device handle, so this one ignores it.
ze_result_t open_ipc_handles(ze_context_handle_t context, ze_device_handle_t /*device*/, std::uint32_t count,
                             ze_ipc_mem_handle_t* handles, ze_ipc_memory_flags_t flags, void** pointer) {
  if (count != 1) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  auto* first_device = reinterpret_cast<ze_device_handle_t>(&state().devices.front());
  return open_ipc_handle(context, first_device, *handles, flags, pointer);
}

}  // namespace

// Moves the allocation's pages into a file, which is then mapped in their place.
int export_file(Allocation& allocation) {
  const Range pages = allocation.pages;
  if (allocation.file >= 0 || pages.size == 0 || allocation.aliases) return allocation.file;
  const int file = Arena::create_file(page_size + pages.size);
  const FileHeader header{file_mark, allocation.size, state().heap.host_view(allocation.base) - pages.base,
                          allocation.type};
  const bool host_can_write = allocation.type != ZE_MEMORY_TYPE_DEVICE || allocation.mapped_to_host;
  if (host_can_write || state().scheduler.has_running_work()) catch_faults_in_closed_pages();
  const bool moved =
      write_at(file, 0, &header, sizeof header) && state().heap.protection().while_frozen(pages, [&] {
        return copy_used_pages(pages, file, page_size) && Arena::map_file(pages, file, page_size);
      });
  if (!moved) {
    close(file);
    return -1;
  }
  allocation.exported = true;
  state().heap.unset_bytes().forget(pages);
  return allocation.file = file;
}

ze_result_t import_file(int file, Device* device, void** pointer) {
  FileHeader header{};
  if (pread(file, &header, sizeof header, 0) != sizeof header || header.mark != file_mark) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  Heap& heap = state().heap;
  Allocation wanted{{.size = header.size, .type = header.type}, Origin::file, device};
  if (!heap.place(wanted, 0, header.skew)) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  Allocation& imported = heap.insert(wanted);
  imported.file = fcntl(file, F_DUPFD_CLOEXEC, 0);
  if (heap.map_file(imported.pages, imported.file, page_size))
    return hand_out(pointer, pointer_to(imported.base));
  heap.release(imported);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

void fill_ipc(Table table) {
  table.as<ze_mem_dditable_t>().pfnGetIpcHandle = entry<get_ipc_handle>;
  table.as<ze_mem_dditable_t>().pfnOpenIpcHandle = entry<open_ipc_handle>;
  table.put(newer_entry::zeMemPutIpcHandle, succeed);
  table.put(newer_entry::zeMemGetIpcHandleWithProperties, entry<get_ipc_handle_with>);
}

void fill_ipc_exp(Table table) {
  table.put(newer_entry::zeMemGetIpcHandleFromFileDescriptorExp, entry<pack_handle>);
  table.put(newer_entry::zeMemGetFileDescriptorFromIpcHandleExp, entry<file_of_handle>);
}

void* ipc_extension(std::string_view name) {
  if (void* found = offer<get_ipc_handles>(newer_extension::zexMemGetIpcHandles, name)) return found;
  return offer<open_ipc_handles>(newer_extension::zexMemOpenIpcHandles, name);
}

}  // namespace zemem::sim
