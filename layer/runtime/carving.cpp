#include "runtime/carving.hpp"

#include <cstring>

namespace zemem {
namespace {

std::string copy_of_name(const char* name) {
  constexpr std::size_t longest_name = 200;
  return name == nullptr ? "" : std::string(name, strnlen(name, longest_name));
}

ze_result_t carve(Runtime& layer, CarvedBlock carved) {
  for (Driver* driver : layer.drivers.all()) {
    if (!driver->heap.find_live(carved.range.base)) continue;
    if (layer.services.checks.gives_every_block_a_stack)
      carved.carved_at = layer.diagnostics.stacks.capture();
    return driver->carved.add(std::move(carved));
  }
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

}  // namespace

ze_result_t carve_block(Runtime& layer, const void* pointer, std::size_t size, const char* name) {
  if (pointer == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (size == 0) return ZE_RESULT_ERROR_INVALID_SIZE;
  return carve(layer, {.range = {address_of(pointer), size}, .name = copy_of_name(name)});
}

ze_result_t free_carved_block(Runtime& layer, const void* pointer) {
  if (pointer == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  for (Driver* driver : layer.drivers.all()) {
    if (driver->carved.remove(address_of(pointer)) == ZE_RESULT_SUCCESS) return ZE_RESULT_SUCCESS;
  }
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

// llama.cpp places a thousand tensors for each graph, so tracking them is affordable only in full mode.
void note_tensors(Runtime& layer, const TensorNews& news) {
  if (!layer.services.checks.pads_blocks) return;
  if (news.is_buffer_freed) {
    for (Driver* driver : layer.drivers.all()) driver->carved.remove_tensors_of(news.buffer);
  } else if (news.size != 0) {
    carve(layer, {.range = {address_of(news.address), news.size},
                  .name = copy_of_name(news.name),
                  .buffer = news.buffer,
                  .buffer_name = copy_of_name(news.buffer_name)});
  }
}

}  // namespace zemem
