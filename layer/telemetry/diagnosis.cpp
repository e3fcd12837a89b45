#include "telemetry/diagnosis.hpp"

#include "provider/relaxed.hpp"
#include "provider/result_name.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr std::size_t most_recent_calls = 4;
constexpr std::size_t most_processes = 5;

// If a call does not say how much memory it needs, zemem assumes a tenth of the device's.
constexpr Bytes nearly_full_divisor = 10;
// A driver maps more than it is asked for, to align it, and some calls need memory but do not say how much.
constexpr Bytes drivers_own_mappings = 16 * MiB;

std::string_view describe_attempts(Attempts attempts) {
  switch (attempts) {
    case Attempts::one:
      return "The call was not made again, as it may have done a part of its work.";
    case Attempts::repeated:
      return "zemem gave back its idle memory and made the call again, but it failed again.";
    case Attempts::nothing_to_release:
      return "zemem had no empty slab or cached block to give back.";
    case Attempts::as_for_allocation:
      break;
  }
  return {};
}

}  // namespace

std::string describe_overhead(Bytes idle, const Settings& settings) {
  return fmt::format(
      "It would fit but for the {} that zemem holds around live blocks, in {}partly used slabs.",
      brief_size(idle), settings.checks.pads_blocks ? "red zones and " : "");
}

std::string advise_on_overhead(const Settings& settings) {
  return fmt::format("Or try {}--pool=off (ZEMEM_POOL) or a lower --pool-threshold.",
                     settings.checks.follows_every_use ? "--check=basic, " : "");
}

std::vector<std::string> describe_recent_calls(std::span<const RecentCall> recent) {
  std::vector<std::string> calls;
  for (const RecentCall& call : recent.last(std::min(recent.size(), most_recent_calls))) {
    calls.push_back(fmt::format("{} {}{}", call.is_free ? "free" : name_of(call.kind), brief_size(call.size),
                                call.address == 0 ? " (failed)" : ""));
  }
  if (calls.empty()) return {};
  return {fmt::format("This thread's last calls: {}.", fmt::join(calls, ", "))};
}

Diagnosis::Diagnosis(const FailedCall& call, const MemoryView& view)
    : call_(call),
      view_(view),
      settings_(view.diagnostics.settings),
      statistics_(view.statistics),
      budget_(view.budget),
      device_(call.owner.device),
      is_on_device_(call.owner.device_index().has_value()),
      totals_(statistics_.totals(call.owner.device_index())),
      message_(fmt::format("{}{} failed: {}", call.function,
                           call.size != 0 || call.request != nullptr ? " of " + exact_size(call.size) : "",
                           name_of(call.outcome.result))) {
  const Outcome& outcome = call.outcome;
  const bool is_about_size =
      outcome.result == ZE_RESULT_ERROR_UNSUPPORTED_SIZE || is_out_of_memory(outcome.result);
  if (outcome.refusal == Refusal::injected) {
    blame_injection();
  } else if (outcome.refusal == Refusal::budget) {
    blame_budget();
  } else if (outcome.refusal == Refusal::allocation_count) {
    blame_count();
  } else if (is_about_size && call.request != nullptr && is_over_max_alloc(*call.request) &&
             !(is_relaxed(*call.request) && device_->driver->has_relaxed_limits)) {
    blame_max_alloc();
  } else if (call.request == nullptr || is_out_of_memory(outcome.result) ||
             (is_about_size && is_on_device_ && call.needed > device_->total)) {
    blame_memory();
  } else {
    blame_driver();
  }
}

std::string Diagnosis::use_of_memory() const {
  if (!is_on_device_) return fmt::format("{} of host memory in use", brief_size(totals_.usage.held));
  return fmt::format("{} of {} in use", brief_size(totals_.usage.held), brief_size(device_->root->total));
}

void Diagnosis::blame_overhead_if_it_fits(Bytes limit) {
  if (totals_.idle == 0 || call_.needed > limit || totals_.usage.requested > limit - call_.needed) return;
  causes_.push_back(describe_overhead(totals_.idle, settings_));
  advice_ += " " + advise_on_overhead(settings_);
}

