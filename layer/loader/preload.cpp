// Puts the dispatcher where the loader will look for Intel's validation layer, and sees the process out.
#include <link.h>

#include <cstdlib>

#include "../frameworks/table.hpp"
#include "../support/run_tally.hpp"
#include "ggml_tensors.hpp"
#include "loaded_libraries.hpp"
#include "old_loader.hpp"
#include "runtime_pools.hpp"
#include "slot.hpp"
#include "sycl_free.hpp"
#include "watched_calls.hpp"

namespace zemem::dispatch {
namespace {

bool started = false;
bool engaged = false;
void* slot_library = nullptr;
SlotControl* control = nullptr;
link_map* slot_map = nullptr;
char* slot_true_name = nullptr;
Path slot_alias{};
// Why the dispatcher is not in place. Said only in a process that has the loader.
std::array<char, PATH_MAX + 256> obstacle{};

Path slot_path_for_loader() {
  Path path{};
  const char* folder = variable("ZEL_LIBRARY_PATH");
  if (folder != nullptr && *folder != '\0')
    std::snprintf(path.data(), path.size(), "%s/%s", folder, slot_name);
  return path;
}

// With ZEL_LIBRARY_PATH the loader asks for the slot by a full path, which no SONAME matches. dlopen
// compares a request with the names of loaded libraries first, so the dispatcher bears that name until
// the loader has found it.
void answer_to_loader_path(void* slot) {
  slot_alias = slot_path_for_loader();
  if (slot_alias[0] == '\0' || dlinfo(slot, RTLD_DI_LINKMAP, &slot_map) != 0) return;
  slot_true_name = slot_map->l_name;
  slot_map->l_name = slot_alias.data();
}

void on_engage() {
  engaged = true;
  if (slot_true_name != nullptr) slot_map->l_name = slot_true_name;
  explain_old_loader();
}

void explain_absence() {
  void* loader = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (loader == nullptr) return;
  dlclose(loader);
  if (obstacle[0] != '\0') {
    tell("zemem: ZE_ENABLE_LAYERS has no effect: %s\n", obstacle.data());
    engaged = true;
  } else if (!is_on(slot_switch)) {
    tell("zemem: ZE_ENABLE_LAYERS had no effect: the program turned %s off\n", slot_switch);
  } else if (slot_path_for_loader() != slot_alias) {
    tell(
        "zemem: ZE_ENABLE_LAYERS had no effect: the program changed ZEL_LIBRARY_PATH; set it before the "
        "program starts\n");
  } else {
    return;
  }
  add_remark_to_run("A process could not get the layer, and said why on its stderr.");
}

// The layer says nothing-checked itself, but only in a process that has loaded it.
void explain_unchecked_sycl() {
  if (!has_testing_flag() || !is_loaded(frameworks::sycl) ||
      run_has_had_blocks_since(zememPreloadFacts.started_at) || explain_old_loader())
    return;
  tell("zemem: nothing was checked: this SYCL program never started Level Zero. %s\n",
       variable("ONEAPI_DEVICE_SELECTOR") != nullptr
           ? "Unset ONEAPI_DEVICE_SELECTOR, or set it to level_zero:gpu."
           : "If it should have, and there is no GPU, add --simulate.");
}

// Registered before main, so it runs after every static destructor and library finaliser.
void at_last_exit(int status, void* /*unused*/) {
  if (!engaged) {
    explain_absence();
    explain_unchecked_sycl();
  } else if (control != nullptr) {
    zememPreloadFacts.is_loader_gone = true;
    control->finish(status);
  }
}

void claim_slot() {
  if (is_on(slot_switch)) return;
  std::array<char, 16> count{};
  std::snprintf(count.data(), count.size(), "%d", count_checker_switches());
  set_variable(claim_variable, count.data());
  set_variable(slot_switch, "1");
}

void open_slot() {
  if (void* taken = dlopen(slot_name, RTLD_LAZY | RTLD_NOLOAD)) {
    // Another copy of this preload has done the work already.
    engaged = dlsym(taken, "zememSlot") != nullptr;
    std::snprintf(obstacle.data(), obstacle.size(),
                  "the program links or preloads %s itself; name 'validation' in ZE_ENABLE_LAYERS instead",
                  slot_name);
    return;
  }
  void* slot = dlopen(beside(&started, "libzemem_dispatch.so").data(), RTLD_NOW | RTLD_LOCAL);
  control = slot == nullptr ? nullptr : static_cast<SlotControl*>(dlsym(slot, "zememSlot"));
  if (control == nullptr) {
    std::snprintf(obstacle.data(), obstacle.size(), "%s", dlerror());
    return;
  }
  slot_library = slot;
  control->on_engage = on_engage;
  answer_to_loader_path(slot);
  claim_slot();
  choose_runtime_pools();
}

__attribute__((constructor)) void start() {
  if (started || environ == nullptr) return;
  started = true;
  start_watching_calls();
  const char* layers = variable("ZE_ENABLE_LAYERS");
  if (layers == nullptr || layers[std::strspn(layers, ", \t\r\n")] == '\0') {
    if (variable(claim_variable) == nullptr) return;
    set_variable(claim_variable, nullptr);
    set_variable(slot_switch, nullptr);
    restore_runtime_pools();
    return;
  }
  open_slot();
  if (!engaged && control == nullptr) explain_absence();
  watch_main_thread();
  on_exit(at_last_exit, nullptr);
}

// Runs before the loader's and the drivers' finalisers.
__attribute__((destructor)) void wind_down() {
  if (!engaged || control == nullptr) return;
  control->wind_down();
  watch_for_loaders_end(slot_library);
}

}  // namespace

void tell_of_sycl_free(const void* pointer) {
  if (engaged && control != nullptr) control->on_sycl_free(pointer);
}

void tell_of_tensors(const TensorNews& news) {
  if (engaged && control != nullptr) control->on_tensors(&news);
}

}  // namespace zemem::dispatch

// A preload's constructor runs after those of the program's libraries, and one of them may call zeInit.
// The _init of every library first calls this profiling hook if it exists.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
ZEMEM_EXPORT void __gmon_start__() { zemem::dispatch::start(); }

// AddressSanitizer otherwise refuses to start behind any preload.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
ZEMEM_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
