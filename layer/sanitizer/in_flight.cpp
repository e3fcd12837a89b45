#include "sanitizer/in_flight.hpp"

#include <algorithm>

namespace zemem {
namespace {

const char* in_words(Proof proof) {
  switch (proof) {
    case Proof::held_up:
      return "The command has not started: it waits for an event that is not signalled.";
    case Proof::unsignalled:
      return "The command has not ended: its event is not signalled.";
    case Proof::queue_busy:
      break;
  }
  return "The command has not ended: it is the last that was submitted there, and the driver is not done.";
}

}  // namespace

bool InFlight::needs_stack(const Signals& signals, const MemoryUse& memory, bool is_behind_wait) const {
  const CheckOptions& checks = diagnostics_.settings.checks;
  if (!memory.transfers.empty() || memory.launch != 0) return true;
  const auto is_certain = [](const NamedBlock& block) { return block.role != Role::possible; };
  if (!checks.finds_mistakes || std::ranges::none_of(memory.blocks, is_certain)) return false;
  return checks.follows_every_use || is_behind_wait || signals.signal != nullptr || !signals.waits.empty();
}

// A free with a policy is correct. But SYCL's second adapter makes a blocking one of a sycl::free that its
// pool, had it been on, would have served with no wait.
void InFlight::check_free(const FreeCall& call, const Block& block, Heap& heap) {
  const bool may_be_sycls =
      call.policy == FreePolicy::blocking && block.would_stay_in_own_pool(diagnostics_.sycl);
  const bool may_be_early = call.policy == FreePolicy::plain || may_be_sycls;
  const bool is_reported =
      may_be_early && work_.progress().may_be_named(block.range.base) && check(call, block, heap, nullptr);
  if (!diagnostics_.settings.checks.follows_order) return;
  const bool is_sycls = may_be_sycls && diagnostics_.sycl.is_programs_free(diagnostics_.stacks.capture());
  missing_waits_.note_free(block, call.function,
                           !is_reported && (call.policy == FreePolicy::plain || is_sycls));
  // After a blocking free the program may read the results of the work that it has waited for.
  if (call.policy == FreePolicy::blocking && !may_be_sycls) missing_waits_.assume_all_ended();
}

// The driver is asked first. To name a stack takes long, and the command could end meanwhile.
bool InFlight::check(const FreeCall& call, const Block& block, Heap& heap, const Device* evicted_from) {
  const BlockFacts facts = heap.facts_of(block);
  std::optional<UnfinishedUse> use = work_.find_unfinished_use(facts, Role::argument, evicted_from);
  if (!use) return false;
  const StackId at = diagnostics_.stacks.capture();
  if (call.policy != FreePolicy::plain && !diagnostics_.sycl.is_programs_free(at)) return false;
  // SYCL frees a buffer's memory once no kernel needs it, though an unfinished one may have it as an
  // argument.
  if (use->role == Role::argument && diagnostics_.sycl.has_freed_by_itself(at))
    use = work_.find_unfinished_use(facts, Role::operand, evicted_from);
  if (!use) return false;
  diagnostics_.findings.add(
      {.id = FindingId::freed_in_flight,
       .at = at,
       .allocated_at = block.allocated_at,
       .other = use->appended_at},
      [&] {
        return Explanation{
            fmt::format("{} of a {}, which an unfinished {} {}", call.function, describe(block),
                        use->function, use->role == Role::argument ? "has as an argument" : "names"),
            {in_words(use->proof)},
            evicted_from != nullptr ? "Wait for the command before the block is evicted."
                                    : "Wait for the command first, or free with "
                                      "zeMemFreeExt and the deferred or blocking policy.",
            block.owner.device_index(),
            "appended at"};
      });
  return true;
}

}  // namespace zemem
