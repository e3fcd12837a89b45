// The preload passes on dup2, dup3, freopen and dlclose, and notes in PreloadFacts what they did. It
// tells the layer of _exit before it passes that on.
#pragma once

namespace zemem::dispatch {

// Before any of the program's code runs.
void start_watching_calls();
// On the main thread. It notes when that thread ends by pthread_exit.
void watch_main_thread();
// When exit reaches the libraries' finalisers. The loader's closes the library in its validation slot, and so
// shows that it has run.
void watch_for_loaders_end(void* slot);

}  // namespace zemem::dispatch
