// Counts what is live, by the place that allocated it.
#pragma once

#include <map>
#include <vector>

#include "heap/heap.hpp"

namespace zemem {

// The live bytes that one place allocated.
struct Holder {
  StackId stack = StackId::none;
  bool sampled = false;  // blocks without a stack count for the place that made the layer take their segment
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
};

class HeapProfile {
 public:
  // Adds one driver's blocks of the owners that `counts`.
  void add(Heap& heap, FunctionRef<bool(Owner)> counts);
  std::vector<Holder> largest_first() const;

 private:
  std::map<std::pair<StackId, bool>, Holder> holders_;
};

}  // namespace zemem
