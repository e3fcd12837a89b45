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

auto touching(Access access, const void* memory, ze_image_handle_t image, const ze_image_region_t* part,
              Bytes row_pitch = 0, Bytes slice_pitch = 0) {
  return [=](CommandCheck& check) {
    runtime().images.describe_copy(check, {access, address_of(memory), image, part, row_pitch, slice_pitch});
  };
}

ze_result_t image_to_memory(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                            Event signal, std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendImageCopyToMemory", list, signals_of(signal, count, waits)},
                touching(Access::write, to, image, part),
                [&] { return next_of<image_to_memory>(list, to, image, part, signal, count, waits); });
}

ze_result_t image_from_memory(List list, ze_image_handle_t image, const void* from,
                              const ze_image_region_t* part, Event signal, std::uint32_t count,
                              Event* waits) {
  return append({"zeCommandListAppendImageCopyFromMemory", list, signals_of(signal, count, waits)},
                touching(Access::read, from, image, part),
                [&] { return next_of<image_from_memory>(list, image, from, part, signal, count, waits); });
}

ze_result_t image_to_pitched(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                             std::uint32_t row_pitch, std::uint32_t slice_pitch, Event signal,
                             std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendImageCopyToMemoryExt", list, signals_of(signal, count, waits)},
                touching(Access::write, to, image, part, row_pitch, slice_pitch), [&] {
                  return next_of<image_to_pitched>(list, to, image, part, row_pitch, slice_pitch, signal,
                                                   count, waits);
                });
}

ze_result_t image_from_pitched(List list, ze_image_handle_t image, const void* from,
                               const ze_image_region_t* part, std::uint32_t row_pitch,
                               std::uint32_t slice_pitch, Event signal, std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendImageCopyFromMemoryExt", list, signals_of(signal, count, waits)},
                touching(Access::read, from, image, part, row_pitch, slice_pitch), [&] {
                  return next_of<image_from_pitched>(list, image, from, part, row_pitch, slice_pitch, signal,
                                                     count, waits);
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
