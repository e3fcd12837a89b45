#include "simulator/faults/signal_chain.hpp"

#include <pthread.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <utility>

namespace zemem::sim {
namespace {

// A program's handler often calls or restores the handler that it replaced. If the simulator had a single
// entry point that led to the program's latest handler, that would loop for ever. So the simulator uses a
// separate entry point for each handler that it displaces.
constexpr std::size_t most_links = 32;

struct Link {
  int number = 0;  // 0 while it is unused
  struct sigaction displaced {};
};

std::array<Link, most_links> links;
std::atomic<FirstHandler> first_handler{nullptr};

struct sigaction action_for(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action;
}

// Does what the system would have done with the displaced action.
void pass_on(const Link& link, siginfo_t* signal, void* context) {
  const struct sigaction& action = link.displaced;
  const int number = link.number;
  const bool was_sent = signal->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  const bool has_handler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (!has_handler) {
    std::signal(number, SIG_DFL);
    // A real fault recurs when the handler returns, and the core file then shows the faulting instruction.
    if (was_sent || number == SIGTRAP) raise(number);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) std::signal(number, SIG_DFL);
  sigset_t blocked{};
  sigorset(&blocked, &action.sa_mask, &static_cast<ucontext_t*>(context)->uc_sigmask);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, number);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, signal, context)
                                      : action.sa_handler(number);
}

template <std::size_t index>
void enter(int number, siginfo_t* signal, void* context) {
  const int programs_errno = errno;
  const FirstHandler first = first_handler;
  const bool is_handled = first != nullptr && first(number, *signal, context);
  errno = programs_errno;
  if (!is_handled) pass_on(links[index], signal, context);
}

constexpr auto entry_points = []<std::size_t... index>(std::index_sequence<index...>) {
  return std::array{enter<index>...};
}
(std::make_index_sequence<most_links>());

// Gives most_links for an action that is not ours.
std::size_t link_of(const struct sigaction& action) {
  return std::ranges::find(entry_points, action.sa_sigaction) - entry_points.begin();
}

void install(int number) {
  struct sigaction now {};
  const auto is_in_place = [&] {
    now = action_for(number);
    return link_of(now) != most_links && (now.sa_flags & SA_SIGINFO) != 0;
  };
  if (is_in_place()) return;
  static std::mutex lock;
  const std::lock_guard hold(lock);
  if (is_in_place()) return;
  // signal() restores an entry point without its flags, so it may have to be installed again.
  std::size_t index = link_of(now);
  if (index == most_links) {
    // Test frameworks install the same handler again for each test.
    auto* link = std::ranges::find_if(links, [&](const Link& one) {
      return one.number == 0 || (one.number == number && one.displaced.sa_handler == now.sa_handler);
    });
    if (link == links.end()) return;
    *link = {number, now};
    index = link - links.begin();
  }
  struct sigaction own {};
  own.sa_sigaction = entry_points.at(index);
  // A handler for stack overflows must still get its own stack.
  own.sa_flags = SA_SIGINFO | SA_RESTART | (links.at(index).displaced.sa_flags & SA_ONSTACK);
  sigfillset(&own.sa_mask);
  sigaction(number, &own, nullptr);
}

}  // namespace

void handle_first(int number, FirstHandler handler) {
  first_handler = handler;
  install(number);
}

}  // namespace zemem::sim