void Diagnosis::blame_injection() {
  id_ = FindingId::injected;
  causes_ = {
      fmt::format("This is allocation {}, which --fail-at refuses. No limit was met.", *settings_.fail_at)};
  advice_ = "Run without --fail-at (ZEMEM_FAIL_AT) to let it succeed.";
}

void Diagnosis::blame_budget() {
  id_ = FindingId::over_budget;
  const Bytes budget = *budget_.limit_of(*device_);
  causes_ = {fmt::format("This device's budget is {}, and {} of it are left. The driver was not asked: {}.",
                         exact_size(budget), brief_size(budget - totals_.usage.held), use_of_memory())};
  advice_ = call_.needed > budget ? "Split the work into smaller buffers, or raise --budget (ZEMEM_BUDGET)."
                                  : "Free memory first, or raise --budget (ZEMEM_BUDGET).";
  is_about_own_use_ = true;
  blame_overhead_if_it_fits(budget);
}

void Diagnosis::blame_count() {
  id_ = FindingId::over_budget;
  causes_ = {
      fmt::format("No further driver allocation is allowed: --max-allocations is {}. The driver "
                  "was not asked: {}.",
                  *settings_.max_allocations, use_of_memory())};
  advice_ =
      "Free memory first, raise --pool-threshold so that more blocks share a slab, or raise "
      "--max-allocations.";
}

void Diagnosis::blame_max_alloc() {
  const Request& request = *call_.request;
  id_ = FindingId::over_max_alloc;
  const bool is_over_total = is_on_device_ && request.size > device_->total;
  const bool would_overcommit = is_on_device_ && totals_.usage.held + request.size > device_->root->total;
  std::string cause =
      fmt::format("{} over {} maxMemAllocSize, {}. ", counted(request.size - device_->max_alloc, "byte"),
                  request.device != nullptr ? "this device's" : "the first device's", device_->max_alloc);
  if (is_over_total) {
    cause += fmt::format("It is also more than all of the device's memory, {}.", brief_size(device_->total));
  } else {
    cause += fmt::format(
        "{}: {}.",
        would_overcommit ? "It would not fit in the free memory either" : "It is not out of memory",
        use_of_memory());
  }
  causes_ = {cause};
  if (request.chains(ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC) && !is_relaxed(request)) {
    causes_.emplace_back(
        "The program's relaxed-limits node is not first, or for shared memory not on the device descriptor.");
  } else if (request.chains(newer::relaxed_limits_ext_type)) {
    causes_.emplace_back(
        "The program's relaxed-limits node has the EXT type; this driver may know only the EXP one.");
  }

  is_about_own_use_ = is_over_total || would_overcommit;
  if (is_over_total) {
    advice_ = "Use less memory at a time: no setting can make this fit.";
  } else if (!device_->driver->has_relaxed_limits) {
    advice_ = "Split the buffer: this driver lacks " ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME
              ", so the limit cannot be raised.";
  } else if (request.is_import()) {
    advice_ = "Split the buffer: zemem does not raise the limit for imported memory.";
  } else {
    advice_ = "Split the buffer, or run with --relaxed (ZEMEM_RELAXED=1).";
  }
}

// Returns whether the process has memory that the byte counts miss or only estimate.
bool Diagnosis::find_unseen_memory() {
  unseen_ = view_.objects.describe_numerous();
  bool has_estimates = false;
  std::uint64_t handles = 0;
  Bytes behind_handles = 0;
  for (Heap* heap : view_.heaps()) {
    heap->for_each_by_handle([&](const Block& block) {
      if (block.owner.device_index() != call_.owner.device_index()) return;
      has_estimates |= block.is_estimate;
      if (block.owner.kind != Kind::ipc) return;
      ++handles;
      behind_handles += block.range.size;
    });
  }
  if (handles != 0) {
    unseen_.push_back(fmt::format("Not counted: {} of other processes' memory, kept by {}.",
                                  brief_size(behind_handles), counted(handles, "opened IPC handle")));
  }
  return has_estimates || !unseen_.empty();
}

