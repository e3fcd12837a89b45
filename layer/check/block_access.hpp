// Writes and reads a block's bytes: directly where the host can, and through a copier where it cannot.
#pragma once

#include <deque>

#include "check/block.hpp"
#include "check/copier.hpp"

namespace zemem {

class BlockAccess {
 public:
  explicit BlockAccess(Log& log) : log_(log) {}

  // Both note a stall in the block, whose memory must then be kept until is_settled().
  Transfer fill(Block& block, std::span<const Range> ranges, std::byte value);
  std::optional<Address> first_change(Block& block, Range range, std::byte expected);
  bool is_settled(const Block& block);

  void close_context(ze_context_handle_t context);
  void restart_in_child();

 private:
  // Null where there can be none.
  Copier* copier_for(const Block& block);
  void note(Block& block, const Copier& copier, Transfer transfer);

  Log& log_;
  std::atomic<bool> has_told_{false};
  Lock lock_{LockRank::copiers};
  std::deque<Copier> copiers_;
};

}  // namespace zemem
