// manySmallBuffers [COUNT]: allocates many small device buffers, checks that each keeps its own bytes,
// and frees them. Run it with and without the layer to see what pooling does.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <span>
#include <vector>

#include "common/gpu.hpp"

namespace zemem::samples {
namespace {

using Contents = std::array<std::uint64_t, 32>;
using Clock = std::chrono::steady_clock;

std::vector<void*> allocate_buffers(const Gpu& gpu, std::uint64_t count, ze_result_t& result) {
  const ze_device_mem_alloc_desc_t description{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  std::vector<void*> buffers;
  while (buffers.size() < count) {
    void* buffer = nullptr;
    result = zeMemAllocDevice(gpu.context, &description, sizeof(Contents), 0, gpu.device, &buffer);
    if (result != ZE_RESULT_SUCCESS) break;
    buffers.push_back(buffer);
  }
  return buffers;
}

// All are written before any is read, so that two buffers sharing bytes would show.
bool keep_their_bytes(Copier& copier, std::span<void* const> buffers) {
  std::vector<Contents> written(buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    std::iota(written[index].begin(), written[index].end(), index * written[index].size() + 1);
    copier.append(buffers[index], written[index].data(), sizeof(Contents));
  }
  copier.finish();
  std::vector<Contents> read(buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    copier.append(read[index].data(), buffers[index], sizeof(Contents));
  }
  copier.finish();
  return read == written;
}

const char* check_data(const Gpu& gpu, std::span<void* const> buffers) {
  Copier copier(gpu);
  if (!copier.copies_execute()) return "data not checked, as copies do not execute";
  if (!keep_their_bytes(copier, buffers)) throw std::runtime_error("a buffer lost what was written to it");
  return "each read back what was written";
}

void run_buffers(std::uint64_t count) {
  const Gpu gpu;
  ze_result_t result = ZE_RESULT_SUCCESS;
  const Clock::time_point start = Clock::now();
  const std::vector<void*> buffers = allocate_buffers(gpu, count, result);
  std::chrono::duration<double, std::milli> spent = Clock::now() - start;

  const char* data = result == ZE_RESULT_SUCCESS ? check_data(gpu, buffers) : "";

  const Clock::time_point freeing = Clock::now();
  for (void* buffer : buffers) require(zeMemFree(gpu.context, buffer), "zeMemFree");
  spent += Clock::now() - freeing;

  require(result, "after " + counted(buffers.size(), "buffer") + ", zeMemAllocDevice");
  std::printf("%s of %zu bytes allocated and freed in %.1f ms; %s\n", counted(count, "buffer").c_str(),
              sizeof(Contents), spent.count(), data);
}

}  // namespace
}  // namespace zemem::samples

int main(int count, char** arguments) {
  try {
    if (count > 2) throw zemem::BadValue("there is more than one argument");
    zemem::samples::run_buffers(count == 2 ? zemem::parse_count(arguments[1]) : 100'000);
    return 0;
  } catch (const zemem::BadValue& bad) {
    std::fprintf(stderr, "manySmallBuffers [COUNT]: %s\n", bad.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "manySmallBuffers: %s\n", error.what());
    return 1;
  }
}
