#include "driver/gate.hpp"

#include <optional>

#include "driver/next.hpp"

namespace zemem {
namespace {

Outcome ask_driver(const Request& request) {
  void* pointer = pointer_to(request.given);
  ze_result_t result{};
  switch (request.owner.kind) {
    case Kind::device:
      result = next::alloc_device(request.context, request.device_desc, request.size, request.alignment,
                                  request.device, &pointer);
      break;
    case Kind::shared:
      result = next::alloc_shared(request.context, request.device_desc, request.host_desc, request.size,
                                  request.alignment, request.device, &pointer);
      break;
    case Kind::host:
      result =
          next::alloc_host(request.context, request.host_desc, request.size, request.alignment, &pointer);
      break;
  }
  return {result, address_of(pointer)};
}

Range range_of(const Holding& holding) { return {holding.base, holding.size}; }

}  // namespace

ze_result_t free_in_driver(ze_context_handle_t context, Address address, FreePolicy policy) {
  if (policy == FreePolicy::plain) return next::free(context, pointer_to(address));
  const ze_memory_free_ext_desc_t desc{ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, nullptr,
                                       static_cast<std::uint32_t>(policy)};
  return next::free_with_policy(context, &desc, pointer_to(address));
}

Outcome Gate::allocate(const Request& request, StackId stack) {
  Holding holding{0, request.is_import() ? 0 : request.size, request.owner, stack};
  // All that can throw comes before the driver's allocation, which could then not be given back safely.
  Ranges::node_type node = spare_node();
  reporting_.site_peaks.prepare(stack);

  if (const Refusal refusal = accounts_.reserve(holding.owner, holding.size); refusal != Refusal::none) {
    return Outcome::refused(holding.owner.kind, refusal);
  }
  Outcome outcome{ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY};
  try {
    outcome = ask_driver(request);
  } catch (const std::bad_alloc&) {
    // Intel's driver lets this out.
  }
  if (!outcome.ok()) {
    accounts_.cancel(holding.owner, holding.size);
    return outcome;
  }
  accounts_.commit(holding.owner, holding.size);
  if (holding.size == 0) return outcome;
  if (reporting_.settings.check != CheckMode::full)
    reporting_.site_peaks.add(stack, static_cast<std::int64_t>(holding.size));

  node.key() = holding.base = outcome.address;
  node.mapped() = holding;
  std::optional<Holding> met;
  {
    const LockGuard guard(lock_);
    const auto after = ranges_.upper_bound(holding.base);
    if (after != ranges_.end() && range_of(after->second).overlaps(range_of(holding))) met = after->second;
    if (after != ranges_.begin() && range_of(std::prev(after)->second).overlaps(range_of(holding)))
      met = std::prev(after)->second;
    ranges_.insert(after, std::move(node));
  }
  outcome.overlaps = met.has_value();
  if (met && reporting_.settings.check != CheckMode::off) report_overlap(holding, *met);
  return outcome;
}

void Gate::report_overlap(const Holding& fresh, const Holding& live) {
  reporting_.findings.add({.id = FindingId::overlap, .at = fresh.stack, .allocated_at = live.stack}, [&] {
    return Explanation{fmt::format("the driver answered {} with {} at {:#x}, which meets a live allocation",
                                   function_for(fresh.owner.kind), exact_size(fresh.size), fresh.base),
                       {fmt::format("The live one is {} of {} memory at {:#x}.", exact_size(live.size),
                                    name_of(live.owner.kind), live.base)},
                       "Either the driver is at fault, or the live one was freed behind the loader's back.",
                       fresh.owner.device_index()};
  });
}

Gate::Ranges::node_type Gate::take_out(const Holding& holding) {
  const LockGuard guard(lock_);
  for (auto entry = ranges_.lower_bound(holding.base); entry != ranges_.end() && entry->first == holding.base;
       ++entry) {
    if (entry->second.size == holding.size) return ranges_.extract(entry);
  }
  return {};
}

Gate::Ranges::node_type Gate::spare_node() {
  const LockGuard guard(lock_);
  return spare_.take();
}

ze_result_t Gate::release(const Holding& holding, ze_context_handle_t context, FreePolicy policy) {
  // First, because the driver may give the address to another thread before its free returns.
  Ranges::node_type node = take_out(holding);
  const ze_result_t result = free_in_driver(context, holding.base, policy);
  if (result == ZE_RESULT_SUCCESS) {
    accounts_.release(holding.owner, holding.size);
    if (reporting_.settings.check != CheckMode::full)
      reporting_.site_peaks.add(holding.stack, -static_cast<std::int64_t>(holding.size));
  }
  const LockGuard guard(lock_);
  if (result == ZE_RESULT_SUCCESS) {
    spare_.keep(std::move(node));
  } else {
    ranges_.insert(std::move(node));
  }
  return result;
}

}  // namespace zemem
