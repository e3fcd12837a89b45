// What follows a call for the user's sake alone: the trace, the timeline, and why it failed. None throws.
#pragma once

#include "intercept/layer.hpp"

namespace zemem {

void observe_call(std::string_view function, Owner owner, Range block, ze_result_t result);
void trace_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result);
void explain_failure(Driver& driver, const Request& request, const Outcome& outcome);
// After more memory was taken or made resident on this device.
void check_overcommit(const Device& device);

}  // namespace zemem
