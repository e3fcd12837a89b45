// Fills the report's plain structures from the layer's state. The caller holds no lock but the report's.
#pragma once

#include <string_view>

#include "format/snapshot.hpp"
#include "telemetry/memory_view.hpp"

namespace zemem {

snapshot::Report take_snapshot(const MemoryView& view, std::string_view reason);
// Changes whenever a new report would say something new about memory.
std::uint64_t memory_fingerprint(const MemoryView& view);

}  // namespace zemem