void Diagnosis::blame_memory() {
  id_ = FindingId::out_of_memory;
  const HostMemory host = read_host_memory();
  DeviceState state = is_on_device_ ? read_device_state(*device_) : DeviceState{};
  const bool has_unseen_memory = find_unseen_memory();
  const Bytes peers = is_on_device_ ? statistics_.peer_resident(device_->index) : 0;
  const Bytes total = is_on_device_ ? device_->root->total : 0;
  const Bytes used = totals_.usage.held + peers;
  // If the process may not read the device's memory use, the driver reports all memory as free.
  if (used != 0 && state.free >= total) state.free.reset();

  if (device_ != nullptr && call_.request != nullptr) {
    ruled_out_.push_back(fmt::format("maxMemAllocSize ({}{})", device_->max_alloc,
                                     is_over_max_alloc(*call_.request) ? ", relaxed" : ""));
  }
  is_about_own_use_ = is_on_device_ && used + call_.needed > device_->total;
  if (is_on_device_ && call_.needed > device_->total) {
    causes_.push_back(
        fmt::format("It is more than the device's total memory, {}.", exact_size(device_->total)));
    advice_ = "Use less memory at a time: no setting can make this fit.";
  } else if (is_on_device_ && call_.needed != 0 && used + call_.needed > total) {
    causes_.push_back(fmt::format("It does not fit in the device's total memory: {}.", use_of_memory()));
    advice_ = "Free memory first, or use less at a time.";
    blame_overhead_if_it_fits(total - std::min(peers, total));
  } else if (is_on_device_ && call_.needed == 0 && used + total / nearly_full_divisor > total) {
    causes_.push_back(
        fmt::format("The device is {} full: {}.", used > total ? "more than" : "nearly", use_of_memory()));
    advice_ =
        "Free memory first. A driver may grant memory and fail only when it is used; --budget=90% "
        "(ZEMEM_BUDGET) makes the allocation fail instead.";
  } else {
    blame_rest_of_machine(host, state, !has_unseen_memory && call_.needed != 0);
  }
  if (!state.others.empty()) {
    const std::size_t shown = std::min(state.others.size(), most_processes);
    causes_.push_back(fmt::format(
        "Other processes hold {} of the device: {}{}.", brief_size(state.held_by_others()),
        describe(std::span(state.others).first(shown)), shown < state.others.size() ? ", and more" : ""));
  }
  if (state.free)
    causes_.push_back(
        fmt::format("The driver reports {} of {} free.", brief_size(*state.free), brief_size(total)));
  if (!ruled_out_.empty()) causes_.push_back(fmt::format("Ruled out: {}.", fmt::join(ruled_out_, " and ")));
  causes_.push_back(fmt::format("Host memory: {}.", host.description));
  if (const Bytes all_peers = statistics_.process_peer_resident(); all_peers != 0) {
    causes_.push_back(
        fmt::format("{} are resident on devices other than their own, which can take as much host memory.",
                    exact_size(all_peers)));
  }
}

// For a call that would have fitted, going by the memory that the layer counts.
void Diagnosis::blame_rest_of_machine(const HostMemory& host, const DeviceState& state,
                                      bool may_rule_out_own) {
  const Bytes total = is_on_device_ ? device_->root->total : 0;
  const Bytes needed = call_.needed != 0 ? call_.needed : total / nearly_full_divisor;
  const bool is_device_short = state.free && *state.free < needed;
  if (!state.others.empty() && totals_.usage.held + state.held_by_others() + needed > total) {
    causes_.push_back(
        fmt::format("Too little is left beside other processes; this one has {}.", use_of_memory()));
    advice_ = "Wait for those processes, or choose another device with ZE_AFFINITY_MASK.";
    return;
  }
  if (is_on_device_ && may_rule_out_own && !is_device_short)
    ruled_out_.push_back(fmt::format("this process's live bytes ({})", use_of_memory()));
  if (host.address_space_limit && host.address_space_left < call_.needed + drivers_own_mappings &&
      !is_device_short) {
    causes_.push_back(
        fmt::format("The process has run out of address space: {} is left of the {} that ulimit -v allows.",
                    brief_size(host.address_space_left), brief_size(*host.address_space_limit)));
    advice_ =
        "Raise ulimit -v, or the job's limit on virtual memory. It counts every mapping, also those of "
        "threads, libraries and device memory.";
  } else if (host.available && call_.needed > *host.available && !is_device_short) {
    causes_.emplace_back(is_on_device_
                             ? "The host is short of memory, and the driver backs device memory with it."
                             : "The host is short of memory.");
    advice_ = "Free host memory, or use less at a time.";
  } else if (view_.objects.has_pile() &&
             (is_device_short || !state.free || call_.outcome.result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)) {
    causes_.push_back(
        fmt::format("The blocks do not explain it: {}. The objects below may, as each holds memory that no "
                    "count shows{}.",
                    use_of_memory(), is_on_device_ && !state.knows_others ? "; so may other processes" : ""));
    advice_ = "Reuse those objects, or destroy each when its work has ended.";
  } else if (is_device_short) {
    causes_.push_back(
        fmt::format("The device is full of memory that zemem cannot see ({} by its count): other "
                    "processes', or the driver's own for modules and kernels.",
                    use_of_memory()));
    advice_ = "Look at what else uses the device, or use less at a time.";
  } else {
    causes_.push_back(fmt::format(
        "No limit that zemem knows was met. Possible causes: {}host memory that the driver may pin, {}or a "
        "limit on the "
        "allocation count ({} live).",
        call_.needed == 0 ? "what the driver needs for this call, " : "",
        is_on_device_ && !state.free ? "other processes on the device, the driver's own memory, " : "",
        statistics_.process_totals().live_driver_allocations));
    advice_ =
        "Look at what else uses the device and the host, or use less at a time; levelZeroAlloc --find-max "
        "finds what fits.";
  }
}

