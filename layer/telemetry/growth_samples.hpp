// Turns the history of all call sites into the few series that a report has room for.
#pragma once

#include "diagnostics/symbolizer.hpp"
#include "support/function_ref.hpp"
#include "telemetry/site_table.hpp"

namespace zemem {

// Sets `memory.growth`. The sites are added up by line first. Then the lines that grew most and the largest
// lines are kept, each divided among its callers in the same way. `add_stack` puts a stack into the report.
void set_growth(snapshot::Memory& memory, SampledSites history, Symbolizer& symbols,
                FunctionRef<snapshot::StackIndex(snapshot::Stack)> add_stack);

}  // namespace zemem
