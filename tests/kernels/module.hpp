// Compiled modules and their kernels, for tests in plain Level Zero.
#pragma once

#include "kernels/harness.hpp"

namespace zemem::test {

struct Built {
  ze_result_t result = ZE_RESULT_SUCCESS;
  ze_module_handle_t module = nullptr;  // the caller's to destroy
  std::string log;
};

struct BuildOptions {
  const char* flags = "";
  ze_module_format_t format = ZE_MODULE_FORMAT_IL_SPIRV;
  const ze_module_constants_t* constants = nullptr;
  const void* next = nullptr;
};

inline Built try_build(const Gpu& gpu, std::string_view input, const BuildOptions& options = {}) {
  const ze_module_desc_t desc{ZE_STRUCTURE_TYPE_MODULE_DESC,
                              options.next,
                              options.format,
                              input.size(),
                              reinterpret_cast<const std::uint8_t*>(input.data()),
                              options.flags,
                              options.constants};
  Built built;
  ze_module_build_log_handle_t log = nullptr;
  built.result = zeModuleCreate(gpu.context, gpu.device, &desc, &built.module, &log);
  std::size_t size = 0;
  REQUIRE_ZE(zeModuleBuildLogGetString(log, &size, nullptr));
  std::vector<char> text(size);
  REQUIRE_ZE(zeModuleBuildLogGetString(log, &size, text.data()));
  REQUIRE_ZE(zeModuleBuildLogDestroy(log));
  built.log = text.data();
  return built;
}

inline std::string bytes_of(const std::vector<std::uint32_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

// Sets a kernel's first arguments.
template <typename... Values>
ze_kernel_handle_t with_arguments(ze_kernel_handle_t kernel, const Values&... values) {
  std::uint32_t index = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer argument is the pointer itself.
  (REQUIRE_ZE(zeKernelSetArgumentValue(kernel, index++, sizeof(Values), &values)), ...);
  return kernel;
}

// Has finished when it returns.
inline void launch(Gpu& gpu, ze_kernel_handle_t kernel, const ze_group_count_t& groups = one_group) {
  REQUIRE_ZE(zeCommandListAppendLaunchKernel(gpu.list(), kernel, &groups, nullptr, 0, nullptr));
}

// An array in device memory.
template <typename Item>
class OnDevice {
 public:
  OnDevice(Gpu& gpu, const std::vector<Item>& items)
      : pointer(static_cast<Item*>(gpu.allocate(Kind::device, items.size() * sizeof(Item)))),
        gpu_(gpu),
        count_(items.size()) {
    gpu.copy(pointer, items.data(), count_ * sizeof(Item));
  }
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() { EXPECT_OK(zeMemFree(gpu_.context, pointer)); }

  std::vector<Item> read() const {
    std::vector<Item> items(count_);
    gpu_.copy(items.data(), pointer, count_ * sizeof(Item));
    return items;
  }

  Item* const pointer;

 private:
  Gpu& gpu_;
  std::size_t count_;
};

}  // namespace zemem::test
