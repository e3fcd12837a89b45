// Replaces a function of a loaded library for all who reach it by its name.
#pragma once

namespace zemem::dispatch {

// From now on dlsym gives `replacement` for this exported function, and so do the library's own calls through
// its PLT or GOT. A preloaded definition would do neither for dlsym on the library's handle, nor for a
// library that was opened with RTLD_DEEPBIND. Calls that the linker has bound directly stay as they are.
void redirect(void* function, const char* name, void* replacement);

}  // namespace zemem::dispatch
