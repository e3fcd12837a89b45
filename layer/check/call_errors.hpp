// Findings about the arguments of an allocation, a free or an export.
#pragma once

#include <optional>

#include "check/block.hpp"

namespace zemem {

// The result to refuse the request with, after reporting why; SUCCESS if its size and alignment are sound.
ze_result_t check_request(const Request& request, Reporting& reporting);

// For an address that is not the start of a live block. `block` is what is or was there, if known.
void report_bad_free(std::string_view function, Address address, const std::optional<BlockView>& block,
                     Reporting& reporting);
void report_context_mismatch(std::string_view function, const BlockView& block, ze_context_handle_t used,
                             Reporting& reporting);
void report_pooled_export(std::string_view function, const BlockView& block, Reporting& reporting);
void report_freed_while_exported(const Block& block, Reporting& reporting);

// The advice for a finding that has no stack of the allocation or the free.
std::string with_hint_for_stacks(std::string advice, const Settings& settings);

}  // namespace zemem
