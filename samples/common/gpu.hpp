// The Level Zero set-up that the samples share: one device, a context, and copies that wait.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "support/units.hpp"

namespace zemem::samples {

// Throws std::runtime_error with the call's and the result's names.
void require(ze_result_t result, std::string_view call);

class Gpu {
 public:
  // Devices are numbered from 0 across all drivers. Throws BadValue if there is no such device.
  explicit Gpu(std::uint64_t index = 0);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  bool has_extension(std::string_view name) const;

  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
};

class Copier {
 public:
  explicit Copier(const Gpu& gpu);
  ~Copier();
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;

  void append(void* destination, const void* source, Bytes size);
  // Runs what was appended, and waits for it.
  void finish();
  // False where a driver accepts copies and moves no bytes, as Intel's does without hardware.
  bool copies_execute();

 private:
  ze_command_queue_handle_t queue_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
};

}  // namespace zemem::samples
