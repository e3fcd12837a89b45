// How the layer hears of _exit and _Exit, which run no handler. The preload includes this too.
#pragma once

#include <atomic>

// The preload calls what the layer has put here. It cannot look a function up at that moment, because it may
// be in a signal handler or in a child of vfork. The address is null in a process without the preload.
extern "C" [[gnu::weak, gnu::visibility("default")]] std::atomic<void (*)()> zememBeforeBareExit;
