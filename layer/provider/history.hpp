// Memory over time, in bounded space: when it is full, neighbours merge and keep the higher values.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem {

class History {
 public:
  static constexpr std::size_t capacity = 510;

  // False for a change too small to show in a chart, so that the caller need not read the clock.
  bool is_visible_change(Bytes held, Bytes requested) const {
    return held != latest_.held ||
           std::max(requested, latest_.requested) - std::min(requested, latest_.requested) > held / 256;
  }

  bool has_thinned() const { return spacing_ > 0; }

  void add(snapshot::Sample sample) {
    sample.seconds = std::max(sample.seconds, latest_.seconds);
    if (size_ != 0 && sample.seconds - samples_[size_ - 1].seconds < spacing_) {
      merge(samples_[size_ - 1], sample);
    } else {
      // A merged sample holds the highest values of its stretch. Add the stretch's last values, or a chart
      // would show that peak as lasting until now.
      if (size_ != 0 && is_visible_change(samples_[size_ - 1].held, samples_[size_ - 1].requested))
        push(latest_);
      push(sample);
    }
    latest_ = sample;
  }

  std::vector<snapshot::Sample> samples() const {
    std::vector<snapshot::Sample> all(samples_.begin(),
                                      samples_.begin() + static_cast<std::ptrdiff_t>(size_));
    if (size_ != 0 && (latest_.held != all.back().held || latest_.requested != all.back().requested))
      all.push_back(latest_);
    return all;
  }

 private:
  static void merge(snapshot::Sample& into, const snapshot::Sample& later) {
    into.held = std::max(into.held, later.held);
    into.requested = std::max(into.requested, later.requested);
  }

  void push(const snapshot::Sample& sample) {
    while (size_ == capacity) thin_out();
    samples_[size_++] = sample;
  }

  // Merges by time, not by position, so that a quiet stretch after a burst keeps its shape.
  void thin_out() {
    constexpr double finest = 1e-6;
    spacing_ = std::max(2 * spacing_, finest);
    std::size_t kept = 0;
    for (std::size_t index = 1; index < size_; ++index) {
      const bool lasts =
          index + 1 == size_ || samples_[index + 1].seconds - samples_[index].seconds >= 2 * spacing_;
      if (lasts || samples_[index].seconds - samples_[kept].seconds >= spacing_) {
        samples_[++kept] = samples_[index];
      } else {
        merge(samples_[kept], samples_[index]);
      }
    }
    size_ = kept + 1;
  }

  std::array<snapshot::Sample, capacity> samples_{};
  std::size_t size_ = 0;
  snapshot::Sample latest_;
  double spacing_ = 0;
};

}  // namespace zemem
