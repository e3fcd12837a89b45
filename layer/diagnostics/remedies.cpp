#include "diagnostics/remedies.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "format/user_frame.hpp"

namespace zemem {
namespace {

// From the most particular to the least, as PyTorch and buffers lie above the rest of SYCL.
enum class Interface : std::uint8_t { pytorch, sycl_buffer, sycl, openmp };

struct Remedy {
  FindingId id;
  Interface interface;
  std::string_view advice;
};

// clang-format off
constexpr auto remedies = std::to_array<Remedy>({
    {FindingId::leak, Interface::pytorch,
     "PyTorch keeps its memory for reuse: delete the tensors, and call torch.xpu.empty_cache()."},
    {FindingId::leak, Interface::sycl_buffer,
     "Destroy the sycl::buffer or image that this command uses: its memory goes with its last copy."},
    {FindingId::leak, Interface::sycl,
     "Free each block with sycl::free; the end of its queue or context does not."},
    {FindingId::leak, Interface::openmp,
     "Free each block with omp_target_free, or end its mapping with 'target exit data'."},
    {FindingId::interior_free, Interface::sycl,
     "Give sycl::free the pointer that the allocation gave."},
    {FindingId::foreign_free, Interface::sycl,
     "Give sycl::free only what sycl::malloc_device, malloc_host or malloc_shared gave, and only once."},
    {FindingId::context_mismatch, Interface::sycl,
     "Use a queue of the sycl::context that the block was allocated in."},
    {FindingId::out_of_bounds, Interface::sycl,
     "Check the size and the offset: queue::memcpy and memset count bytes, and copy and fill count elements."},
    {FindingId::freed_in_flight, Interface::sycl,
     "sycl::free does not wait: call wait() on the queue or on the command's event first."},
    {FindingId::write_after_free, Interface::sycl,
     "sycl::free does not wait: call wait() on the queue or event that writes the block first."},
});
// clang-format on

bool shows(const snapshot::Stack& stack, Interface interface) {
  // Only what lies between the user's innermost frame and Level Zero.
  const std::span called(stack.begin(), std::ranges::find_if_not(stack, is_runtimes));
  const auto has = [&](RuntimeLibrary runtime) {
    return std::ranges::find(called, std::optional(runtime), runtime_of) != called.end();
  };
  switch (interface) {
    case Interface::pytorch:
      return has(RuntimeLibrary::pytorch);
    case Interface::sycl_buffer:
      // Its memory comes when a command first needs it, and not through the loader's urUSM functions.
      return has(RuntimeLibrary::sycl) && std::ranges::any_of(called, [](const snapshot::Frame& frame) {
               return frame.function.starts_with("urMem") || frame.function.starts_with("urEnqueueMem") ||
                      frame.function.starts_with("urKernelSetArgMemObj") ||
                      frame.function.starts_with("urEnqueueKernelLaunch");
             });
    case Interface::sycl:
      // A kernel's own stack has SYCL's headers in it too, but nothing below them.
      return has(RuntimeLibrary::sycl) && has(RuntimeLibrary::unified_runtime);
    case Interface::openmp:
      return has(RuntimeLibrary::openmp);
  }
  return false;
}

}  // namespace

std::optional<std::string_view> remedy_for(FindingId id, const snapshot::Stack& stack) {
  const auto* remedy = std::ranges::find_if(
      remedies, [&](const Remedy& one) { return one.id == id && shows(stack, one.interface); });
  return remedy == remedies.end() ? std::nullopt : std::optional(remedy->advice);
}

}  // namespace zemem
