// What the simulator reports to libraries, and what it says when it refuses them.
#include <dlfcn.h>

#include <filesystem>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// Also checks that the extension is listed exactly when there is a version.
std::uint32_t ip_version_of(const Gpu& gpu) {
  newer::DeviceIpVersion ip;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &ip};
  REQUIRE_ZE(zeDeviceGetProperties(gpu.device, &properties));
  EXPECT_GE(properties.numEUsPerSubslice * properties.numSubslicesPerSlice * properties.numSlices, 16U);
  std::array<ze_driver_extension_properties_t, 32> extensions{};
  std::uint32_t count = extensions.size();
  REQUIRE_ZE(zeDriverGetExtensionProperties(gpu.driver, &count, extensions.data()));
  const auto is_it = [](const auto& one) {
    return one.name == std::string("ZE_extension_device_ip_version");
  };
  EXPECT_EQ(std::ranges::any_of(extensions, is_it), ip.version != 0);
  return ip.version;
}

ze_result_t offer_gpu_binary(const Gpu& gpu) {
  const std::array<std::uint8_t, 8> binary{0x7f, 'E', 'L', 'F'};
  const ze_module_desc_t desc{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_NATIVE, binary.size(),
                              binary.data()};
  ze_module_handle_t module = nullptr;
  return zeModuleCreate(gpu.context, gpu.device, &desc, &module, nullptr);
}

std::size_t mentions(const Outcome& run, std::string_view text) {
  std::size_t count = 0;
  for (auto at = run.err.find(text); at != std::string::npos; at = run.err.find(text, at + 1)) ++count;
  return count;
}

TEST(SimulatedDevice, ClaimsTheIpVersionThatTheLoadedLibrariesNeed) {
  std::filesystem::copy_file(test_file("libblock_library.so"), scratch("xla_oneapi_plugin.so"),
                             std::filesystem::copy_options::skip_existing);
  in_child({.layer = false}, [] {
    const Gpu gpu;
    EXPECT_EQ(ip_version_of(gpu), 0x0240'0000U);
    ASSERT_NE(dlopen(scratch("xla_oneapi_plugin.so").c_str(), RTLD_LAZY), nullptr) << dlerror();
    EXPECT_EQ(ip_version_of(gpu), 0U);
  });
}

TEST(SimulatedDevice, ClaimsTheIpVersionThatIsSet) {
  for (const auto& choice : std::map<std::string, std::uint32_t>{
           {"12.55.8", 0x030d'c008}, {"12.60", 0x030f'0000}, {" None", 0}, {"auto", 0x0240'0000}}) {
    in_child({.env = {{"ZEMEM_SIM_IP_VERSION", choice.first}}, .layer = false},
             [&] { EXPECT_EQ(ip_version_of(Gpu()), choice.second); });
  }
  for (const char* bad : {"12.256.0", "1.2.3.4", "12.", "pvc"}) {
    const Outcome run = in_child({.env = {{"ZEMEM_SIM_IP_VERSION", bad}}, .layer = false},
                                 [] { EXPECT_NE(zeInit(0), ZE_RESULT_SUCCESS); });
    EXPECT_HAS(run.err, "for ZEMEM_SIM_IP_VERSION");
  }
}

TEST(SimulatorRefusals, SayOnceThatTheProgramNeededNativeCodeOrImages) {
  const Outcome run = in_child({.layer = false}, [] {
    const Gpu gpu;
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(offer_gpu_binary(gpu), ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
      const ze_sampler_desc_t desc{ZE_STRUCTURE_TYPE_SAMPLER_DESC};
      ze_sampler_handle_t sampler = nullptr;
      EXPECT_EQ(zeSamplerCreate(gpu.context, gpu.device, &desc, &sampler),
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    }
  });
  EXPECT_EQ(mentions(run, "the program needs native code"), 1U) << run;
  EXPECT_EQ(mentions(run, "zeSamplerCreate was refused: the program needs images"), 1U) << run;
}

TEST(SimulatorRefusals, SayNothingOfANativeBinaryThatHadAFallback) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    EXPECT_EQ(offer_gpu_binary(gpu), ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    gpu.new_module();
  });
  EXPECT_EQ(run.err, "");
}

}  // namespace
}  // namespace zemem::test
