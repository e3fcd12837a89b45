// The preload passes on dup2, dup3, freopen and dlclose, and notes in PreloadFacts what they did. It
// tells the layer of _exit before it passes that on.
#pragma once

namespace zemem::dispatch {

// Call this before any of the program's code runs.
void start_watching_calls();
// Call this on the main thread. It records when that thread ends by pthread_exit.
void watch_main_thread();
// Call this when exit reaches the libraries' finalisers. The loader's finaliser unloads its validation layer,
// `slot`, which shows that it has run.
void watch_for_loaders_end(void* slot);

}  // namespace zemem::dispatch
