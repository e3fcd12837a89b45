#include "support/gpu.hpp"

#include <array>
#include <cstdio>
#include <stdexcept>

namespace zemem::test {
namespace {

template <typename Item, typename Get>
std::vector<Item> list_of(Get get) {
  std::uint32_t count = 0;
  REQUIRE_ZE(get(&count, static_cast<Item*>(nullptr)));
  std::vector<Item> items(count);
  REQUIRE_ZE(get(&count, items.data()));
  return items;
}

}  // namespace

std::string name_of(Kind kind) {
  return std::array{"device", "host", "shared"}.at(static_cast<std::size_t>(kind));
}

void require(ze_result_t result, const char* call) {
  if (result == ZE_RESULT_SUCCESS) return;
  std::array<char, 32> code{};
  std::snprintf(code.data(), code.size(), " gave %#x", result);
  throw std::runtime_error(call + std::string(code.data()));
}

Data pattern(std::size_t size, std::uint64_t seed) {
  Data data(size);
  std::uint64_t value = (seed + 1) * 0x9e3779b97f4a7c15;
  for (std::uint8_t *byte = data.data(), *end = byte + size; byte != end; ++byte) {
    value = value * 6364136223846793005 + 1442695040888963407;
    *byte = static_cast<std::uint8_t>(value >> 56);
  }
  return data;
}

ze_result_t append_copy(ze_command_list_handle_t list, void* to, const void* from, std::size_t size) {
  return zeCommandListAppendMemoryCopy(list, to, from, size, nullptr, 0, nullptr);
}

ze_result_t append_fill(ze_command_list_handle_t list, void* to, std::size_t size) {
  static constexpr std::uint8_t value = 1;
  return zeCommandListAppendMemoryFill(list, to, &value, 1, size, nullptr, 0, nullptr);
}

void aim_store(ze_kernel_handle_t kernel, void* pointer, std::int64_t byte_offset, std::uint8_t value) {
  REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 0, sizeof pointer, &pointer));
  REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 1, sizeof byte_offset, &byte_offset));
  REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 2, sizeof value, &value));
}

Gpu::Gpu(std::uint32_t driver_index) {
  REQUIRE_ZE(zeInit(0));
  driver = list_of<ze_driver_handle_t>(zeDriverGet).at(driver_index);
  devices = list_of<ze_device_handle_t>([&](auto... rest) { return zeDeviceGet(driver, rest...); });
  device = devices.at(0);
  context = new_context();
}

Gpu::~Gpu() { destroy_context(); }

void Gpu::destroy_context() {
  for (; !clean_ups_.empty(); clean_ups_.pop_back()) clean_ups_.back()();
  if (context != nullptr) zeContextDestroy(context);
  context = nullptr;
  list_ = nullptr;
  queue_ = nullptr;
  store_ = nullptr;
}

template <typename Handle>
Handle Gpu::own(Handle handle, ze_result_t (*destroy)(Handle)) {
  clean_ups_.emplace_back([=] { destroy(handle); });
  return handle;
}

template <typename Function>
Function* Gpu::required_extension(const char* name) const {
  if (auto* function = extension<Function>(name)) return function;
  throw std::runtime_error(std::string("there is no extension function ") + name);
}

ze_result_t Gpu::try_allocate(Kind kind, std::size_t size, void** block, const Extras& extras) const {
  const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, extras.device_next,
                                             extras.device_flags, extras.ordinal};
  const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, extras.host_next,
                                         extras.host_flags};
  auto* in = extras.context != nullptr ? extras.context : context;
  auto* on = extras.device != nullptr ? extras.device : device;
  if (kind == Kind::device) return zeMemAllocDevice(in, &on_device, size, extras.alignment, on, block);
  if (kind == Kind::host) return zeMemAllocHost(in, &on_host, size, extras.alignment, block);
  return zeMemAllocShared(in, &on_device, &on_host, size, extras.alignment, extras.no_device ? nullptr : on,
                          block);
}

