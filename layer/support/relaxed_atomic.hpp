// A value that other threads may read at any time, and that orders nothing else.
#pragma once

#include <atomic>

namespace zemem {

template <typename Value>
class RelaxedAtomic {
 public:
  RelaxedAtomic() = default;
  explicit RelaxedAtomic(Value value) : value_(value) {}

  Value get() const { return value_.load(std::memory_order_relaxed); }
  void set(Value value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<Value> value_{};
};

}  // namespace zemem
