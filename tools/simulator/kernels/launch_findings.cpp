#include "simulator/kernels/launch_findings.hpp"

#include <algorithm>
#include <utility>

#include "simulator/faults/watch.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

using guards::Problem;

// Other work items may wait for ever for one that has failed, so a report is held back no longer than this.
constexpr std::chrono::seconds longest_wait_for_end{2};

Bytes distance_from_object(const guards::CheckedAccess& access) {
  const auto offset = static_cast<std::uint64_t>(access.offset);
  return access.offset < 0 ? -offset : offset - std::min(offset, access.object.size);
}

auto rank_of(const LaunchFindings::Failure& one) {
  return std::tuple(!one.access.is_runaway, distance_from_object(one.access), one.work_item, one.access.group,
                    one.address);
}

std::vector<guards::KernelFrame> frames_of(const ir::SourceLine* line) {
  const auto view_of = [](const ir::SharedText& text) { return text ? std::string_view(*text) : ""; };
  std::vector<guards::KernelFrame> frames;
  for (; line != nullptr; line = line->caller.get())
    frames.push_back({view_of(line->function), view_of(line->file), line->number});
  return frames;
}

}  // namespace

LaunchFindings::~LaunchFindings() {
  {
    const std::lock_guard hold(lock_);
    has_ended_ = true;
  }
  ended_.notify_all();
  if (reporter_.joinable()) reporter_.join();
}

void LaunchFindings::note(std::size_t site, const Failure& failure) {
  const std::lock_guard hold(lock_);
  Failure& nearest = failures_.try_emplace({failure.access.problem, site}, failure).first->second;
  if (!nearest.is_reported && rank_of(failure) < rank_of(nearest)) nearest = failure;
  if (reporter_.joinable()) return;
  const ProgramSignalsBlocked inherited_by_the_thread;
  reporter_ = std::thread([this] {
    for (bool is_last = false; !is_last; report()) {
      std::unique_lock held(lock_);
      is_last = ended_.wait_for(held, longest_wait_for_end, [&] { return has_ended_; });
    }
  });
}

void LaunchFindings::report() {
  const std::lock_guard reporting(report_lock_);
  std::vector<Failure> fresh;
  {
    const std::lock_guard hold(lock_);
    const auto has = [&](Problem problem) {
      return std::ranges::any_of(failures_, [&](const auto& one) { return one.first.first == problem; });
    };
    const bool has_divergence = has(Problem::divergence),
               lacks_barrier = has_divergence || has(Problem::race);
    for (auto& [key, failure] : failures_) {
      // Without its barrier a work item also reads what another has yet to write. That is the same mistake.
      const bool is_consequence = (key.first == Problem::race && has_divergence) ||
                                  (key.first == Problem::unset_read &&
                                   failure.access.memory == guards::Memory::local && lacks_barrier);
      if (!std::exchange(failure.is_reported, true) && !is_consequence) fresh.push_back(failure);
    }
  }
  // An unrolled loop has several sites for one line, and the layer shows the first that it hears of.
  std::ranges::stable_sort(fresh, {}, [](const Failure& one) {
    return std::pair(distance_from_object(one.access),
                     one.access.problem == Problem::unset_read ? one.address : 0);
  });
  for (Failure& failure : fresh) {
    const std::vector<guards::KernelFrame> frames = frames_of(failure.line),
                                           others = frames_of(failure.other_line);
    std::uint64_t rest = failure.work_item;
    for (std::size_t axis = 0; axis < 3 && failure.access.problem == Problem::bad_address; ++axis) {
      const std::uint64_t items = std::uint64_t{launch_.group_size[axis]} * launch_.group_count[axis];
      failure.access.work_item[axis] = rest % items + launch_.global_offset[axis];
      rest /= items;
    }
    failure.access.other.frames = others;
    guards::Fault fault = fault_;
    fault.access = failure.kind;
    fault.frames = frames;
    fault.address = failure.address;
    fault.checked = failure.access;
    observer()->on_fault(fault);
  }
}

}  // namespace zemem::sim