void* Gpu::allocate(Kind kind, std::size_t size, const Extras& extras) const {
  void* block = nullptr;
  REQUIRE_ZE(try_allocate(kind, size, &block, extras));
  return block;
}

void Gpu::free(void* block) const { REQUIRE_ZE(zeMemFree(context, block)); }

ze_result_t Gpu::free_ext(void* block, std::uint32_t policy) const {
  const ze_memory_free_ext_desc_t desc{ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, nullptr, policy};
  return zeMemFreeExt(context, &desc, block);
}

Properties Gpu::properties(const void* pointer) const {
  ze_memory_allocation_properties_t found{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  ze_device_handle_t owner = nullptr;
  REQUIRE_ZE(zeMemGetAllocProperties(context, pointer, &found, &owner));
  return {found.type, found.id, found.pageSize, owner};
}

Range Gpu::range(const void* pointer) const {
  void* base = nullptr;
  std::size_t size = 0;
  if (zeMemGetAddressRange(context, pointer, &base, &size) != ZE_RESULT_SUCCESS) return {};
  return {address_of(base), size};
}

void Gpu::copy(void* to, const void* from, std::size_t size) {
  REQUIRE_ZE(append_copy(list(), to, from, size));
}

void Gpu::fill(void* to, std::uint8_t value, std::size_t size) {
  REQUIRE_ZE(zeCommandListAppendMemoryFill(list(), to, &value, 1, size, nullptr, 0, nullptr));
}

Data Gpu::read(const void* from, std::size_t size) {
  Data data(size);
  copy(data.data(), from, size);
  return data;
}

ze_result_t Gpu::store(void* pointer, std::int64_t byte_offset, std::uint8_t value) {
  if (store_ == nullptr) store_ = new_kernel("store");
  aim_store(store_, pointer, byte_offset, value);
  return zeCommandListAppendLaunchKernel(list(), store_, &one_group, nullptr, 0, nullptr);
}

ze_command_list_handle_t Gpu::list() {
  if (list_ == nullptr) list_ = new_immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  return list_;
}

ze_command_list_handle_t Gpu::new_list(const void* next) {
  const ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, next};
  ze_command_list_handle_t made = nullptr;
  REQUIRE_ZE(zeCommandListCreate(context, device, &desc, &made));
  return own(made, zeCommandListDestroy);
}

ze_command_list_handle_t Gpu::new_immediate_list(ze_command_queue_mode_t mode) {
  const ze_command_queue_desc_t desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = mode};
  ze_command_list_handle_t made = nullptr;
  REQUIRE_ZE(zeCommandListCreateImmediate(context, device, &desc, &made));
  return own(made, zeCommandListDestroy);
}

ze_command_list_handle_t Gpu::new_in_order_list(std::uint32_t ordinal) {
  const ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, nullptr, ordinal,
                                    newer::in_order_list_flag};
  ze_command_list_handle_t made = nullptr;
  REQUIRE_ZE(zeCommandListCreate(context, device, &desc, &made));
  return own(made, zeCommandListDestroy);
}

ze_command_list_handle_t Gpu::new_in_order_immediate_list(std::uint32_t ordinal) {
  const ze_command_queue_desc_t desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = ordinal,
                                     .flags = newer::in_order_flag,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  ze_command_list_handle_t made = nullptr;
  REQUIRE_ZE(zeCommandListCreateImmediate(context, device, &desc, &made));
  return own(made, zeCommandListDestroy);
}

ze_command_queue_handle_t Gpu::new_queue(std::uint32_t ordinal) {
  const ze_command_queue_desc_t desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = ordinal,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  ze_command_queue_handle_t made = nullptr;
  REQUIRE_ZE(zeCommandQueueCreate(context, device, &desc, &made));
  return own(made, zeCommandQueueDestroy);
}

