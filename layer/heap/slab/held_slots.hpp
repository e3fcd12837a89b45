// Freed slots that are held back until the work that may use them has ended. A thread collects them, and
// hands them to their pool together, so that most frees take no lock.
#pragma once

#include <array>
#include <span>

#include "heap/slab/size_classes.hpp"
#include "heap/slot_metadata.hpp"
#include "provider/request.hpp"
#include "work/progress.hpp"

namespace zemem {

// A slot on its way back from the program.
struct FreedSlot {
  Slot slot;
  ClassIndex size_class = 0;
  bool is_evacuating = false;  // its slab was being emptied at the time of the free
};

class HeldSlots {
 public:
  void add(FreedSlot freed, WorkMark work, FreePolicy policy) {
    const std::size_t index = count_++;
    slots_[index] = freed.slot;
    bytes_ += size_classes[freed.size_class].size;
    classes_[index] = freed.size_class;
    is_evacuating_[index] = freed.is_evacuating;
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
  FreedSlot at(std::size_t index) const { return {slots_[index], classes_[index], is_evacuating_[index]}; }
  Bytes bytes() const { return bytes_; }
  WorkMark work() const { return work_; }
  // Whether the program has freed one of them with the deferred policy.
  bool has_deferred() const { return has_deferred_; }

 private:
  static constexpr std::size_t most_slots = 32;

  std::size_t count_ = 0;
  Bytes bytes_ = 0;
  WorkMark work_;
  bool has_deferred_ = false;
  std::array<Slot, most_slots> slots_;
  std::array<ClassIndex, most_slots> classes_;
  std::array<bool, most_slots> is_evacuating_;
};

}  // namespace zemem
