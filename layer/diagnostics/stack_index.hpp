// Stacks in the structs of a report that is still being made.
#pragma once

#include "diagnostics/stack_depot.hpp"
#include "format/snapshot.hpp"

namespace zemem {

// While the layer collects the report's structs, their stack indices hold StackIds. A snapshot translates
// them.
inline snapshot::StackIndex as_index(StackId stack) { return static_cast<std::uint32_t>(stack); }
inline StackId as_stack_id(snapshot::StackIndex index) { return static_cast<StackId>(index.value_or(0)); }

}  // namespace zemem