void Diagnosis::blame_driver() {
  id_ = FindingId::alloc_failed;
  if (call_.outcome.result == ZE_RESULT_ERROR_UNKNOWN) {
    causes_ = {fmt::format(
        "The driver gives no cause. Intel's driver also returns this result when memory is short: {}.",
        use_of_memory())};
  } else if (device_ != nullptr && !is_over_max_alloc(*call_.request)) {
    causes_ = {fmt::format("The driver refused, but not for maxMemAllocSize ({}) or for lack of memory ({}).",
                           device_->max_alloc, use_of_memory())};
  }
  advice_ =
      "Check the descriptors, and that the device is in this context; ZE_ENABLE_LAYERS=validation,zemem with "
      "ZE_ENABLE_PARAMETER_VALIDATION=1 checks the arguments.";
}

std::string Diagnosis::arguments() const {
  const Request& request = *call_.request;
  std::string text;
  if (request.device != nullptr && device_ != nullptr) {
    text = fmt::format("{} {} ({}), ", device_->root == device_ ? "device" : "part of device", device_->index,
                       printable(device_->name));
  }
  text += fmt::format("alignment {}", request.alignment);
  if (const auto* desc = request.device_desc)
    text += fmt::format(", device flags {:#x}, ordinal {}", desc->flags, desc->ordinal);
  if (const auto* desc = request.host_desc) text += fmt::format(", host flags {:#x}", desc->flags);
  return is_relaxed(request) ? text + ", relaxed limits" : text;
}

std::string Diagnosis::summary() const {
  return fmt::format("zemem: {}: {}. {} {}", kind_of(id_).name, message_, fmt::join(causes_, " "), advice_);
}

Explanation Diagnosis::explain(std::vector<std::string> holders, std::span<const RecentCall> recent) const {
  Explanation explanation{message_, causes_, advice_, call_.owner.device_index()};
  std::vector<std::string>& details = explanation.details;
  if (call_.request != nullptr) {
    details.push_back(fmt::format("Arguments: {}.", arguments()));
  } else if (is_on_device_) {
    details.push_back(
        fmt::format("The figures are those of device {} ({}).", device_->index, printable(device_->name)));
  }
  if (call_.attempts != Attempts::as_for_allocation) details.emplace_back(describe_attempts(call_.attempts));
  details.push_back(fmt::format("Now: {} requested, {} held, {} idle in pools, {}.",
                                brief_size(totals_.usage.requested), brief_size(totals_.usage.held),
                                brief_size(totals_.idle),
                                counted(totals_.live_driver_allocations, "driver allocation")));
  std::ranges::copy(unseen_, std::back_inserter(details));
  std::ranges::move(holders, std::back_inserter(details));
  std::ranges::move(describe_recent_calls(recent), std::back_inserter(details));
  return explanation;
}

}  // namespace zemem
