// Copies pools and their slabs into the report's structs, up to a limit of size.
#pragma once

#include "format/snapshot.hpp"
#include "heap/slab/pool.hpp"

namespace zemem {

// The stack indices in what this gives hold StackIds; see as_stack_id().
class SlabMapper {
 public:
  // All pools together get about this many bytes of runs. Later slabs have only their sums.
  explicit SlabMapper(std::size_t most_run_text) : run_text_left_(most_run_text) {}

  snapshot::Pool describe(Pool& pool);

 private:
  snapshot::Slab describe(Slab& slab);

  std::size_t run_text_left_;
  std::size_t slabs_left_ = 8192;
};

}  // namespace zemem
