// --sycl-pool. A runtime reads the switches of its own pool before it loads any layer, so the preload has to
// set them.
#pragma once

namespace zemem::dispatch {

// Whether --check=full, --error-exitcode, --abort-on-error or --fail-at is set. This must agree with the
// layer's Settings.
bool has_testing_flag();
void choose_runtime_pools();
// Unsets the switches that the preload of a parent process has set.
void restore_runtime_pools();

}  // namespace zemem::dispatch
