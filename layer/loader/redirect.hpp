// Replaces a function of a loaded library for all who reach it by its name.
#pragma once

namespace zemem::dispatch {

// From now on dlsym gives `replacement` for this exported function, and the library's own calls reach it too.
// A preloaded definition would do neither for dlsym on the library's handle, nor for a library that was
// opened with RTLD_DEEPBIND or linked with -Bsymbolic. No thread may be about to make such a call. False if
// the library's own calls stay as they are.
bool redirect(void* function, const char* name, void* replacement);

}  // namespace zemem::dispatch
