// Keeps two kernels in flight on zemem's simulator, as a program does that never lets its device go idle.
#pragma once

#include <array>

#include "worker/churn.hpp"

namespace zemem::bench {

class BusyDevice {
 public:
  explicit BusyDevice(const Gpu& gpu) {
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    must(zeCommandListCreateImmediate(gpu.context, gpu.device, &queue, &list_));
    // Bytes that are not SPIR-V give the simulator's built-in kernels.
    constexpr std::array<std::uint8_t, 4> bytes{};
    const ze_module_desc_t source{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV,
                                  bytes.size(), bytes.data()};
    const ze_kernel_desc_t name{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "noop"};
    must(zeModuleCreate(gpu.context, gpu.device, &source, &module_, nullptr));
    must(zeKernelCreate(module_, &name, &kernel_));
    must(zeKernelSetIndirectAccess(kernel_, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));

    const ze_event_pool_desc_t events{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                      ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 4};
    must(zeEventPoolCreate(gpu.context, &events, 0, nullptr, &pool_));
    ze_event_desc_t event{ZE_STRUCTURE_TYPE_EVENT_DESC};
    for (Launch& launch : launches_) {
      for (ze_event_handle_t* handle : {&launch.gate, &launch.done}) {
        must(zeEventCreate(pool_, &event, handle));
        ++event.index;
      }
      start(launch);
    }
  }
  ~BusyDevice() {
    for (std::size_t count = 0; count < launches_.size(); ++count) finish(oldest());
    for (const Launch& launch : launches_) {
      zeEventDestroy(launch.gate);
      zeEventDestroy(launch.done);
    }
    zeEventPoolDestroy(pool_);
    zeKernelDestroy(kernel_);
    zeModuleDestroy(module_);
    zeCommandListDestroy(list_);
  }
  BusyDevice(const BusyDevice&) = delete;
  BusyDevice& operator=(const BusyDevice&) = delete;

  // The older kernel ends, and a new one is launched.
  void step() {
    Launch& launch = oldest();
    finish(launch);
    start(launch);
  }

 private:
  struct Launch {
    ze_event_handle_t gate = nullptr;
    ze_event_handle_t done = nullptr;
  };

  static void must(ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS) give_up("the device could not be kept busy");
  }
  Launch& oldest() { return launches_.at(turn_++ % launches_.size()); }
  void start(Launch& launch) {
    constexpr ze_group_count_t one_group{1, 1, 1};
    must(zeCommandListAppendLaunchKernel(list_, kernel_, &one_group, launch.done, 1, &launch.gate));
  }
  static void finish(const Launch& launch) {
    must(zeEventHostSignal(launch.gate));
    must(zeEventHostSynchronize(launch.done, UINT64_MAX));
    must(zeEventHostReset(launch.gate));
    must(zeEventHostReset(launch.done));
  }

  ze_command_list_handle_t list_ = nullptr;
  ze_module_handle_t module_ = nullptr;
  ze_kernel_handle_t kernel_ = nullptr;
  ze_event_pool_handle_t pool_ = nullptr;
  std::array<Launch, 2> launches_;
  std::size_t turn_ = 0;
};

// Churn under those kernels. After every so many replacements, the older one ends and a new one is launched.
struct BusyWork {
  Sizes sizes;
  std::int64_t replacements_per_kernel;

  template <Allocator Pool>
  void run(Churn<Pool>& churn, BusyDevice& device, std::uint64_t replacements) const {
    for (; replacements != 0; replacements -= replacements_per_kernel) {
      churn.run(replacements_per_kernel);
      device.step();
    }
  }
};
inline constexpr BusyWork small_busy_work{churn_sizes, 256};
// Two kernels' worth of freed blocks must fit in the cache, or the row would time the driver.
inline constexpr BusyWork large_busy_work{large_sizes, 32};

}  // namespace zemem::bench
