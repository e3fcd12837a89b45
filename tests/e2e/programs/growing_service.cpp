// A service whose memory grows, in the way that its first argument names. It writes the reports old.json and
// new.json into the folder of its second argument. The tests look for its functions in what zemem says.
#include <level_zero/ze_api.h>

#include <chrono>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "zemem/zemem.h"

namespace {

constexpr std::size_t KiB = 1024;
constexpr std::size_t MiB = 1024 * KiB;
constexpr ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};

ze_driver_handle_t driver;
ze_context_handle_t context;
ze_device_handle_t device;
std::string folder;
std::vector<void*> blocks;
void* latest;

bool keep(ze_result_t result) {
  if (result == ZE_RESULT_SUCCESS) blocks.push_back(latest);
  return result == ZE_RESULT_SUCCESS;
}

#define ALLOCATE(size) keep(zeMemAllocDevice(context, &on_device, size, 0, device, &latest))

void write_report(const char* name) {
  void* function = nullptr;
  zeDriverGetExtensionFunctionAddress(driver, "zememWriteReport", &function);
  reinterpret_cast<zemem_pfnWriteReport_t>(function)((folder + '/' + name).c_str());
}

template <typename Request>
void serve(int requests, Request request) {
  write_report("old.json");
  for (int number = 0; number < requests; ++number) {
    request();
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  write_report("new.json");
}

void crash() {
  std::signal(SIGSEGV, SIG_DFL);  // a sanitizer has a handler
  std::raise(SIGSEGV);
}

}  // namespace

// A stand-in for SYCL, which keeps every queue until the process ends.
std::vector<ze_command_queue_handle_t> kept_queues;
void make_queue();

void load_model() {
  ALLOCATE(16 * MiB);
  ALLOCATE(17 * MiB);
  ALLOCATE(18 * MiB);
  ALLOCATE(19 * MiB);
  ALLOCATE(20 * MiB);
  ALLOCATE(21 * MiB);
  ALLOCATE(22 * MiB);
  ALLOCATE(23 * MiB);
}
void remember_request() { ALLOCATE(128 * KiB); }

void make_buffer(std::size_t size) { ALLOCATE(size); }
void steady_callers() {
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
  make_buffer(4 * MiB);
}
void growing_caller() { make_buffer(128 * KiB); }

void first_cache() { ALLOCATE(16 * KiB); }
void second_cache() { ALLOCATE(16 * KiB); }
void small_results() { ALLOCATE(4 * KiB); }

// Replaces every block of two caches of 50 MiB, while a third line takes 6 MiB.
void churn() {
  constexpr std::size_t cached = 100 * MiB / (16 * KiB);
  constexpr std::size_t results = 6 * MiB / (4 * KiB);
  for (std::size_t step = 0; step < 2 * cached; ++step) {
    if (step == cached) write_report("old.json");
    (step % 2 == 0 ? first_cache : second_cache)();
    if (step < cached) continue;
    zeMemFree(context, blocks[step - cached]);
    blocks[step - cached] = blocks.back();
    blocks.pop_back();
    if (step % 4 == 0 && blocks.size() < cached + results) small_results();
  }
  write_report("new.json");
}

void make_tensor() { ALLOCATE(2 * MiB); }
// Each value of `path` is another call path.
void layers(int path, int levels) {
  if (levels == 0) return make_tensor();
  if (path % 2 == 0) return layers(path / 2, levels - 1);
  layers(path / 2, levels - 1);
}

void run_job() { make_queue(); }

void try_large_batches() {
  ALLOCATE(700 * MiB);
  ALLOCATE(600 * MiB);
  ALLOCATE(500 * MiB);
  ALLOCATE(400 * MiB);
  ALLOCATE(300 * MiB);
}
bool fill_budget() { return ALLOCATE(4 * MiB); }
void probe(std::size_t size) { ALLOCATE(size); }

void run(const std::string& way) {
  if (way == "ninth_line") {
    load_model();
    serve(80, remember_request);
  } else if (way == "wrapper") {
    steady_callers();
    serve(80, growing_caller);
  } else if (way == "caches") {
    churn();
  } else if (way == "many_paths") {
    for (int path = 0; path < 80; ++path) layers(path, 7);
  } else if (way == "queues") {
    remember_request();
    serve(300, run_job);
  } else if (way == "fatal_failure") {
    try_large_batches();
    while (fill_budget()) {
    }
    crash();
  } else if (way == "many_failures") {
    remember_request();
    for (std::size_t size = 1200; size > 800; --size) probe(size * MiB);
    crash();
  }
}

int main(int count, char** arguments) {
  std::uint32_t one = 1;
  const ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  if (count != 3 || zeInit(0) || zeDriverGet(&one, &driver) || zeDeviceGet(driver, &one, &device) ||
      zeContextCreate(driver, &desc, &context)) {
    return 1;
  }
  folder = arguments[2];
  run(arguments[1]);
  for (void* block : blocks) zeMemFree(context, block);
  for (ze_command_queue_handle_t queue : kept_queues) zeCommandQueueDestroy(queue);
}

// zemem knows SYCL's inline code by its folder.
#line 1 "/opt/include/sycl/queue.hpp"
void make_queue() {
  const ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  zeCommandQueueCreate(context, device, &desc, &kept_queues.emplace_back());
}
