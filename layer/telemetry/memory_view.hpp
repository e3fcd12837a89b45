// All that reports and explanations read.
#pragma once

#include <functional>
#include <vector>

#include "heap/heap.hpp"

namespace zemem {

struct MemoryView {
  Diagnostics& diagnostics;
  Statistics& statistics;
  const Budget& budget;
  Threads& threads;
  std::function<std::vector<Heap*>()> heaps;  // one for each driver
};

}  // namespace zemem
