// Tells whether any work was submitted between two moments. Submitting writes nothing unless someone asked.
#pragma once

#include <atomic>
#include <cstdint>

namespace zemem {

class Submissions {
 public:
  using Mark = std::uint32_t;

  Mark mark() {
    const Mark now = state_.load();
    return (now & asked) != 0 ? now : state_.fetch_or(asked) | asked;
  }
  bool any_since(Mark mark) const { return state_.load() != mark; }

  // Before the driver gets the work.
  void note() {
    if (Mark now = state_.load(); (now & asked) != 0) state_.compare_exchange_strong(now, now + 1);
  }

 private:
  static constexpr Mark asked = 1;

  std::atomic<Mark> state_{0};
};

}  // namespace zemem
