// Relaxed allocation limits: the descriptor, and the build flag without which kernels compute wrong results.
// The caller's structures are copied, never changed.
#pragma once

#include <string>
#include <vector>

#include "provider/request.hpp"
#include "settings/settings.hpp"

namespace zemem {

inline constexpr std::string_view large_offsets_flag = "-ze-opt-greater-than-4GB-buffer-required";

// Whether the request carries the descriptor where every Intel driver looks for it.
bool is_relaxed(const Request& request);
bool is_over_max_alloc(const Request& request);

// The request, with the descriptor if the settings allow it and the size needs it.
class RelaxedRequest {
 public:
  RelaxedRequest(const Request& original, const Settings& settings);
  RelaxedRequest(const RelaxedRequest&) = delete;
  RelaxedRequest& operator=(const RelaxedRequest&) = delete;

  const Request& get() const { return request_; }

 private:
  Request request_;
  ze_relaxed_allocation_limits_exp_desc_t node_;
  ze_device_mem_alloc_desc_t device_desc_;
  ze_host_mem_alloc_desc_t host_desc_;
};

// Whether every kernel of the module will address more than 4 GiB.
bool has_large_offsets(const ze_module_desc_t& desc);

// The module's description with the flag, if it lacks it.
class RelaxedModule {
 public:
  explicit RelaxedModule(const ze_module_desc_t& original);
  RelaxedModule(const RelaxedModule&) = delete;
  RelaxedModule& operator=(const RelaxedModule&) = delete;

  const ze_module_desc_t& get() const { return desc_; }

 private:
  ze_module_desc_t desc_;
  std::string flags_;
  ze_module_program_exp_desc_t program_{};
  std::vector<const char*> input_flags_;
};

}  // namespace zemem
