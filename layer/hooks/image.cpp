// The Image, ImageExp and Sampler tables, and the CommandList table's copies between images and memory.
#include "hooks/command_list.hpp"
#include "runtime/process_life.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::List;

ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t* desc,
                         ze_image_handle_t* image) {
  const auto in_driver = [&] { return next_of<create_image>(context, device, desc, image); };
  if (context == nullptr || desc == nullptr || image == nullptr) return in_driver();
  watch_exit();
  return run_hook([&] { return runtime().images.create(context, device, *desc, image, in_driver); });
}

ze_result_t destroy_image(ze_image_handle_t image) {
  return run_hook([&] { return runtime().images.destroy(image); });
}

ze_result_t append_image_copy(const Append& call, const ImageCopy& copy, PooledOperands::Command command) {
  Images& images = runtime().images;
  const auto instead = [&](PooledOperands& operands) {
    return operands.copy_image(call.list, copy.access, copy.memory, images.exact_region(copy), call.signals,
                               command);
  };
  return append(
      call, [&](CommandCheck& check) { images.describe_copy(check, copy); }, instead,
      [&] { return command(pointer_to(copy.memory), call.signals); });
}

ze_result_t image_to_memory(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                            Event signal, std::uint32_t count, Event* waits) {
  return append_image_copy({"zeCommandListAppendImageCopyToMemory", list, signals_of(signal, count, waits)},
                           {Access::write, address_of(to), image, part},
                           [&](void* memory, const Signals& own) {
                             return next_of<image_to_memory>(list, memory, image, part, own.signal,
                                                             own.wait_count(), own.wait_events());
                           });
}

ze_result_t image_from_memory(List list, ze_image_handle_t image, const void* from,
                              const ze_image_region_t* part, Event signal, std::uint32_t count,
                              Event* waits) {
  return append_image_copy({"zeCommandListAppendImageCopyFromMemory", list, signals_of(signal, count, waits)},
                           {Access::read, address_of(from), image, part},
                           [&](void* memory, const Signals& own) {
                             return next_of<image_from_memory>(list, image, memory, part, own.signal,
                                                               own.wait_count(), own.wait_events());
                           });
}

ze_result_t image_to_pitched(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                             std::uint32_t row_pitch, std::uint32_t slice_pitch, Event signal,
                             std::uint32_t count, Event* waits) {
  return append_image_copy(
      {"zeCommandListAppendImageCopyToMemoryExt", list, signals_of(signal, count, waits)},
      {Access::write, address_of(to), image, part, row_pitch, slice_pitch},
      [&](void* memory, const Signals& own) {
        return next_of<image_to_pitched>(list, memory, image, part, row_pitch, slice_pitch, own.signal,
                                         own.wait_count(), own.wait_events());
      });
}

ze_result_t image_from_pitched(List list, ze_image_handle_t image, const void* from,
                               const ze_image_region_t* part, std::uint32_t row_pitch,
                               std::uint32_t slice_pitch, Event signal, std::uint32_t count, Event* waits) {
  return append_image_copy(
      {"zeCommandListAppendImageCopyFromMemoryExt", list, signals_of(signal, count, waits)},
      {Access::read, address_of(from), image, part, row_pitch, slice_pitch},
      [&](void* memory, const Signals& own) {
        return next_of<image_from_pitched>(list, image, memory, part, row_pitch, slice_pitch, own.signal,
                                           own.wait_count(), own.wait_events());
      });
}

}  // namespace

void hook_image_copies(const HookTable& table) {
  using Table = ze_command_list_dditable_t;
  table.hook<image_to_memory>(ZEMEM_ENTRY(Table, pfnAppendImageCopyToMemory));
  table.hook<image_from_memory>(ZEMEM_ENTRY(Table, pfnAppendImageCopyFromMemory));
  table.hook<image_to_pitched>(ZEMEM_ENTRY(Table, pfnAppendImageCopyToMemoryExt, 3));
  table.hook<image_from_pitched>(ZEMEM_ENTRY(Table, pfnAppendImageCopyFromMemoryExt, 3));
}

ZEMEM_HOOK_TABLE(Image) {
  table.hook<create_image>(ZEMEM_ENTRY(ze_image_dditable_t, pfnCreate));
  table.hook(ZEMEM_ENTRY(ze_image_dditable_t, pfnDestroy), destroy_image, next::destroy_image);
  table.watch<"zeImageViewCreateExt", Repeat::safe>(newer_entry::zeImageViewCreateExt);
}

ZEMEM_HOOK_TABLE(ImageExp) {
  using Table = ze_image_exp_dditable_t;
  table.keep(ZEMEM_ENTRY(Table, pfnGetMemoryPropertiesExp, 2), next::image_memory);
  table.watch<"zeImageViewCreateExp", Repeat::safe>(ZEMEM_ENTRY(Table, pfnViewCreateExp, 2));
}

ZEMEM_HOOK_TABLE(Sampler) {
  table.watch<"zeSamplerCreate", Repeat::safe>(ZEMEM_ENTRY(ze_sampler_dditable_t, pfnCreate));
}

}  // namespace zemem
