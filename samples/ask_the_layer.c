/* askTheLayer [REPORT]: uses each function of zemem.h. It links only Level Zero's loader, and does its
 * work without the layer too. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zemem/zemem.h>

enum { buffer_count = 1000, buffer_size = 1024 };

/* All NULL without the layer. */
typedef struct Layer {
  zemem_pfnGetStats_t get_stats;
  zemem_pfnWouldFit_t would_fit;
  zemem_pfnTrim_t trim;
  zemem_pfnWriteReport_t write_report;
} Layer;

static void require(ze_result_t result, const char* call) {
  if (result == ZE_RESULT_SUCCESS) return;
  fprintf(stderr, "askTheLayer: %s failed with %#x\n", call, (unsigned)result);
  exit(1);
}

static void* find_function(ze_driver_handle_t driver, const char* name) {
  void* function = NULL;
  return zeDriverGetExtensionFunctionAddress(driver, name, &function) == ZE_RESULT_SUCCESS ? function : NULL;
}

static void show_stats(const Layer* layer, ze_device_handle_t device, const char* when) {
  if (layer->get_stats == NULL) return;
  zemem_stats_t stats = {.size = sizeof stats};
  require(layer->get_stats(device, &stats), "zememGetStats");
  printf("%s: %" PRIu64 " bytes requested, %" PRIu64 " held, driver allocations: %" PRIu64 "\n", when,
         stats.requested_bytes, stats.held_bytes, stats.live_driver_allocations);
}

static void show_fit(const Layer* layer, ze_device_handle_t device, size_t mebibytes) {
  if (layer->would_fit == NULL) return;
  ze_bool_t fits = 0;
  require(layer->would_fit(device, mebibytes << 20, &fits), "zememWouldFit");
  printf("%zu MiB would %s\n", mebibytes, fits ? "fit" : "not fit");
}

int main(int count, char** arguments) {
  uint32_t one = 1;
  ze_driver_handle_t driver = NULL;
  ze_device_handle_t device = NULL;
  ze_context_handle_t context = NULL;
  const ze_context_desc_t context_description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  require(zeInit(0), "zeInit");
  require(zeDriverGet(&one, &driver), "zeDriverGet");
  require(zeDeviceGet(driver, &one, &device), "zeDeviceGet");
  require(zeContextCreate(driver, &context_description, &context), "zeContextCreate");

  const Layer layer = {
      .get_stats = (zemem_pfnGetStats_t)find_function(driver, "zememGetStats"),
      .would_fit = (zemem_pfnWouldFit_t)find_function(driver, "zememWouldFit"),
      .trim = (zemem_pfnTrim_t)find_function(driver, "zememTrim"),
      .write_report = (zemem_pfnWriteReport_t)find_function(driver, "zememWriteReport"),
  };
  if (layer.get_stats == NULL) puts("running without the layer");
  show_fit(&layer, device, 1);
  show_fit(&layer, device, 1 << 20);

  void* buffers[buffer_count];
  const ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  for (int index = 0; index < buffer_count; ++index) {
    require(zeMemAllocDevice(context, &description, buffer_size, 0, device, &buffers[index]),
            "zeMemAllocDevice");
  }
  printf("allocated %d buffers of %d bytes\n", buffer_count, buffer_size);
  show_stats(&layer, device, "in use");
  if (count > 1 && layer.write_report != NULL) {
    require(layer.write_report(arguments[1]), "zememWriteReport");
    puts("wrote the report");
  }

  for (int index = 0; index < buffer_count; ++index) require(zeMemFree(context, buffers[index]), "zeMemFree");
  show_stats(&layer, device, "freed");
  if (layer.trim != NULL) {
    uint64_t released = 0;
    require(layer.trim(&released), "zememTrim");
    printf("gave %" PRIu64 " bytes back\n", released);
  }
  show_stats(&layer, device, "trimmed");
  require(zeContextDestroy(context), "zeContextDestroy");
  return 0;
}
