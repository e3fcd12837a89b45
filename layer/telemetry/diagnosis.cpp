#include "telemetry/diagnosis.hpp"

#include "provider/host_memory.hpp"
#include "provider/relaxed.hpp"
#include "provider/result_name.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr std::size_t most_recent_calls = 4;

bool is_out_of_memory(ze_result_t result) {
  return result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

}  // namespace

std::string describe_overhead(Bytes idle, const Settings& settings) {
  return fmt::format(
      "It would fit but for the {} that zemem holds around live blocks, in {}partly used slabs.",
      brief_size(idle), settings.check == CheckMode::full ? "red zones and " : "");
}

std::string advise_on_overhead(const Settings& settings) {
  return fmt::format("Or try {}--pool=off (ZEMEM_POOL) or a lower --pool-threshold.",
                     settings.check == CheckMode::full ? "--check=basic, " : "");
}

Diagnosis::Diagnosis(const Request& request, const Outcome& outcome, const Settings& settings,
                     Statistics& statistics, const Budget& budget)
    : request_(request),
      settings_(settings),
      statistics_(statistics),
      budget_(budget),
      device_(request.owner.device),
      is_on_device_(request.owner.device_index().has_value()),
      totals_(statistics.totals(request.owner.device_index())),
      message_(fmt::format("{} of {} failed: {}", function_for(request.owner.kind), exact_size(request.size),
                           name_of(outcome.result))) {
  const bool is_about_size =
      outcome.result == ZE_RESULT_ERROR_UNSUPPORTED_SIZE || is_out_of_memory(outcome.result);
  if (outcome.refusal == Refusal::injected) {
    blame_injection();
  } else if (outcome.refusal == Refusal::budget) {
    blame_budget();
  } else if (outcome.refusal == Refusal::allocation_count) {
    blame_count();
  } else if (is_about_size && is_over_max_alloc(request) &&
             !(is_relaxed(request) && device_->driver->has_relaxed_limits)) {
    blame_max_alloc();
  } else if (is_out_of_memory(outcome.result) ||
             (is_about_size && is_on_device_ && request.size > device_->total)) {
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
  if (totals_.idle == 0 || request_.size > limit || totals_.usage.requested > limit - request_.size) return;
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
  advice_ = request_.size > budget ? "Split the work into smaller buffers, or raise --budget (ZEMEM_BUDGET)."
                                   : "Free memory first, or raise --budget (ZEMEM_BUDGET).";
  blame_overhead_if_it_fits(budget);
}

void Diagnosis::blame_count() {
  id_ = FindingId::over_budget;
  causes_ = {
      fmt::format("The allocation count is spent: --max-allocations is {}. The driver was not asked: {}.",
                  *settings_.max_allocations, use_of_memory())};
  advice_ =
      "Free memory first, raise --pool-threshold so that more blocks share a slab, or raise "
      "--max-allocations.";
}

void Diagnosis::blame_max_alloc() {
  id_ = FindingId::over_max_alloc;
  const bool is_over_total = is_on_device_ && request_.size > device_->total;
  const bool would_overcommit = is_on_device_ && totals_.usage.held + request_.size > device_->root->total;
  std::string cause =
      fmt::format("{} over {} maxMemAllocSize, {}. ", counted(request_.size - device_->max_alloc, "byte"),
                  request_.device != nullptr ? "this device's" : "the first device's", device_->max_alloc);
  if (is_over_total) {
    cause += fmt::format("It is also more than all of the device's memory, {}.", brief_size(device_->total));
  } else {
    cause += fmt::format(
        "{}: {}.",
        would_overcommit ? "It would not fit in the free memory either" : "It is not out of memory",
        use_of_memory());
  }
  causes_ = {cause};
  if (request_.chains(ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC) && !is_relaxed(request_)) {
    causes_.emplace_back(
        "The program's relaxed-limits node is not first, or for shared memory not on the device descriptor.");
  } else if (request_.chains(newer::relaxed_limits_ext_type)) {
    causes_.emplace_back(
        "The program's relaxed-limits node has the EXT type; this driver may know only the EXP one.");
  }

  if (is_over_total) {
    advice_ = "Use less memory at a time: no setting can make this fit.";
  } else if (!device_->driver->has_relaxed_limits) {
    advice_ = "Split the buffer: this driver lacks " ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME
              ", so the limit cannot be raised.";
  } else if (request_.is_import()) {
    advice_ = "Split the buffer: zemem does not raise the limit for imported memory.";
  } else {
    advice_ = "Split the buffer, or run with --relaxed (ZEMEM_RELAXED=1).";
  }
}

void Diagnosis::blame_memory() {
  id_ = FindingId::out_of_memory;
  const HostMemory host = read_host_memory();
  const Bytes peers = is_on_device_ ? statistics_.peer_resident(device_->index) : 0;
  const bool is_over_total = is_on_device_ && request_.size > device_->total;
  const bool is_device_full =
      is_over_total || (is_on_device_ && totals_.usage.held + peers + request_.size > device_->root->total);

  std::vector<std::string> ruled_out;
  if (device_ != nullptr) {
    ruled_out.push_back(fmt::format("maxMemAllocSize ({}{})", device_->max_alloc,
                                    is_over_max_alloc(request_) ? ", relaxed" : ""));
  }
  if (is_over_total) {
    causes_.push_back(
        fmt::format("It is more than the device's total memory, {}.", exact_size(device_->total)));
    advice_ = "Use less memory at a time: no setting can make this fit.";
  } else if (is_device_full) {
    causes_.push_back(fmt::format("It does not fit in the device's total memory: {}.", use_of_memory()));
    advice_ = "Free memory first, or use less at a time.";
    blame_overhead_if_it_fits(device_->root->total - std::min(peers, device_->root->total));
  } else {
    if (is_on_device_) ruled_out.push_back(fmt::format("this process's live bytes ({})", use_of_memory()));
    if (host.available && request_.size > *host.available) {
      causes_.emplace_back(is_on_device_
                               ? "The host is short of memory, and the driver backs device memory with it."
                               : "The host is short of memory.");
      advice_ = "Free host memory, or use less at a time.";
    } else {
      causes_.push_back(
          fmt::format("No limit that zemem knows was met. Left: host memory that the driver may pin, {}or a "
                      "limit on the allocation count ({} live).",
                      is_on_device_ ? "other processes on the device, " : "",
                      statistics_.process_totals().live_driver_allocations));
      advice_ =
          "Look at what else uses the device and the host, or use less at a time; levelZeroAlloc --find-max "
          "finds what fits.";
    }
  }
  if (!ruled_out.empty()) causes_.push_back(fmt::format("Ruled out: {}.", fmt::join(ruled_out, " and ")));
  causes_.push_back(fmt::format("Host memory: {}.", host.description));
  if (const Bytes all_peers = statistics_.process_peer_resident(); all_peers != 0) {
    causes_.push_back(
        fmt::format("{} are resident on devices other than their own, which can take as much host memory.",
                    exact_size(all_peers)));
  }
}

void Diagnosis::blame_driver() {
  id_ = FindingId::alloc_failed;
  if (device_ != nullptr && !is_over_max_alloc(request_)) {
    causes_ = {fmt::format("The driver refused, but not for maxMemAllocSize ({}) or for lack of memory ({}).",
                           device_->max_alloc, use_of_memory())};
  }
  advice_ =
      "Check the descriptors, and that the device is in this context; ZE_ENABLE_LAYERS=validation,zemem with "
      "ZE_ENABLE_PARAMETER_VALIDATION=1 checks the arguments.";
}

std::string Diagnosis::arguments() const {
  std::string text;
  if (request_.device != nullptr && device_ != nullptr) {
    text = fmt::format("{} {} ({}), ", device_->root == device_ ? "device" : "part of device", device_->index,
                       printable(device_->name));
  }
  text += fmt::format("alignment {}", request_.alignment);
  if (const auto* desc = request_.device_desc)
    text += fmt::format(", device flags {:#x}, ordinal {}", desc->flags, desc->ordinal);
  if (const auto* desc = request_.host_desc) text += fmt::format(", host flags {:#x}", desc->flags);
  return is_relaxed(request_) ? text + ", relaxed limits" : text;
}

std::string Diagnosis::summary() const {
  return fmt::format("zemem: {}: {}. {} {}", kind_of(id_).name, message_, fmt::join(causes_, " "), advice_);
}

Explanation Diagnosis::explain(std::vector<std::string> holders, std::span<const RecentCall> recent) const {
  Explanation explanation{message_, causes_, advice_, request_.owner.device_index()};
  std::vector<std::string>& details = explanation.details;
  details.push_back(fmt::format("Arguments: {}.", arguments()));
  details.push_back(fmt::format("Now: {} requested, {} held, {} idle in pools, {}.",
                                brief_size(totals_.usage.requested), brief_size(totals_.usage.held),
                                brief_size(totals_.idle),
                                counted(totals_.live_driver_allocations, "driver allocation")));
  std::ranges::move(holders, std::back_inserter(details));

  std::vector<std::string> calls;
  for (const RecentCall& call : recent.last(std::min(recent.size(), most_recent_calls))) {
    calls.push_back(fmt::format("{} {}{}", call.is_free ? "free" : name_of(call.kind), brief_size(call.size),
                                call.address == 0 ? " (failed)" : ""));
  }
  if (!calls.empty()) details.push_back(fmt::format("This thread's last calls: {}.", fmt::join(calls, ", ")));
  return explanation;
}

}  // namespace zemem
