// Calls that the driver answers for a whole allocation, answered for the block.
#pragma once

#include <functional>

#include "intercept/layer.hpp"

namespace zemem {

using DriverCall = std::function<ze_result_t()>;

// An address that no driver knows, for getting the driver's own answer to a miss.
const void* unknown_pointer();

// Runs `on_block` for a live block and `in_driver` for a pointer that the layer does not know. Refuses a
// pointer into freed or unused memory that the layer holds, as the driver would have.
ze_result_t with_block(Driver& driver, Address address, const DriverCall& in_driver,
                       const std::function<ze_result_t(const BlockView&)>& on_block);

// Makes the block's free come by BlockExtras::discharge.
void mark_extras(Driver& driver, const BlockView& block);
// Nothing where the driver's own id stands.
std::optional<std::uint64_t> id_of(Driver& driver, const BlockView& block);

// Refuses for a pooled block.
ze_result_t export_memory(Driver& driver, std::string_view function, Address address,
                          const DriverCall& in_driver);
// For advice and attributes, which stay with the allocation: it never gets a new owner.
ze_result_t advise_memory(Driver& driver, Address address, const DriverCall& in_driver);

}  // namespace zemem
