// Freed slots that are held back until the work that may use them has ended. A thread collects them, and
// hands them to their pool together, so that most frees take no lock.
#pragma once

#include <array>
#include <span>

#include "heap/slot_metadata.hpp"
#include "provider/request.hpp"
#include "work/progress.hpp"

namespace zemem {

class HeldSlots {
 public:
  void add(Slot slot, Bytes size, WorkMark work, FreePolicy policy) {
    slots_[count_++] = slot;
    bytes_ += size;
    work_.add(work);
    has_deferred_ |= policy == FreePolicy::deferred;
  }
  void clear() {
    count_ = bytes_ = 0;
    work_ = {};
    has_deferred_ = false;
  }

  bool is_empty() const { return count_ == 0; }
  bool is_full() const { return count_ == slots_.size() || bytes_ >= 256 * KiB; }
  std::span<const Slot> slots() const { return {slots_.data(), count_}; }
  Bytes bytes() const { return bytes_; }
  WorkMark work() const { return work_; }
  // Whether the program has freed one of them with the deferred policy.
  bool has_deferred() const { return has_deferred_; }

 private:
  std::size_t count_ = 0;
  Bytes bytes_ = 0;
  WorkMark work_;
  bool has_deferred_ = false;
  std::array<Slot, 32> slots_;
};

}  // namespace zemem
