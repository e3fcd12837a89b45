// --sycl-pool. SYCL reads the switch of its own pool before it loads any layer, so the preload has to set it.
#pragma once

namespace zemem::dispatch {

// Whether someone relies on this run's verdict, as the layer's own settings would have it.
bool is_judged();
void choose_sycl_pool();
// Takes the switch back, if it is the preload of a parent process that set it.
void restore_sycl_pool();

}  // namespace zemem::dispatch
