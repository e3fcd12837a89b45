// The preload passes on dup2, dup3, freopen and dlclose, and notes in PreloadFacts what they did.
#pragma once

namespace zemem::dispatch {

// Before any of the program's code runs.
void start_watching_calls();

}  // namespace zemem::dispatch
