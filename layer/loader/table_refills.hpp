// The first zeInit, zesInit and zeInitDrivers each fill the tables that other threads may be calling through.
// A getter of the loader's writes the driver's own entries first and the layers' only afterwards. A free that
// came in between would reach the driver with a pooled block, and the driver would free the whole slab.
#pragma once

namespace zemem::dispatch {

// Wraps the getters of the loader with this handle, so that a table gets only its final entries. False if
// that failed for the table of memory functions.
bool hide_table_refills(void* loader);

}  // namespace zemem::dispatch
