// How the layer hears of _exit and _Exit, which run no handler. The preload includes this too.
#pragma once

#include <atomic>

// The layer stores a callback here, and the preload calls it. The preload cannot use dlsym at that moment,
// because it may be in a signal handler or in a child of vfork. The variable's address is null in a process
// without the preload.
extern "C" [[gnu::weak, gnu::visibility("default")]] std::atomic<void (*)()> zememBeforeBareExit;
