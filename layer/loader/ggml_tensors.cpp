// ggml's structs change often, so this reads tensors only through ggml's exported functions. Views need no
// tracking: another function places them, and always inside the tensor that they view.
#include "ggml_tensors.hpp"

#include "original_function.hpp"

namespace zemem::dispatch {
namespace {

constexpr Interposed tensor_alloc{
    "ggml_backend_tensor_alloc",
    {"ggml_backend_buffer_get_alloc_size", "ggml_get_name", "ggml_backend_buffer_name"}};
constexpr Interposed buffer_free{"ggml_backend_buffer_free", {}};

}  // namespace

// The result is a status, or in older versions nothing.
ZEMEM_EXPORT int zememPlaceTensor(void* buffer, void* tensor,
                                  void* address) __asm__("ggml_backend_tensor_alloc");
ZEMEM_EXPORT void zememFreeBuffer(void* buffer) __asm__("ggml_backend_buffer_free");

int zememPlaceTensor(void* buffer, void* tensor, void* address) {
  const OriginalFunction original = find_original(tensor_alloc, __builtin_return_address(0));
  auto* size_of = original.helper<std::size_t(void*, void*)>(0);
  auto* name_of_tensor = original.helper<const char*(void*)>(1);
  auto* name_of_buffer = original.helper<const char*(void*)>(2);
  if (buffer != nullptr && tensor != nullptr && size_of != nullptr && name_of_tensor != nullptr &&
      name_of_buffer != nullptr) {
    tell_of_tensors({.buffer = buffer,
                     .buffer_name = name_of_buffer(buffer),
                     .name = name_of_tensor(tensor),
                     .address = address,
                     .size = size_of(buffer, tensor)});
  }
  return original.as<int(void*, void*, void*)>()(buffer, tensor, address);
}

void zememFreeBuffer(void* buffer) {
  tell_of_tensors({.buffer = buffer, .is_buffer_freed = true});
  find_original(buffer_free, __builtin_return_address(0)).as<void(void*)>()(buffer);
}

}  // namespace zemem::dispatch
