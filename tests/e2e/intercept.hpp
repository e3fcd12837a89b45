// Lets a test hold up or fail a call on its way from zemem to the driver.
#pragma once

#include "support/e2e.hpp"

namespace zemem::test {

// Called with the function's name before each call. Any result but success is given instead of the driver's.
using Intercept = ze_result_t (*)(const char* function);

inline Options intercepted(Words flags) {
  return {.flags = std::move(flags),
          .late_env = {{"ZE_ENABLE_LAYERS", "zemem," + test_file("libintercepting_layer.so")}}};
}

// In the child, once it has a Gpu.
inline void set_intercept(Intercept intercept) {
  void* layer = dlopen(test_file("libintercepting_layer.so").c_str(), RTLD_NOW | RTLD_NOLOAD);
  *static_cast<Intercept*>(dlsym(layer, "zememTestIntercept")) = intercept;
}

}  // namespace zemem::test
