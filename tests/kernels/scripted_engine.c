// An engine that passes its work on to the one in REAL_ENGINE, and misbehaves when told to. For each module
// it adds a line to ENGINE_JOURNAL, and then does what the letter of ENGINE_SCRIPT at that line's index says.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static cl_platform_id real_platform;
static const cl_icd_dispatch* real;
static cl_icd_dispatch own;
static const cl_icd_dispatch* own_platform = &own;
static char* volatile ballast;

static int next_step(void) {
  FILE* journal = fopen(getenv("ENGINE_JOURNAL"), "a+");
  size_t lines = 0;
  for (int letter = 0; (letter = fgetc(journal)) != EOF;) lines += letter == '\n';
  fprintf(journal, "%d %d %d\n", getpid(), getppid(), getenv("CL_CONFIG_USE_VECTORIZER") == NULL);
  fclose(journal);
  const char* script = getenv("ENGINE_SCRIPT");
  return script != NULL && lines < strlen(script) ? script[lines] : '.';
}

// The limit would take 20 s to reach, so this brings it nearer, provided that there is one.
static void loop_until_stopped(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_CPU, &limit);
  if (limit.rlim_cur > 100) return;
  limit.rlim_cur = 1;
  setrlimit(RLIMIT_CPU, &limit);
  while (clock() < 10 * CLOCKS_PER_SEC) continue;
}

static void replace_fmod(uint32_t* words, size_t count) {
  enum { header = 5, extended_instruction = 12, fmin_number = 28, fmod_number = 29 };
  for (size_t at = header; at < count; at += words[at] >> 16) {
    if ((words[at] & 0xffff) == extended_instruction && words[at + 4] == fmod_number)
      words[at + 4] = fmin_number;
  }
}

static cl_program create_program(cl_context context, const void* code, size_t size, cl_int* result) {
  const size_t ballast_size = (size_t)300 << 20;
  switch (next_step()) {
    case 'c':
      fputs("last words\n", stderr);
      signal(SIGSEGV, SIG_DFL);
      raise(SIGSEGV);
      break;
    case 'e':
      puts("giving up");
      exit(0);
    case 'g':
      ballast = malloc(ballast_size);
      memset(ballast, 1, ballast_size);
      break;
    case 'h':
      sleep(200);
      break;
    case 'l':
      loop_until_stopped();
      break;
    case 'w':
      replace_fmod((uint32_t*)code, size / 4);
      break;
    default:
      break;
  }
  return real->clCreateProgramWithIL(context, code, size, result);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices,
                          cl_uint* count) {
  (void)platform;
  return real->clGetDeviceIDs(real_platform, type, room, devices, count);
}

static cl_int get_info(cl_platform_id platform, cl_platform_info query, size_t room, void* value,
                       size_t* size) {
  (void)platform;
  return real->clGetPlatformInfo(real_platform, query, room, value, size);
}

static cl_int get_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  (void)room;
  void* library = dlopen(getenv("REAL_ENGINE"), RTLD_NOW);
  if (library == NULL) return CL_INVALID_PLATFORM;
  void* (*find)(const char*) = NULL;
  *(void**)&find = dlsym(library, "clGetExtensionFunctionAddress");
  cl_int (*get_real)(cl_uint, cl_platform_id*, cl_uint*) = NULL;
  *(void**)&get_real = find("clIcdGetPlatformIDsKHR");
  get_real(1, &real_platform, count);
  real = *(const cl_icd_dispatch**)real_platform;
  own = *real;
  own.clGetDeviceIDs = get_devices;
  own.clGetPlatformInfo = get_info;
  own.clCreateProgramWithIL = create_program;
  platforms[0] = (cl_platform_id)&own_platform;
  return CL_SUCCESS;
}

__attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char* name) {
  return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? __extension__(void*) get_platforms : NULL;
}
