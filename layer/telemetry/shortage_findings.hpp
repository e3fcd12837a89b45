// The findings about too little memory: a failed allocation, and a device that holds more than it has.
#pragma once

#include "telemetry/memory_view.hpp"

namespace zemem {

// Also keeps the explanation for zeDriverGetLastErrorDescription. Does not throw.
void report_failure(const MemoryView& view, const DriverFacts& driver, const Request& request,
                    const Outcome& outcome);
// At exit: the Holders of each memory's latest failure, unless a finding has shown much the same.
void log_unprinted_failures(const MemoryView& view);
// Once for each device. Idle memory has been given back, and it is still overcommitted.
void report_overcommit(const MemoryView& view, const Device& device);

}  // namespace zemem
