// Arrays of SlotMetadata, one for each run. Their memory is never used for anything else, so a lookup that
// races with the end of a run still reads a valid SlotMetadata.
#pragma once

#include <array>
#include <span>

#include "heap/slab/size_classes.hpp"
#include "heap/slot_metadata.hpp"
#include "support/persistent_memory.hpp"

namespace zemem {

class MetadataStore {
 public:
  // All unused.
  SlotMetadata* take(unsigned count) {
    SlotMetadata* row = spare_rows_.at(count);
    if (row != nullptr) {
      spare_rows_.at(count) = row->link();
      for (SlotMetadata& metadata : std::span(row, count)) metadata.store({});
      return row;
    }
    if (chunk_ == nullptr || used_ + count > slots_per_chunk) {
      chunk_ = &make_persistent<Chunk>();
      used_ = 0;
    }
    row = chunk_->data() + used_;
    used_ += count;
    return row;
  }

  void give_back(SlotMetadata* row, unsigned count) {
    row->set_link(spare_rows_.at(count));
    spare_rows_.at(count) = row;
  }

 private:
  static constexpr unsigned slots_per_chunk = 2048;
  // Such a lookup may index a short array by a longer run's slot, so the chunk has a margin at its end.
  using Chunk = std::array<SlotMetadata, slots_per_chunk + most_slots_per_run>;

  std::array<SlotMetadata*, most_slots_per_run + 1> spare_rows_{};
  Chunk* chunk_ = nullptr;
  unsigned used_ = 0;
};

}  // namespace zemem
