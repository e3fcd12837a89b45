// Wraps the entries of the dispatch tables once they are filled. The wrappers make a named function fail or
// be slow, and make objects such as lists take device memory.
#include <algorithm>
#include <chrono>
#include <thread>
#include <unordered_map>

#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

// Like a real driver, the simulator has some memory set aside for objects. Each object beyond this many takes
// a page of the device's total.
constexpr std::size_t objects_set_aside = 64;

struct Objects {
  std::size_t count = 0;
  std::unordered_map<const void*, Device*> charged;
};

Objects& objects() {
  static auto* const all = new Objects;
  return *all;
}

ze_result_t injected_result(std::string_view function) {
  State& sim = state();
  std::unique_lock held(sim.lock);
  NamedCall& failing = sim.config.fail_function;
  if (function == failing.name && (failing.number == 0 || ++failing.calls == failing.number)) {
    ++sim.counters.injected_failures;
    return sim.config.fail_result;
  }
  if (function != sim.config.slow_function.name) return ZE_RESULT_SUCCESS;
  const std::chrono::milliseconds delay(std::max<std::uint64_t>(sim.config.slow_function.number, 1));
  held.unlock();
  std::this_thread::sleep_for(delay);
  return ZE_RESULT_SUCCESS;
}

// Kernels and event pools have no single device, so they are charged to the first.
template <typename... Arguments>
Device* root_among(Arguments... arguments) {
  Device* root = &state().devices.front();
  const auto consider = [&](auto argument) {
    if constexpr (std::is_same_v<decltype(argument), ze_device_handle_t>)
      root = object<Device>(argument).root;
  };
  (consider(arguments), ...);
  return root;
}

template <typename Handle, typename... Arguments>
ze_result_t create_object(ze_result_t (*create)(Arguments...), Arguments... arguments) {
  std::unique_lock held(state().lock);
  Device* root = objects().count >= objects_set_aside ? root_among(arguments...) : nullptr;
  if (root != nullptr && !state().heap.charge(root, device_page_size))
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  held.unlock();
  const ze_result_t result = create(arguments...);
  held.lock();
  if (result == ZE_RESULT_SUCCESS) {
    ++objects().count;
    if (root != nullptr) objects().charged[*std::get<Handle*>(std::tuple(arguments...))] = root;
  } else if (root != nullptr) {
    state().heap.refund(root, device_page_size);
  }
  return result;
}

void forget_object(const void* handle) {
  const std::lock_guard held(state().lock);
  objects().count -= std::min<std::size_t>(objects().count, 1);  // a cloned list was never counted
  if (const auto entry = objects().charged.extract(handle))
    state().heap.refund(entry.mapped(), device_page_size);
}

// What an entry does to objects: nothing, destroy one, or (as a handle's type) create one.
struct Plain;
struct Destroys;

template <auto member, typename Role, typename = decltype(member)>
struct Wrapper;

template <auto member, typename Role, typename Entries, typename... Arguments>
struct Wrapper<member, Role, ze_result_t (*Entries::*)(Arguments...)> {
  static void install(Table table, std::string_view function) {
    auto& slot = table.as<Entries>().*member;
    if (inner == nullptr) {
      inner = slot;
      name = function;
    }
    slot = call;
  }

  static ze_result_t call(Arguments... arguments) noexcept {
    if (const ze_result_t result = injected_result(name); result != ZE_RESULT_SUCCESS) return result;
    if constexpr (std::is_same_v<Role, Destroys>) forget_object(arguments...);
    if constexpr (!std::is_pointer_v<Role>) {
      return inner(arguments...);
    } else {
      try {
        return create_object<Role>(inner, arguments...);
      } catch (const std::bad_alloc&) {
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
      }
    }
  }

  static inline ze_result_t (*inner)(Arguments...) = nullptr;
  static inline std::string_view name;
};

struct Injectable {
  std::string_view table;
  std::string_view function;
  void (*install)(Table, std::string_view);
};

#define ENTRY(Name, entries, Verb, Role) \
  Injectable { "ze" #Name, "ze" #Name #Verb, Wrapper<&ze_##entries##_dditable_t::pfn##Verb, Role>::install }

constexpr std::array injectables{
    ENTRY(Context, context, Create, Plain),
    ENTRY(Context, context, MakeMemoryResident, Plain),
    ENTRY(Context, context, EvictMemory, Plain),
    ENTRY(Mem, mem, AllocDevice, Plain),
    ENTRY(Mem, mem, AllocShared, Plain),
    ENTRY(Mem, mem, AllocHost, Plain),
    ENTRY(Mem, mem, Free, Plain),
    ENTRY(Mem, mem, GetIpcHandle, Plain),
    ENTRY(Mem, mem, OpenIpcHandle, Plain),
    ENTRY(PhysicalMem, physical_mem, Create, Plain),
    ENTRY(VirtualMem, virtual_mem, Reserve, Plain),
    ENTRY(VirtualMem, virtual_mem, Map, Plain),
    ENTRY(Image, image, Create, Plain),
    ENTRY(CommandQueue, command_queue, Create, ze_command_queue_handle_t),
    ENTRY(CommandQueue, command_queue, Destroy, Destroys),
    ENTRY(CommandQueue, command_queue, ExecuteCommandLists, Plain),
    ENTRY(CommandQueue, command_queue, Synchronize, Plain),
    ENTRY(CommandList, command_list, Create, ze_command_list_handle_t),
    ENTRY(CommandList, command_list, CreateImmediate, ze_command_list_handle_t),
    ENTRY(CommandList, command_list, Destroy, Destroys),
    ENTRY(CommandList, command_list, Close, Plain),
    ENTRY(CommandList, command_list, Reset, Plain),
    ENTRY(CommandList, command_list, AppendBarrier, Plain),
    ENTRY(CommandList, command_list, AppendSignalEvent, Plain),
    ENTRY(CommandList, command_list, AppendMemoryCopy, Plain),
    ENTRY(CommandList, command_list, AppendMemoryFill, Plain),
    ENTRY(CommandList, command_list, AppendLaunchKernel, Plain),
    ENTRY(EventPool, event_pool, Create, ze_event_pool_handle_t),
    ENTRY(EventPool, event_pool, Destroy, Destroys),
    ENTRY(Event, event, Create, Plain),
    ENTRY(Event, event, HostSynchronize, Plain),
    ENTRY(Fence, fence, Create, Plain),
    ENTRY(Fence, fence, HostSynchronize, Plain),
    ENTRY(Module, module, Create, ze_module_handle_t),
    ENTRY(Module, module, Destroy, Destroys),
    ENTRY(Kernel, kernel, Create, ze_kernel_handle_t),
    ENTRY(Kernel, kernel, Destroy, Destroys),
};

#undef ENTRY

}  // namespace

void wrap_entries(std::string_view name, Table table) {
  for (const Injectable& injectable : injectables) {
    if (injectable.table == name) injectable.install(table, injectable.function);
  }
}

std::vector<std::string_view> injectable_functions() {
  std::vector<std::string_view> names(injectables.size());
  std::ranges::transform(injectables, names.begin(), &Injectable::function);
  return names;
}

}  // namespace zemem::sim
