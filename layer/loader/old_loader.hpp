// A runtime calls functions that an old loader lacks, and then dies with a bare SIGSEGV or finds no device.
#pragma once

namespace zemem::dispatch {

// True if the loader is too old for a runtime that the process has loaded, and the user has now been told.
bool explain_old_loader();

}  // namespace zemem::dispatch
