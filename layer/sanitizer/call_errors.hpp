// Findings about one call: an allocation, a free, an export or a change of residency.
#pragma once

#include <optional>

#include "diagnostics/diagnostics.hpp"
#include "heap/block.hpp"

namespace zemem {

// The result to refuse the request with, after diagnostics why; SUCCESS if its size and alignment are sound.
ze_result_t check_request(const Request& request, Diagnostics& diagnostics);

// For an address that is not the start of a live block. `block` is what is or was there, if known.
void report_bad_free(std::string_view function, Address address, const std::optional<Block>& block,
                     Diagnostics& diagnostics);
void report_context_mismatch(std::string_view function, const Block& block, ze_context_handle_t used,
                             Diagnostics& diagnostics);
// A command on a list of context `used` names a block of another.
void report_foreign_operand(std::string_view function, const Block& block, ze_context_handle_t used,
                            Diagnostics& diagnostics);
void report_no_peer_access(std::string_view function, ze_result_t result, const Block& block,
                           const Device& device, Diagnostics& diagnostics);
void report_overlap(const Segment& fresh, const Segment& live, Diagnostics& diagnostics);
void report_peer_residency(const Block& block, const Device& peer, Diagnostics& diagnostics);
void report_pooled_export(std::string_view function, const Block& block, Diagnostics& diagnostics);
// The driver would use the base of the block's slab in this call, and the layer has no way around that.
void report_base_address_use(std::string_view function, const Block& block, Diagnostics& diagnostics);
void report_lost_ipc_offset(std::string_view function, Diagnostics& diagnostics);
void report_freed_while_exported(const Block& block, Diagnostics& diagnostics);

// The advice for a finding that has no stack of the allocation or the free.
std::string with_hint_for_stacks(std::string advice, const Settings& settings);

}  // namespace zemem
