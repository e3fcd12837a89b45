// The first zeInit, zesInit and zeInitDrivers each refill the dispatch tables while other threads may be
// calling through them. The loader's getter writes the driver's entries first, and the layers' only
// afterwards. A free in between would reach the driver with a pooled block, and the driver would free the
// whole slab.
#pragma once

namespace zemem::dispatch {

// Wraps the getters of the loader with this handle, so that a table gets only its final entries. False if
// that failed for the table of memory functions.
bool hide_table_refills(void* loader);

}  // namespace zemem::dispatch
