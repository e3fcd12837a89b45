// Fills the report's plain structures from the layer's state. The caller holds no lock but the report's.
#pragma once

#include <string_view>

#include "format/snapshot.hpp"

namespace zemem {

snapshot::Report take_snapshot(std::string_view reason);
std::uint64_t memory_fingerprint();

}  // namespace zemem