ze_event_handle_t Gpu::new_event() {
  const ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                       ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
  ze_event_pool_handle_t pool = nullptr;
  REQUIRE_ZE(zeEventPoolCreate(context, &pool_desc, 0, nullptr, &pool));
  const ze_event_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST};
  ze_event_handle_t made = nullptr;
  REQUIRE_ZE(zeEventCreate(own(pool, zeEventPoolDestroy), &desc, &made));
  return own(made, zeEventDestroy);
}

ze_event_handle_t Gpu::new_counter_based_event() {
  auto* create = required_extension<std::remove_pointer_t<newer::CreateCounterBasedEvent>>(
      newer_extension::zexCounterBasedEventCreate2.name);
  ze_event_handle_t made = nullptr;
  REQUIRE_ZE(create(context, device, nullptr, &made));
  return own(made, zeEventDestroy);
}

ze_module_handle_t Gpu::new_module(const char* build_flags, std::string_view spirv) {
  const ze_module_desc_t desc{ZE_STRUCTURE_TYPE_MODULE_DESC,
                              nullptr,
                              ZE_MODULE_FORMAT_IL_SPIRV,
                              spirv.size(),
                              reinterpret_cast<const std::uint8_t*>(spirv.data()),
                              build_flags};
  ze_module_handle_t made = nullptr;
  REQUIRE_ZE(zeModuleCreate(context, device, &desc, &made, nullptr));
  return own(made, zeModuleDestroy);
}

ze_kernel_handle_t Gpu::new_kernel(const char* name, ze_module_handle_t module) {
  const ze_kernel_desc_t desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, name};
  ze_kernel_handle_t made = nullptr;
  REQUIRE_ZE(zeKernelCreate(module != nullptr ? module : new_module(), &desc, &made));
  return own(made, zeKernelDestroy);
}

ze_context_handle_t Gpu::new_context() const {
  const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_context_handle_t made = nullptr;
  REQUIRE_ZE(zeContextCreate(driver, &desc, &made));
  return made;
}

ze_result_t Gpu::execute(ze_command_list_handle_t recorded) {
  if (queue_ == nullptr) queue_ = new_queue();
  REQUIRE_ZE(zeCommandListClose(recorded));
  const ze_result_t result = zeCommandQueueExecuteCommandLists(queue_, 1, &recorded, nullptr);
  return result != ZE_RESULT_SUCCESS ? result : zeCommandQueueSynchronize(queue_, UINT64_MAX);
}

std::vector<ze_device_handle_t> Gpu::sub_devices() const {
  return list_of<ze_device_handle_t>([&](auto... rest) { return zeDeviceGetSubDevices(device, rest...); });
}

ze_device_properties_t Gpu::device_properties() const {
  ze_device_properties_t found{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  REQUIRE_ZE(zeDeviceGetProperties(device, &found));
  return found;
}

std::uint64_t Gpu::total_memory() const {
  std::uint32_t count = 1;
  ze_device_memory_properties_t memory{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
  REQUIRE_ZE(zeDeviceGetMemoryProperties(device, &count, &memory));
  return memory.totalSize;
}

zemem_stats_t Gpu::stats() const {
  zemem_stats_t found{sizeof found};
  REQUIRE_ZE(
      required_extension<ze_result_t(ze_device_handle_t, zemem_stats_t*)>("zememGetStats")(nullptr, &found));
  return found;
}

std::uint64_t Gpu::trim() const {
  std::uint64_t released = 0;
  REQUIRE_ZE(required_extension<ze_result_t(std::uint64_t*)>("zememTrim")(&released));
  return released;
}

sim::Counters Gpu::counters() const {
  sim::Counters found{};
  REQUIRE_ZE(required_extension<sim::CountersFunction>("zememSimCounters")(&found));
  return found;
}

sim::AllocationFacts Gpu::facts(const void* pointer) const {
  sim::AllocationFacts found{};
  required_extension<sim::DescribeFunction>("zememSimDescribe")(pointer, &found);
  return found;
}

void Gpu::set(const char* variable, const std::string& value) const {
  REQUIRE_ZE(required_extension<sim::SetFunction>("zememSimSet")(variable, value.c_str()));
}

}  // namespace zemem::test
