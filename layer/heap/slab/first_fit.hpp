// Finds the lowest position whose value is at least a given one, in logarithmic time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace zemem {

// A tree of maxima. Values start as 0.
class FirstFit {
 public:
  std::size_t capacity() const { return nodes_.size() / 2; }

  void grow() {
    FirstFit larger;
    larger.nodes_.resize(std::max<std::size_t>(2, 2 * nodes_.size()));
    for (std::size_t position = 0; position < capacity(); ++position)
      larger.set(position, nodes_[capacity() + position]);
    nodes_.swap(larger.nodes_);
  }

  void set(std::size_t position, std::uint16_t value) {
    for (std::size_t node = capacity() + position; node != 0 && nodes_[node] != value; node /= 2) {
      nodes_[node] = value;
      value = std::max(value, nodes_[node ^ 1]);
    }
  }

  std::optional<std::size_t> first_with(unsigned least) const {
    if (nodes_.empty() || nodes_[1] < least) return std::nullopt;
    std::size_t node = 1;
    while (node < capacity()) node = 2 * node + static_cast<std::size_t>(nodes_[2 * node] < least);
    return node - capacity();
  }

 private:
  std::vector<std::uint16_t> nodes_;  // the root at 1, the positions in the upper half
};

}  // namespace zemem
