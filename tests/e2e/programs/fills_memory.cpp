// Runs out of memory under --budget=256MiB, in the way that its argument names. Each function that allocates
// does so on a line of its own, and the tests look for those functions in what zemem says.
#include <level_zero/ze_api.h>

#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr std::size_t KiB = 1024;
constexpr std::size_t MiB = 1024 * KiB;
constexpr ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
constexpr ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

ze_context_handle_t context;
std::array<ze_device_handle_t, 2> devices;
std::vector<void*> blocks;
void* latest;

bool keep(ze_result_t result) {
  if (result == ZE_RESULT_SUCCESS) blocks.push_back(latest);
  return result == ZE_RESULT_SUCCESS;
}

void free_first(std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) zeMemFree(context, blocks[index]);
  blocks.erase(blocks.begin(), blocks.begin() + static_cast<std::ptrdiff_t>(count));
}

#define ALLOCATE(size, device) keep(zeMemAllocDevice(context, &on_device, size, 0, devices[device], &latest))

}  // namespace

bool header() { return ALLOCATE(4 * KiB, 0); }
bool payload() { return ALLOCATE(60'000, 0); }
bool staging() { return keep(zeMemAllocHost(context, &on_host, 400 * MiB, 0, &latest)); }
bool weights(std::size_t size) { return ALLOCATE(size, 0); }
bool activations(int device) { return ALLOCATE(8 * MiB, device); }
bool cache() { return ALLOCATE(200 * MiB, 0); }
bool results() { return ALLOCATE(4 * MiB, 0); }
bool tensor() { return ALLOCATE(4 * MiB, 0); }
bool node() { return ALLOCATE(16 * KiB, 0); }

// Each depth is another call path.
bool layer(int depth) { return depth == 0 ? tensor() : layer(depth - 1); }

void run(std::string_view way) {
  if (way == "alternates") {
    while (header() && payload()) {
    }
  } else if (way == "host_first") {
    staging();
    free_first(1);
    while (activations(0)) {
    }
  } else if (way == "second_device") {
    weights(250 * MiB);
    while (activations(1)) {
    }
  } else if (way == "ten_paths") {
    weights(40 * MiB);
    for (int round = 0; layer(round % 10);) ++round;
  } else if (way == "fails_twice") {
    bool has_cache = cache();
    for (;;) {
      if (results()) continue;
      if (!has_cache) std::abort();
      free_first(1);
      has_cache = false;
    }
  } else if (way == "sparse_slabs") {
    while (blocks.size() < std::size_t{110} * 128) node();
    std::size_t index = 0;
    std::erase_if(blocks, [&](void* block) {
      return index++ % 2 != 0 && zeMemFree(context, block) == ZE_RESULT_SUCCESS;
    });
    weights(64 * MiB);
  }
}

int main(int count, char** arguments) {
  std::uint32_t one = 1;
  std::uint32_t two = 2;
  ze_driver_handle_t driver = nullptr;
  const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  if (count != 2 || zeInit(0) || zeDriverGet(&one, &driver) || zeDeviceGet(driver, &two, devices.data()) ||
      zeContextCreate(driver, &desc, &context)) {
    return 1;
  }
  run(arguments[1]);
  free_first(blocks.size());
}
