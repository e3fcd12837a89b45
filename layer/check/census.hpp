// Counts what is live, by the place that allocated it.
#pragma once

#include <map>
#include <vector>

#include "check/ledger.hpp"
#include "limits/diagnosis.hpp"
#include "pool/pool_set.hpp"

namespace zemem {

// Calls visit(Address slot, BlockState) for each slot of the run. The arena's lock is held.
template <typename Visit>
void for_each_slot(const Slab& slab, const Run& run, Visit visit) {
  const BlockWord* words = run.words.get();
  for (unsigned slot = 0; slot < size_classes[run.size_class.get()].slots; ++slot)
    visit(slab.address_of(run, slot), words[slot].load());
}

template <typename Visit>
void for_each_live_slot(const Slab& slab, Visit visit) {
  slab.for_each_run([&](const Run& run) {
    for_each_slot(slab, run, [&](Address slot, BlockState state) {
      if (state.is_live()) visit(Range{slot, state.size()});
    });
  });
}

class Census {
 public:
  // Adds one driver's blocks of the owners that `counts`.
  void add(PoolSet& pools, Ledger& ledger, bool records_all, const std::function<bool(Owner)>& counts);
  std::vector<Holder> largest_first() const;

 private:
  void count(StackId stack, bool sampled, Bytes bytes, std::uint64_t blocks);

  std::map<std::pair<StackId, bool>, Holder> holders_;
};

}  // namespace zemem
