// Sits in the loader's validation slot, and passes each table through the layers of ZE_ENABLE_LAYERS.
#include <level_zero/loader/ze_loader.h>
#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <span>

#include "slot.hpp"
#include "table_refills.hpp"

namespace zemem::dispatch {
namespace {
void wind_down_layers();
void finish_layers(int status);
void pass_sycl_free(const void* pointer);
void pass_tensors(const TensorNews* news);
}  // namespace
}  // namespace zemem::dispatch

extern "C" {
__attribute__((visibility("default"))) zemem::dispatch::SlotControl zememSlot{
    nullptr, zemem::dispatch::wind_down_layers, zemem::dispatch::finish_layers,
    zemem::dispatch::pass_sycl_free, zemem::dispatch::pass_tensors};
}

namespace zemem::dispatch {
namespace {

constexpr std::size_t most_layers = 16;
std::array<void*, most_layers> layer_store{};
std::size_t layer_count = 0;
std::atomic<const void*> loader_code{nullptr};
pthread_once_t opened = PTHREAD_ONCE_INIT;

// Nearest the application first.
std::span<void*> layers() { return {layer_store.data(), layer_count}; }

bool is_named(const Path& name, const char* known) { return strcasecmp(name.data(), known) == 0; }

template <typename Visit>
void for_each_name(Visit visit) {
  constexpr const char* blanks = " \t\r\n";
  const char* rest = variable("ZE_ENABLE_LAYERS");
  while (rest != nullptr && *(rest += std::strspn(rest, ", \t\r\n")) != '\0') {
    const std::size_t whole = std::strcspn(rest, ",");
    std::size_t length = whole;
    while (std::strchr(blanks, rest[length - 1]) != nullptr) --length;
    Path name{};
    std::memcpy(name.data(), rest, std::min(length, name.size() - 1));
    visit(name);
    rest += whole;
  }
}

void complain(Path name, const char* cause) {
  Path line{};
  std::snprintf(line.data(), line.size(), "layer '%.1000s' in ZE_ENABLE_LAYERS is left out: %.2000s",
                name.data(), cause);
  for (char& letter : line) {
    if (letter > '\0' && letter < ' ') letter = '?';
  }
  tell("zemem: %s\n", line.data());
}

void open_layer(const Path& name) {
  Path path = name;
  if (is_named(name, "zemem")) {
    path = beside(&layer_count, "libzemem_layer.so");
  } else if (is_named(name, "validation")) {
    path = beside(loader_code.load(), slot_name);
  } else if (std::strchr(name.data(), '/') == nullptr) {
    complain(name, "it is not zemem, validation, or a path (with a slash) of a layer library");
    return;
  }
  if (layer_count == most_layers) return complain(name, "there are more than 16 layers");
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return complain(name, dlerror());
  if (dlsym(library, "zememSlot") != nullptr) return complain(name, "it is the dispatcher itself");
  if (std::ranges::find(layers(), library) == layers().end()) layer_store[layer_count++] = library;
}

bool user_asked_for_validation() {
  const char* claim = variable(claim_variable);
  return claim == nullptr || count_checker_switches() > std::strtol(claim, nullptr, 10);
}

// Pooled memory outlives any one use of the loader, so the loader and its drivers must stay loaded.
void* pin_loader() {
  Dl_info info{};
  if (dladdr(loader_code.load(), &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

template <typename... Arguments>
void call_in_layers(const char* name, Arguments... arguments) {
  for (void* layer : layers()) {
    if (auto* function = symbol<void(Arguments...)>(layer, name)) function(arguments...);
  }
}

void open_layers() {
  if (zememSlot.on_engage != nullptr) zememSlot.on_engage();
  void* loader = pin_loader();
  const bool are_refills_hidden = loader != nullptr && hide_table_refills(loader);
  bool validation_listed = false;
  for_each_name([&](const Path& name) { validation_listed |= is_named(name, "validation"); });
  if (!validation_listed && user_asked_for_validation()) open_layer(Path{"validation"});
  for_each_name(open_layer);
  if (!are_refills_hidden) call_in_layers("zememLayerMayBePassedBy");
}

void engage(const void* caller) {
  const void* none = nullptr;
  loader_code.compare_exchange_strong(none, caller);
  pthread_once(&opened, open_layers);
}

// Null if the address is in no library.
const void* library_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

// dlsym also searches a library's dependencies, and a layer that links the loader would lend its getters, or
// the dispatcher's wrappers of them.
template <typename Function>
Function* own_symbol(void* layer, const char* name) {
  Function* function = symbol<Function>(layer, name);
  if (function == nullptr) return nullptr;
  const void* home = library_of(reinterpret_cast<void*>(function));
  return home == library_of(loader_code.load()) || home == library_of(&layer_count) ? nullptr : function;
}

ze_result_t pass_table(const char* getter_name, ze_api_version_t version, void* table) {
  for (std::size_t index = layer_count; index-- > 0;) {
    auto* getter = own_symbol<ze_result_t(ze_api_version_t, void*)>(layer_store[index], getter_name);
    if (getter == nullptr) continue;
    if (const ze_result_t result = getter(version, table); result != ZE_RESULT_SUCCESS) {
      tell("zemem: %s of a layer in ZE_ENABLE_LAYERS failed with %#x\n", getter_name, result);
      return result;
    }
  }
  return ZE_RESULT_SUCCESS;
}

void wind_down_layers() { call_in_layers("zememLayerWindDown"); }
void finish_layers(int status) { call_in_layers("zememLayerFinish", status); }
void pass_sycl_free(const void* pointer) { call_in_layers("zememLayerSyclFree", pointer); }
void pass_tensors(const TensorNews* news) { call_in_layers("zememLayerTensors", news); }

}  // namespace

// The loader calls one of these two straight after it opens the slot, before any getter.

ZEMEM_EXPORT void zelLoaderSetLogger(void* logger) {
  engage(__builtin_return_address(0));
  for (void* layer : layers()) {
    if (auto* set_logger = own_symbol<void(void*)>(layer, "zelLoaderSetLogger")) set_logger(logger);
  }
}

ZEMEM_EXPORT ze_result_t zelLoaderGetVersion(zel_component_version_t* version) {
  engage(__builtin_return_address(0));
  // The loader has room for one component in this slot: the one nearest the application.
  for (void* layer : layers()) {
    auto* get_version = own_symbol<ze_result_t(zel_component_version_t*)>(layer, "zelLoaderGetVersion");
    if (get_version != nullptr) return get_version(version);
  }
  return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

#define ZEMEM_TABLE(api, table)                                                                      \
  ZEMEM_EXPORT ze_result_t api##Get##table##ProcAddrTable(ze_api_version_t version, void* entries) { \
    engage(__builtin_return_address(0));                                                             \
    return pass_table(#api "Get" #table "ProcAddrTable", version, entries);                          \
  }
#include "tables.def"
#undef ZEMEM_TABLE

}  // namespace zemem::dispatch
