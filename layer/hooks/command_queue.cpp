// The CommandQueue table.
#include "hooks/hook_table.hpp"

namespace zemem {
namespace {

using Queue = ze_command_queue_handle_t;

ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                         const ze_command_queue_desc_t* desc, Queue* queue) {
  return run_hook([&] { return runtime().lists.create_queue(context, device, desc, queue); });
}

ze_result_t destroy_queue(Queue queue) {
  return run_hook([&] { return runtime().lists.destroy(queue); });
}

ze_result_t execute(Queue queue, std::uint32_t count, newer::List* lists, ze_fence_handle_t fence) {
  const auto in_driver = [&](ze_fence_handle_t sent) { return next::execute(queue, count, lists, sent); };
  return run_hook([&] { return runtime().lists.execute(queue, span_of(lists, count), fence, in_driver); });
}

ze_result_t synchronize_queue(Queue queue, std::uint64_t timeout) {
  return explained(
      runtime().lists.synchronize(queue, [&] { return next::synchronize_queue(queue, timeout); }), [&] {
        return CallFacts{"zeCommandQueueSynchronize", runtime().lists.device_of(queue)};
      });
}

}  // namespace

ZEMEM_HOOK_TABLE(CommandQueue) {
  using Table = ze_command_queue_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_queue, next::create_queue);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_queue, next::destroy_queue);
  table.hook(ZEMEM_ENTRY(Table, pfnExecuteCommandLists), execute, next::execute);
  table.hook(ZEMEM_ENTRY(Table, pfnSynchronize), synchronize_queue, next::synchronize_queue);
}

}  // namespace zemem
