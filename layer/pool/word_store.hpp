// Rows of block words. Their memory never changes type, so a lookup that races with a free reads no garbage.
#pragma once

#include <array>
#include <span>

#include "pool/block_word.hpp"
#include "pool/size_classes.hpp"
#include "support/persistent_memory.hpp"

namespace zemem {

class WordStore {
 public:
  // All unused.
  BlockWord* take(unsigned count) {
    BlockWord* row = spare_rows_.at(count);
    if (row != nullptr) {
      spare_rows_.at(count) = row->link();
      for (BlockWord& word : std::span(row, count)) word.store({});
      return row;
    }
    if (chunk_ == nullptr || used_ + count > words_per_chunk) {
      chunk_ = &make_persistent<Chunk>();
      used_ = 0;
    }
    row = chunk_->data() + used_;
    used_ += count;
    return row;
  }

  void give_back(BlockWord* row, unsigned count) {
    row->set_link(spare_rows_.at(count));
    spare_rows_.at(count) = row;
  }

 private:
  static constexpr unsigned words_per_chunk = 2048;
  // The margin keeps such a racing lookup inside the chunk.
  using Chunk = std::array<BlockWord, words_per_chunk + most_slots_per_run>;

  std::array<BlockWord*, most_slots_per_run + 1> spare_rows_{};
  Chunk* chunk_ = nullptr;
  unsigned used_ = 0;
};

}  // namespace zemem
