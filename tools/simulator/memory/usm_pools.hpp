// The pools out of which Intel's driver serves small device and host allocations from Xe2 on. The rules are
// those of its UsmMemAllocPoolsManager. This class only places chunks; the Heap provides each pool's pages.
#pragma once

#include <list>
#include <map>
#include <utility>

#include "simulator/memory/arena.hpp"
#include "support/function_ref.hpp"

namespace zemem::sim {

struct Device;

struct UsmPool {
  Range pages;
  Arena free_space;
  std::size_t live_chunks = 0;
};

class UsmPools {
 public:
  // The largest size, and also the largest alignment, that a pool serves.
  static constexpr Bytes largest_request = 2 * MiB;

  // The device, or null for host memory; and the largest request that these pools take.
  using Bucket = std::pair<const Device*, Bytes>;
  struct Chunk {
    Range range;
    Bucket bucket;
    UsmPool* pool = nullptr;
  };

  // From the first pool with room. If there is none, `take_pages(size)` is asked for a new one.
  std::optional<Chunk> take(const Device* device, Bytes size, Bytes alignment,
                            FunctionRef<std::optional<Range>(Bytes)> take_pages);
  // Each bucket keeps one empty pool. Returns the pages of a further one, which is then gone.
  std::optional<Range> give_back(const Chunk& chunk);
  void for_each_pool(FunctionRef<void(Range)> visit) const;

 private:
  std::map<Bucket, std::list<UsmPool>> pools_;
};

}  // namespace zemem::sim
