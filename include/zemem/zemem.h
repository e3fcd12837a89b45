/* zemem's API for programs that want to talk to the layer.
 *
 * Nothing is linked. Ask the driver for a function by name; without the layer the request fails:
 *
 *   zemem_pfnTrim_t trim = NULL;
 *   if (zeDriverGetExtensionFunctionAddress(driver, "zememTrim", (void**)&trim) == ZE_RESULT_SUCCESS) ...
 *
 * Every function may be called from any thread.
 */
#ifndef ZEMEM_ZEMEM_H
#define ZEMEM_ZEMEM_H

#include <level_zero/ze_api.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Members are only ever added at the end. */
typedef struct zemem_stats_t {
  size_t size;                      /* in: sizeof(zemem_stats_t); out: how many bytes were filled */
  uint64_t requested_bytes;         /* in the program's live blocks */
  uint64_t held_bytes;              /* from the driver, slabs and caches included */
  uint64_t peak_requested_bytes;    /* approximate when several threads or pools are in use */
  uint64_t peak_held_bytes;         /* exact */
  uint64_t live_driver_allocations; /* allocations now held from the driver */
  uint64_t driver_allocations;      /* allocations ever made from the driver */
  uint64_t requests;                /* the program's allocation calls */
  uint64_t pooled_requests;         /* those served from a slab or a cache */
} zemem_stats_t;

/* "zememGetStats": the device, shared and physical memory and the images of one device with its sub-devices,
 * or, for NULL, all memory of the process. */
typedef ze_result_t (*zemem_pfnGetStats_t)(ze_device_handle_t device, zemem_stats_t* stats);

/* "zememWouldFit": whether a device allocation of this size is within every limit that the layer knows,
 * once idle memory is released. Sets *fits to 1 or 0. It reserves nothing, and the driver may still
 * refuse. */
typedef ze_result_t (*zemem_pfnWouldFit_t)(ze_device_handle_t device, size_t size, ze_bool_t* fits);

/* "zememTrim": gives idle memory back to the driver. released_bytes may be NULL. */
typedef ze_result_t (*zemem_pfnTrim_t)(uint64_t* released_bytes);

/* "zememWriteReport": writes a report now, to path or, for NULL, to the path of --report. Gives
 * ZE_RESULT_ERROR_INVALID_ARGUMENT if there is neither, and ZE_RESULT_ERROR_NOT_AVAILABLE if the file
 * cannot be written. */
typedef ze_result_t (*zemem_pfnWriteReport_t)(const char* path);

/* "zememBlockAlloc": tells of a block that the program has carved from a larger one, as a pool does. From
 * then on a copy or fill that starts in the inner block, and on the simulator a kernel whose pointer is in
 * it, gets a finding if it leaves that block. Findings use the name, which is copied and may be NULL. A
 * command on the whole of the larger block is always allowed.
 *
 * After an error nothing has changed. The results are ZE_RESULT_ERROR_INVALID_ARGUMENT if no live block holds
 * the whole range, ZE_RESULT_ERROR_OVERLAPPING_REGIONS if it overlaps another inner block,
 * ZE_RESULT_ERROR_INVALID_SIZE for a size of 0, and ZE_RESULT_ERROR_INVALID_NULL_POINTER. */
typedef ze_result_t (*zemem_pfnBlockAlloc_t)(const void* pointer, size_t size, const char* name);

/* "zememBlockFree": ends the inner block that starts here. Work that was submitted earlier may still use it.
 * The free of a larger block ends all the blocks in it. Gives ZE_RESULT_ERROR_INVALID_ARGUMENT if no inner
 * block starts here, and ZE_RESULT_ERROR_INVALID_NULL_POINTER for NULL. */
typedef ze_result_t (*zemem_pfnBlockFree_t)(const void* pointer);

/* A scope measures what all threads of the process allocate between two moments. Scopes may overlap. The
 * functions that take one give ZE_RESULT_ERROR_INVALID_ARGUMENT if it is not open. */
typedef uint64_t zemem_scope_t;

/* Members are only ever added at the end. */
typedef struct zemem_scope_stats_t {
  size_t size;         /* in: sizeof(zemem_scope_stats_t); out: how many bytes were filled */
  uint64_t peak_bytes; /* the most memory that was live on all devices, over what was live at the start */
  /* 1 in full mode. If it is 0, sites may lack small blocks, and the peak may count a runtime's slabs. */
  ze_bool_t sees_every_block;
} zemem_scope_stats_t;

/* The blocks of one kind that one call stack has allocated in a scope. */
typedef struct zemem_site_t {
  uint64_t bytes;
  uint64_t blocks;
  const char* kind;  /* "device", "shared", "host", "physical" or "image" */
  const char* stack; /* as a finding shows it, with a line break between two frames */
} zemem_site_t;

typedef enum zemem_moment_t {
  ZEMEM_MOMENT_NOW = 0, /* blocks of every kind that are live, except those that a runtime keeps for itself */
  ZEMEM_MOMENT_PEAK = 1 /* blocks that were live on a device at the scope's peak */
} zemem_moment_t;

/* The site and its strings are valid until this returns. */
typedef void (*zemem_pfnSiteVisitor_t)(const zemem_site_t* site, void* user_data);

/* "zememScopeBegin" and "zememScopeEnd". Neither takes longer for the blocks that were live before. */
typedef ze_result_t (*zemem_pfnScopeBegin_t)(zemem_scope_t* scope);
typedef ze_result_t (*zemem_pfnScopeEnd_t)(zemem_scope_t scope);

/* "zememScopeGetStats": the figures of the scope so far. */
typedef ze_result_t (*zemem_pfnScopeGetStats_t)(zemem_scope_t scope, zemem_scope_stats_t* stats);

/* "zememScopeGetSites": calls visit for each site that holds memory at that moment, the largest first. */
typedef ze_result_t (*zemem_pfnScopeGetSites_t)(zemem_scope_t scope, zemem_moment_t moment,
                                                zemem_pfnSiteVisitor_t visit, void* user_data);

#ifdef __cplusplus
}
#endif

#endif /* ZEMEM_ZEMEM_H */
