#include "simulator/work/holds.hpp"

#include <algorithm>

#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

// The host may be waiting in a way that the simulator cannot see.
constexpr std::chrono::milliseconds longest_hold{50};
// Runtimes and the layer ask once in passing whether earlier work has ended. A program that polls asks again.
constexpr std::uint32_t queries_of_a_poll = 4;

std::vector<Address> addresses_to_hold_for(const Action& action) {
  if (const auto* launch = std::get_if<Launch>(&action)) return launch->argument_words();
  if (const auto* copy = std::get_if<Copy>(&action)) return {copy->to.first, copy->from.first};
  if (const auto* fill = std::get_if<Fill>(&action)) return {fill->range.base};
  return {};
}

}  // namespace

Holds::Ticket Holds::new_ticket() {
  failed_queries_ = 0;
  return {releases_, std::chrono::steady_clock::now() + longest_hold};
}

void Holds::hold(const Action& action, Ticket ticket) {
  for (;;) {
    const std::uint64_t wakes = wakes_;
    if (releases_ != ticket.releases || std::chrono::steady_clock::now() >= ticket.expiry ||
        std::ranges::any_of(waiters_, [](const auto* done) { return !(*done)(); }) ||
        !state().heap.host_watch().is_any_armed(addresses_to_hold_for(action))) {
      return;
    }
    const Unlocked unlocked;
    std::unique_lock held(wake_lock_);
    woken_.wait_until(held, ticket.expiry, [&] { return wakes_ != wakes; });
  }
}

Holds::Waiter::Waiter(Holds& holds, const std::function<bool()>& done) : holds_(holds), done_(done) {
  holds_.waiters_.push_back(&done_);
  holds_.wake();
}

Holds::Waiter::~Waiter() { std::erase(holds_.waiters_, &done_); }

void Holds::note_failed_query() {
  if (++failed_queries_ == queries_of_a_poll) release_all();
}

void Holds::release_all() {
  ++releases_;
  wake();
}

void Holds::restart_in_child() {
  new (&wake_lock_) std::mutex;
  new (&woken_) std::condition_variable;
  waiters_.clear();
}

void Holds::wake() {
  {
    const std::lock_guard hold(wake_lock_);
    ++wakes_;
  }
  woken_.notify_all();
}

}  // namespace zemem::sim
