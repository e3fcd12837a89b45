// Writes and reads a block's bytes: directly where the host can, and through a copier where it cannot.
#pragma once

#include <list>
#include <map>

#include "diagnostics/log.hpp"
#include "heap/block.hpp"
#include "sanitizer/copier.hpp"

namespace zemem {

class BlockAccess {
 public:
  BlockAccess(WorkModel& work, Log& log) : work_(work), log_(log) {}

  // A transfer that stalls is added to `stalled`. The block's memory must not be reused until that has ended.
  Transfer fill(const Block& block, std::span<const Range> ranges, std::byte value, WorkMark& stalled);
  std::optional<Address> first_change(const Block& block, Range range, std::byte expected, WorkMark& stalled);

  // No other thread is using a block of the context.
  void close_context(ze_context_handle_t context);
  void restart_in_child();

 private:
  // A thread borrows a copier for each transfer, so that none waits for another's.
  Scan with_copier(const Block& block, WorkMark& stalled, FunctionRef<Scan(Copier&, Probe)> transfer);
  void close(std::list<Copier>& copiers);

  WorkModel& work_;
  Log& log_;
  std::atomic<bool> has_told_{false};
  Lock lock_{LockRank::table};
  // In each list the latest to be used comes first.
  std::map<ze_context_handle_t, std::map<const Device*, std::list<Copier>>> idle_;
  std::list<Copier> abandoned_;  // the driver may still write into these
};

}  // namespace zemem
