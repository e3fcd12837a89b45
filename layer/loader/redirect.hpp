// Replaces a function of a loaded library for every caller that looks it up by name.
#pragma once

namespace zemem::dispatch {

// Makes dlsym return `replacement` for this exported function, and makes the library's own calls reach it
// too. A preloaded definition is not enough: it would not affect dlsym on the library's handle, nor a library
// that was opened with RTLD_DEEPBIND or linked with -Bsymbolic. No thread may be about to call the function.
// Returns false if the library's own calls could not be changed.
bool redirect(void* function, const char* name, void* replacement);

}  // namespace zemem::dispatch
