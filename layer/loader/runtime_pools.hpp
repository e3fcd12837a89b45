// --sycl-pool. A runtime reads the switches of its own pool before it loads any layer, so the preload has to
// set them.
#pragma once

namespace zemem::dispatch {

// Whether someone relies on this run's verdict, as the layer's own settings would have it.
bool is_judged();
void choose_runtime_pools();
// Takes back the switches that the preload of a parent process has set.
void restore_runtime_pools();

}  // namespace zemem::dispatch
