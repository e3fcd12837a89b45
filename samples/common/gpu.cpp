#include "common/gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "provider/result_name.hpp"

namespace zemem::samples {
namespace {

// Level Zero's way to list things: ask for the count, then for the items.
template <typename Item, typename Query>
std::vector<Item> list_of(std::string_view call, Query query) {
  std::uint32_t count = 0;
  require(query(&count, nullptr), call);
  std::vector<Item> items(count);
  require(query(&count, items.data()), call);
  return items;
}

}  // namespace

void require(ze_result_t result, std::string_view call) {
  if (result == ZE_RESULT_SUCCESS) return;
  throw std::runtime_error(fmt::format("{} failed: {}", call, name_of(result)));
}

Gpu::Gpu(std::uint64_t index) {
  if (const ze_result_t result = zeInit(0); result != ZE_RESULT_SUCCESS) {
    throw std::runtime_error(
        fmt::format("no Level Zero driver found a device (zeInit gave {}). Without a GPU, start this "
                    "program with: zemem run --simulate --",
                    name_of(result)));
  }
  std::uint64_t seen = 0;
  for (ze_driver_handle_t candidate : list_of<ze_driver_handle_t>("zeDriverGet", zeDriverGet)) {
    const auto devices = [&](auto count, auto items) { return zeDeviceGet(candidate, count, items); };
    for (ze_device_handle_t found : list_of<ze_device_handle_t>("zeDeviceGet", devices)) {
      if (seen++ != index) continue;
      driver = candidate;
      device = found;
    }
  }
  if (device == nullptr) {
    throw BadValue(
        fmt::format("there is no device {}: found {}, numbered from 0", index, counted(seen, "device")));
  }
  require(zeDeviceGetProperties(device, &properties), "zeDeviceGetProperties");
  const ze_context_desc_t description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  require(zeContextCreate(driver, &description, &context), "zeContextCreate");
}

Gpu::~Gpu() { zeContextDestroy(context); }

bool Gpu::has_extension(std::string_view name) const {
  const auto extensions = list_of<ze_driver_extension_properties_t>(
      "zeDriverGetExtensionProperties",
      [&](auto count, auto items) { return zeDriverGetExtensionProperties(driver, count, items); });
  return std::ranges::any_of(extensions, [&](const auto& extension) { return extension.name == name; });
}

Copier::Copier(const Gpu& gpu) {
  const ze_command_queue_desc_t queue{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  require(zeCommandQueueCreate(gpu.context, gpu.device, &queue, &queue_), "zeCommandQueueCreate");
  const ze_command_list_desc_t list{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
  const ze_result_t result = zeCommandListCreate(gpu.context, gpu.device, &list, &list_);
  if (result != ZE_RESULT_SUCCESS) zeCommandQueueDestroy(queue_);
  require(result, "zeCommandListCreate");
}

Copier::~Copier() {
  zeCommandListDestroy(list_);
  zeCommandQueueDestroy(queue_);
}

void Copier::append(void* destination, const void* source, Bytes size) {
  require(zeCommandListAppendMemoryCopy(list_, destination, source, size, nullptr, 0, nullptr),
          "zeCommandListAppendMemoryCopy");
}

void Copier::finish() {
  require(zeCommandListClose(list_), "zeCommandListClose");
  require(zeCommandQueueExecuteCommandLists(queue_, 1, &list_, nullptr), "zeCommandQueueExecuteCommandLists");
  require(zeCommandQueueSynchronize(queue_, UINT64_MAX), "zeCommandQueueSynchronize");
  require(zeCommandListReset(list_), "zeCommandListReset");
}

bool Copier::copies_execute() {
  const std::vector<std::uint8_t> source(64, 1);
  std::vector<std::uint8_t> destination(source.size());
  append(destination.data(), source.data(), source.size());
  finish();
  return destination == source;
}

}  // namespace zemem::samples
