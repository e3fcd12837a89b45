// How many bytes each call site had at the moment when their sum peaked.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "diagnostics/stack_depot.hpp"

namespace zemem {

// Each change costs constant time: a site copies its own figure aside when it first changes after a peak.
class SitePeaks {
 public:
  void add(StackId stack, std::int64_t bytes) {
    const auto index = static_cast<std::size_t>(stack);
    const LockGuard guard(lock_);
    if (index >= sites_.size()) sites_.resize(index + 1);
    Site& site = sites_[index];
    site = {site.now + bytes, at_peak(site), peaks_};
    sum_ += bytes;
    if (sum_ <= highest_sum_) return;
    highest_sum_ = sum_;
    ++peaks_;
  }

  std::map<StackId, Bytes> at_peak() {
    const LockGuard guard(lock_);
    std::map<StackId, Bytes> shares;
    for (std::size_t index = 0; index < sites_.size(); ++index) {
      if (const std::int64_t bytes = at_peak(sites_[index]); bytes > 0)
        shares[static_cast<StackId>(index)] = bytes;
    }
    return shares;
  }

 private:
  struct Site {
    std::int64_t now = 0;
    std::int64_t copied = 0;
    std::uint64_t copied_after_peak = 0;
  };

  std::int64_t at_peak(const Site& site) const {
    return site.copied_after_peak == peaks_ ? site.copied : site.now;
  }

  Lock lock_{LockRank::statistics};
  std::vector<Site> sites_;
  std::int64_t sum_ = 0;
  std::int64_t highest_sum_ = 0;
  std::uint64_t peaks_ = 0;
};

}  // namespace zemem
