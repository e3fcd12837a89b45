// The program's reserved virtual memory, and which parts of it are mapped.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "provider/provider.hpp"

namespace zemem {

class VirtualRanges {
 public:
  // The first byte of a range that has no memory behind it.
  struct Gap {
    Address address = 0;
    Range reservation;
    StackId reserved_at = StackId::none;
  };

  // Until the first reservation there is nothing to check. Takes no lock.
  bool is_in_use() const { return is_in_use_.get(); }

  void reserve(Range range, ze_context_handle_t context, StackId stack) {
    const LockGuard guard(lock_);
    erase_reservations({range.base, 1});
    bases_[context].insert(range.base);
    reservations_.emplace(range.base, Reservation{range.size, context, stack});
    is_in_use_.set(true);
  }
  // Before the driver's call, as the addresses may go to another thread at once.
  void release(Range range) {
    const LockGuard guard(lock_);
    erase_reservations(range);
    cut_out(range);
  }
  void forget_context(ze_context_handle_t context) {
    const LockGuard guard(lock_);
    const auto own = bases_.extract(context);
    if (!own) return;
    for (const Address base : own.mapped()) reservations_.erase(base);
  }
  void forget_all() {
    const LockGuard guard(lock_);
    reservations_.clear();
    bases_.clear();
  }

  // Neighbouring mappings are joined, so that a check takes one look-up however many of them it spans.
  void map(Range range) {
    const LockGuard guard(lock_);
    cut_out(range);
    Address end = range.end();
    if (const auto following = ends_.extract(end)) end = following.mapped();
    const auto after = ends_.upper_bound(range.base);
    const bool joins_previous = after != ends_.begin() && std::prev(after)->second == range.base;
    ends_[joins_previous ? std::prev(after)->first : range.base] = end;
  }
  void unmap(Range range) {
    const LockGuard guard(lock_);
    cut_out(range);
  }

  // Nothing if the range is all mapped, or does not start in a reservation.
  std::optional<Gap> find_gap(Range range) {
    const LockGuard guard(lock_);
    auto reservation = reservations_.upper_bound(range.base);
    if (reservation == reservations_.begin()) return std::nullopt;
    --reservation;
    const Range reserved{reservation->first, reservation->second.size};
    if (!reserved.contains(range.base)) return std::nullopt;
    const auto after = ends_.upper_bound(range.base);
    const Address end = after == ends_.begin() ? range.base : std::max(range.base, std::prev(after)->second);
    if (range.size <= end - range.base) return std::nullopt;
    return Gap{end, reserved, reservation->second.stack};
  }

 private:
  struct Reservation {
    Bytes size = 0;
    ze_context_handle_t context = nullptr;
    StackId stack = StackId::none;
  };

  // Those that start in the range.
  void erase_reservations(Range range) {
    for (auto one = reservations_.lower_bound(range.base);
         one != reservations_.end() && one->first < range.end(); one = reservations_.erase(one)) {
      bases_.at(one->second.context).erase(one->first);
    }
  }
  void split_at(Address address) {
    const auto after = ends_.lower_bound(address);
    if (after == ends_.begin()) return;
    Address& end = std::prev(after)->second;
    if (end <= address) return;
    ends_.emplace(address, end);
    end = address;
  }
  void cut_out(Range range) {
    split_at(range.base);
    split_at(range.end());
    ends_.erase(ends_.lower_bound(range.base), ends_.lower_bound(range.end()));
  }

  RelaxedAtomic<bool> is_in_use_;
  Lock lock_{LockRank::table};
  std::map<Address, Reservation> reservations_;
  std::map<ze_context_handle_t, std::set<Address>> bases_;  // of each context's reservations
  std::map<Address, Address> ends_;                         // of each mapped stretch, by its start
};

}  // namespace zemem
