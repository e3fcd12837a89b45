// Keeps the node of a map's latest erase for its next insert, which then needs no malloc.
#pragma once

#include <utility>

namespace zemem {

// Needs its map's lock.
template <typename Map>
class SpareNode {
 public:
  using Node = typename Map::node_type;

  Node take() {
    if (node_) return std::move(node_);
    maker_.emplace();
    return maker_.extract(maker_.begin());
  }
  void keep(Node node) { node_ = std::move(node); }

 private:
  Map maker_;  // always empty; only a map can make a node
  Node node_;
};

}  // namespace zemem
