#include "runtime/allocations.hpp"

#include "runtime/process_life.hpp"
#include "sanitizer/call_errors.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {

ze_result_t Allocations::allocate(Request request, void** pointer) {
  const CallTrace::Timer timer(services_.trace, function_for(request.owner.kind));
  const DriverFacts& facts = heap_.facts();
  ThreadState& thread = services_.view.threads.current();
  request.owner.device = request.device != nullptr ? facts.find(request.device) : facts.first();
  if (request.owner.kind == Kind::device && request.device == nullptr) request.owner.device = nullptr;
  request.given = address_of(*pointer);

  const Allocation allocation = serve(request);
  if (!allocation.ok()) services_.statistics.add_demand(request.owner, {.requests = 1});
  const Address address = allocation.ok() ? allocation.block.range.base : 0;
  {
    const ThreadState::Access access(thread);
    thread.calls.push({address, request.size, request.owner.kind});
  }
  services_.trace.add_call(function_for(request.owner.kind), request.owner, {address, request.size},
                           allocation.result);
  // After a failed import *pointer is still the caller's own memory.
  if (allocation.ok() || !request.is_import()) *pointer = pointer_to(address);
  return allocation.result;
}

Allocation Allocations::serve(const Request& request) {
  const LateCompletion::Pause paused = services_.missing_waits.pause();
  const std::optional<std::uint64_t>& fail_at = services_.settings.fail_at;
  const bool is_probe =
      services_.settings.has_testing_flag() && services_.diagnostics.runtimes.count_if_probe(request.size);
  const bool is_injected = fail_at && !is_probe && ++services_.allocation_calls == *fail_at;
  if (services_.checks.finds_mistakes) {
    if (const Outcome soundness{check_request(request, services_.diagnostics)}; !soundness.ok())
      return {soundness};
  }
  const Allocation allocation = is_injected
                                    ? Allocation{Outcome::refused(request.owner.kind, Refusal::injected)}
                                    : allocator_.allocate(request);
  if (allocation.ok() && !is_probe) services_.diagnostics.run_log.count_block();
  if (!allocation.ok()) {
    report_failure(services_.view, heap_.facts(), request, allocation);
    return allocation;
  }
  const Block& block = allocation.block;
  name_if_finalising(block.allocated_at);
  services_.diagnostics.on_allocation(block.range, block.owner.kind != Kind::device, block.allocated_at);
  if (allocation.took_from_driver) {
    best_effort([&] { services_.small_offsets.add_block(block.range, block.owner, block.allocated_at); });
    if (request.owner.device_index()) check_overcommit(*request.owner.device);
  }
  return allocation;
}

void Allocations::check_overcommit(const Device& device) {
  Statistics& statistics = services_.statistics;
  if (!statistics.is_newly_overcommitted(device)) return;
  // It may be only the layer's own idle memory that passes the total.
  best_effort([&] { services_.heap_environment.trim_everything(Trim::idle); });
  if (statistics.is_newly_overcommitted(device) && statistics.note_overcommit(device))
    report_overcommit(services_.view, device);
}

ze_result_t Allocations::free(const FreeCall& call) {
  const CallTrace::Timer timer(services_.trace, call.function);
  services_.diagnostics.labels.read_written_headers();
  const std::optional<Block> block = heap_.find(call.address);
  best_effort([&] {
    ThreadState& thread = services_.view.threads.current();
    const ThreadState::Access access(thread);
    if (call.address != 0) thread.calls.push({call.address, block ? block->range.size : 0, {}, true});
  });
  ze_result_t result{};
  if (!block) {
    result = free_unknown(call);
  } else if (block->state == BlockState::live && block->range.base == call.address) {
    result = free_block(call, *block);
  } else {
    result = refuse_free(call, block);
  }
  services_.trace.add_call(call.function, block ? block->owner : Owner{},
                           {call.address, block ? block->range.size : 0}, result);
  return result;
}

// SYCL's pool would have kept the block, and not have waited. With that pool switched off, SYCL's second
// adapter makes a blocking free instead, which the program has never asked for.
FreeCall Allocations::as_without_zemem(FreeCall call, const Block& block) {
  SyclRuntime& sycl = services_.diagnostics.sycl;
  if (services_.work.progress().is_idle() || !block.would_stay_in_own_pool(sycl)) return call;
  if (call.policy == FreePolicy::blocking && sycl.is_sycls_call(services_.diagnostics.stacks.capture()))
    call.policy = FreePolicy::plain;
  call.must_keep_bytes = true;
  return call;
}

ze_result_t Allocations::free_block(const FreeCall& made, const Block& block) {
  services_.in_flight.check_free(made, block, heap_);
  const FreeCall call = as_without_zemem(made, block);
  // These come first, because the address may go to another thread as soon as the block is freed.
  services_.small_offsets.remove_block(block.range);
  if (!block.is_alias) carved_.remove_all_in(block.range);
  const std::optional<ze_result_t> result = allocator_.deallocate(block, call);
  if (!result) {
    Block lost = block;
    lost.state = BlockState::freed;
    return refuse_free(call, lost);
  }
  if (*result != ZE_RESULT_SUCCESS) {
    services_.small_offsets.add_block(block.range, block.owner, block.allocated_at);
  } else if (services_.checks.finds_mistakes) {
    if (block.context != call.context)
      report_context_mismatch(call.function, block, call.context, services_.diagnostics);
    if (block.is_exported) report_freed_while_exported(block, services_.diagnostics);
  }
  return *result;
}

// A pointer that the layer does not know is passed on to the driver.
ze_result_t Allocations::free_unknown(const FreeCall& call) {
  const Block forgotten{.range = {call.address, 0}, .state = BlockState::freed};
  if (heap_.is_being_removed(call.address)) return refuse_free(call, forgotten);
  // Intel's driver also lets a free close an IPC handle.
  const ze_result_t result =
      heap_.free_by_handle({Kind::ipc, pointer_to(call.address)}, [&] { return provider_.pass_on(call); });
  const bool is_about_pointer =
      result == ZE_RESULT_ERROR_INVALID_ARGUMENT || result == ZE_RESULT_ERROR_UNKNOWN;
  if (!is_about_pointer || call.address == 0 || !services_.checks.finds_mistakes) return result;
  const bool was_pooled = call.address % unit_size == 0 && heap_.was_in_slab(call.address);
  refuse_free(call, was_pooled ? std::optional(forgotten) : std::nullopt);
  return result;
}

std::optional<Block> Allocations::recall(Address address, std::optional<Block> block) {
  if (block && (block->state == BlockState::live || block->allocated_at != StackId::none)) return block;
  const auto gone = heap_.find_gone(address);
  // A segment that once lay where a slab now does says nothing about the slab's blocks.
  return gone && (!block || !block->is_in_slab() || gone->is_in_slab()) ? gone : block;
}

ze_result_t Allocations::refuse_free(const FreeCall& call, std::optional<Block> block) {
  report_bad_free(call.function, call.address, recall(call.address, block), services_.diagnostics);
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

}  // namespace zemem
