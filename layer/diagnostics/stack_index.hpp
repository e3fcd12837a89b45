// Stacks in the structs of a report that is still being made.
#pragma once

#include "diagnostics/stack_depot.hpp"
#include "format/snapshot.hpp"

namespace zemem {

// While the layer is building a report, the report's stack indices hold StackIds. Taking the snapshot
// converts them to real indices.
inline snapshot::StackIndex as_index(StackId stack) { return static_cast<std::uint32_t>(stack); }
inline StackId as_stack_id(snapshot::StackIndex index) { return static_cast<StackId>(index.value_or(0)); }

}  // namespace zemem
