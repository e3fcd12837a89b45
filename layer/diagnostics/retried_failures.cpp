#include "diagnostics/retried_failures.hpp"

#include <utility>

#include "format/user_frame.hpp"

namespace zemem {
namespace {

const Framework* retrying_runtime(const snapshot::Stack& stack) {
  for (const snapshot::Frame& frame : stack) {
    const Framework* framework = owner_of(frame).framework;
    if (framework == nullptr || framework->pool.retries) return framework;
  }
  return nullptr;
}

}  // namespace

std::optional<RetriedFailures::Series> RetriedFailures::take_this_threads() {
  if (!is_holding_.load(std::memory_order_relaxed)) return std::nullopt;
  const LockGuard guard(lock_);
  auto entry = held_.extract(std::this_thread::get_id());
  is_holding_ = !held_.empty();
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void RetriedFailures::report(const Series& series) {
  findings_.add(series.origin, [&] { return series.explanation; });
}

void RetriedFailures::on_failure(const Origin& origin, Bytes size,
                                 const std::function<Explanation()>& explain) {
  const bool may_be_retried = size != 0 && origin.id != FindingId::injected && is_pooling_runtime_loaded();
  const snapshot::Stack stack = may_be_retried ? symbols_.resolve(origin.at) : snapshot::Stack{};
  const Framework* runtime = retrying_runtime(stack);
  const std::string place = brief_place(stack);
  std::optional<Series> earlier = take_this_threads();
  if (earlier && (runtime == nullptr || earlier->place != place))
    report(*std::exchange(earlier, std::nullopt));
  if (runtime == nullptr) return findings_.add(origin, explain);

  Series series{runtime->name, place, earlier ? earlier->first_size : size, size, origin, explain()};
  const LockGuard guard(lock_);
  held_[std::this_thread::get_id()] = std::move(series);
  is_holding_ = true;
}

void RetriedFailures::on_success(Bytes size) {
  const std::optional<Series> series = take_this_threads();
  if (!series) return;
  // If this is not a retry, the runtime has given up, and the program has moved on to another request.
  const bool is_next_try = size <= series->last_size && size >= series->last_size / 2 &&
                           symbols_.place(stacks_.capture()) == series->place;
  if (!is_next_try) return report(*series);
  log_.write(LogLevel::info, "{} was refused {}, asked again and got {}", series->runtime,
             brief_size(series->first_size), brief_size(size));
}

void RetriedFailures::report_all() {
  std::map<std::thread::id, Series> all;
  {
    const LockGuard guard(lock_);
    all.swap(held_);
  }
  for (const auto& [thread, series] : all) report(series);
}

void RetriedFailures::restart_in_child() { held_.clear(); }

}  // namespace zemem
