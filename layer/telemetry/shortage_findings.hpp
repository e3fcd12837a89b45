// The findings about too little memory: a failed call, a lost device, and one that holds more than it has.
#pragma once

#include "telemetry/memory_view.hpp"

namespace zemem {

// Whether a failed call was made again.
enum class Attempts : std::uint8_t { as_for_allocation, one, nothing_to_release, repeated };

struct FailedCall {
  std::string_view function;
  Owner owner;  // of the memory that it needed
  Outcome outcome;
  Bytes size = 0;    // that the call names, if any
  Bytes needed = 0;  // the new memory that it asks for; 0 if that is not known
  // The request of a zeMemAlloc* call, as the driver got it. Null for any other call, which has then failed
  // for lack of memory or of budget.
  const Request* request = nullptr;
  Attempts attempts = Attempts::as_for_allocation;
};

// Also keeps the explanation for zeDriverGetLastErrorDescription. Does not throw.
void report_failure(const MemoryView& view, const DriverFacts& driver, const Request& request,
                    const Outcome& outcome);
void report_failure(const MemoryView& view, const DriverFacts& driver, const FailedCall& call);
// Printed once for the process. `submissions` are the latest, oldest first.
void report_lost_device(const MemoryView& view, const FailedCall& call,
                        std::span<const std::string_view> submissions);
// At exit, prints the Holder lines of each memory's latest failure, unless a finding has shown similar ones.
void log_unprinted_failures(const MemoryView& view);
// Symbolizes the stacks that log_unprinted_failures() will show.
void name_unprinted_failures(const MemoryView& view);
// Called once for a device that is still overcommitted after idle memory has been given back.
void report_overcommit(const MemoryView& view, const Device& device);

}  // namespace zemem
