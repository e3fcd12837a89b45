// Warns when the loader lacks functions that a runtime needs. Otherwise the runtime would die of SIGSEGV or
// find no device, with no explanation.
#pragma once

namespace zemem::dispatch {

// True if the loader is too old for a runtime that the process has loaded, and the user has now been told.
bool explain_old_loader();

}  // namespace zemem::dispatch
