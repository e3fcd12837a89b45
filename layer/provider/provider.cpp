#include "provider/provider.hpp"

#include <bit>

#include "provider/next.hpp"
#include "provider/relaxed.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

Range Provider::rest_of_allocation(ze_context_handle_t context, Address address) {
  void* base = nullptr;
  std::size_t size = 0;
  const bool is_told = next::address_range(context, pointer_to(address), &base, &size) == ZE_RESULT_SUCCESS &&
                       Range{address_of(base), size}.contains(address);
  return {address, is_told ? address_of(base) + size - address : 0};
}

Provider::Grant Provider::allocate(const Request& request, StackId stack) {
  Segment segment{{request.given, request.size}, request.owner, request.context, stack, request.is_import()};
  if (set_layout_ != nullptr) segment.free_padding = request.padding;
  if (const Refusal refusal = budget_.charge(segment.owner, segment.held_bytes()); refusal != Refusal::none)
    return {Outcome::refused(segment.owner.kind, refusal)};

  guards::Layout layout{request.padding, request.guard};
  if (set_layout_ != nullptr) set_layout_(&layout);
  ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  try {
    result = allocate_in_driver(RelaxedRequest(request, settings_).get(), segment.range.base);
  } catch (const std::bad_alloc&) {
    // Intel's driver lets this out.
  }
  if (set_layout_ != nullptr) set_layout_(nullptr);
  if (result != ZE_RESULT_SUCCESS) {
    budget_.refund(segment.owner, segment.held_bytes());
    return {{result, layout.is_refused ? Refusal::mapping_count : Refusal::none}};
  }
  if (layout.reserved.size != 0)
    segment.guarded = {std::exchange(segment.range, layout.reserved), layout.accessible};
  if (segment.is_import) {
    // An import ignores the size that it is given.
    if (const Range told = rest_of_allocation(request.context, segment.range.base); told.size != 0)
      segment.range = told;
  }
  statistics_.add_segment(segment.owner, segment.held_bytes());
  return {{}, segment};
}

ze_result_t Provider::release(const Segment& segment, ze_context_handle_t context, FreePolicy policy) {
  const ze_result_t result = free_in_driver(context, segment.allocation().base, policy);
  if (result != ZE_RESULT_SUCCESS) return result;
  budget_.refund(segment.owner, segment.held_bytes());
  statistics_.remove_segment(segment.owner, segment.held_bytes());
  return result;
}

Provider::Grant Provider::acquire(const Segment& wanted, FunctionRef<ze_result_t(Segment&)> create,
                                  DriverCall undo) {
  Segment made = wanted;
  const Owner owner = wanted.owner;
  if (wanted.is_import) {
    const ze_result_t result = create(made);
    return {{result}, made};
  }
  if (const Refusal refusal = budget_.charge(owner, wanted.range.size); refusal != Refusal::none)
    return {Outcome::refused(owner.device_index() ? owner.kind : Kind::host, refusal)};
  Outcome outcome = Outcome::refused(Kind::host);
  best_effort([&] { outcome = {create(made)}; });
  if (outcome.ok() && !budget_.recharge(owner, wanted.range.size, made.range.size)) {
    undo();
    outcome = Outcome::refused(owner.kind, Refusal::budget);
  }
  if (outcome.ok()) {
    statistics_.add_segment(owner, made.range.size);
  } else {
    budget_.refund(owner, wanted.range.size);
  }
  return {outcome, made};
}

ze_result_t Provider::release(const Segment& segment, DriverCall destroy) {
  const ze_result_t result = destroy();
  if (result != ZE_RESULT_SUCCESS || segment.is_import) return result;
  budget_.refund(segment.owner, segment.range.size);
  statistics_.remove_segment(segment.owner, segment.range.size);
  return result;
}

ze_result_t Provider::allocate_in_driver(const Request& request, Address& address) {
  void* pointer = pointer_to(address);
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
    default:
      result = ZE_RESULT_ERROR_INVALID_ARGUMENT;  // the other kinds come through acquire()
  }
  address = address_of(pointer);
  return result;
}

ze_result_t Provider::free_in_driver(ze_context_handle_t context, Address address, FreePolicy policy) {
  // A fast path or an ending thread may give idle memory back too, and does not hold off cancellation itself.
  const NoCancellation no_cancellation;
  if (policy == FreePolicy::plain) return next::free(context, pointer_to(address));
  const ze_memory_free_ext_desc_t desc{ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, nullptr,
                                       static_cast<std::uint32_t>(policy)};
  return next::free_with_policy(context, &desc, pointer_to(address));
}

ze_result_t Provider::answer_to(FreePolicy policy, ze_context_handle_t context) {
  const auto flags = static_cast<ze_driver_memory_free_policy_ext_flags_t>(policy);
  if (flags >= answers_.size()) return try_policy(policy, context);
  RelaxedAtomic<Answer>& answer = answers_.at(flags);
  if (std::has_single_bit(flags) && (facts_.reported_free_policies & flags) != 0)
    answer.set(Answer::accepted);
  // Intel's older driver reports no policy and yet has the blocking one, so only a trial can tell.
  if (answer.get() == Answer::unknown) return try_policy(policy, context);
  return answer.get() == Answer::accepted ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t Provider::try_policy(FreePolicy policy, ze_context_handle_t context) {
  const ze_host_mem_alloc_desc_t desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  const Grant trial =
      allocate({.owner = {Kind::host, facts_.first()}, .context = context, .host_desc = &desc, .size = 1},
               StackId::none);
  if (!trial.ok())
    return policy == FreePolicy::blocking ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const ze_result_t result = release(trial.segment, context, policy);
  if (result != ZE_RESULT_SUCCESS) release(trial.segment, context, FreePolicy::plain);
  // Any other result may be a passing fault.
  if (const auto flags = static_cast<std::size_t>(policy); flags < answers_.size()) {
    if (result == ZE_RESULT_SUCCESS) answers_.at(flags).set(Answer::accepted);
    if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) answers_.at(flags).set(Answer::unsupported);
  }
  return result;
}

}  // namespace zemem
