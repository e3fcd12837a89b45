// One node of a map, kept from an erase for the next insert.
#pragma once

#include <utility>

namespace zemem {

// Needs its map's lock. An insert that uses the node cannot throw.
template <typename Map>
class SpareNode {
 public:
  using Node = typename Map::node_type;

  Node take() {
    if (node_) return std::move(node_);
    Map one;
    return one.extract(one.emplace());
  }
  void keep(Node node) { node_ = std::move(node); }

 private:
  Node node_;
};

}  // namespace zemem
