// The account of one heap's memory that the program has freed, but that work may still use. The slots are in
// their pools, and the other blocks in HeldBlocks.
#pragma once

#include "provider/provider.hpp"
#include "work/work_model.hpp"

namespace zemem {

// Whether a free has nothing to wait for and nothing to report. Its block is then only held for the kernels
// that are in flight.
inline bool is_simple_free(const Progress& progress, Address base, FreePolicy policy) {
  return !progress.may_be_named(base) && !(is_blocking(policy) && progress.has_indirect_access());
}

class HeldMemory {
 public:
  // Beyond this the heap takes no new slab and holds no further large block, so the driver decides.
  static constexpr Bytes most_bytes = 16 * MiB;

  HeldMemory(Provider& provider, WorkModel& work) : provider_(provider), work_(work) {}

  const Progress& progress() const { return work_.progress(); }
  Bytes bytes() const { return bytes_.load(std::memory_order_relaxed); }
  bool has_room_for(Bytes more) const { return bytes() + more <= most_bytes; }
  void add(Bytes held) { bytes_.fetch_add(held, std::memory_order_relaxed); }
  void remove(Bytes released) { bytes_.fetch_sub(released, std::memory_order_relaxed); }

  // For memory that goes to the driver in the layer's own time, and that must hold up none of the program's
  // calls: the deferred policy, where the driver has it. `work` is what may use it.
  FreePolicy policy_that_never_waits(ze_context_handle_t context, WorkMark work);
  // The same for idle memory. The driver takes a kernel with indirect access to use that too.
  FreePolicy policy_for_idle(ze_context_handle_t context) {
    return progress().has_indirect_access() ? policy_that_never_waits(context, {}) : FreePolicy::plain;
  }
  // The same for a block whose life began after `born`, and that this work may use. The program's own free
  // would have met the kernels of that time too, but neither earlier nor later ones.
  FreePolicy policy_for_freed(ze_context_handle_t context, Ticket born, WorkMark work) {
    const bool meets_others =
        progress().has_indirect_access(born) || progress().kernels().ticket > work.ticket;
    return meets_others ? policy_for_idle(context) : FreePolicy::plain;
  }
  // Before an allocation fails: waits until the driver can reuse what these have deferred. False if there is
  // no such memory.
  bool wait_for_deferred();

 private:
  Provider& provider_;
  WorkModel& work_;
  std::atomic<Bytes> bytes_{0};
  // The latest ticket at the last such deferral: of memory that only kernels may use, and of any other.
  std::atomic<Ticket> deferred_for_kernels_{0};
  std::atomic<Ticket> deferred_for_all_{0};
};

}  // namespace zemem
