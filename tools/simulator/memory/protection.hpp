// Keeps the host off device memory, and with guards keeps everyone off the pages between allocations.
//
// Kernels run on this process's threads and follow pointers that they find in memory, so device addresses
// are real addresses, and only page protection can make the host fault on them. The pages are inaccessible
// by default. A copy opens just the pages that it names, for as long as it runs. A kernel may touch any of
// them, so it opens them all, and they close again when the host next learns that work has ended.
//
// It has a lock of its own, because the handler of a fault uses it.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "support/function_ref.hpp"
#include "support/units.hpp"

namespace zemem::sim {

class Protection {
 public:
  Protection(Range device_arena, Range host_arena);

  // Makes a range accessible for its own lifetime. It does nothing for a range outside the arenas.
  class Window {
   public:
    Window(Protection& protection, Range range);
    Window(const Window&) = delete;
    ~Window();

   private:
    Protection& protection_;
    Range range_;
  };

  // A window that lasts until the same range is closed.
  void open(Range range);
  void close(Range range);
  // Gives a range the protection that it should have now. A new mapping needs this.
  void apply(Range range);

  // Keeps the pages read-only while `move` copies and replaces them, so that no write is lost. Gives its
  // result.
  bool while_frozen(Range pages, FunctionRef<bool()> move);
  // For the handler of a write's fault. Blocks while pages are frozen, and says whether any have been since
  // this thread last asked. If so the write must be tried again; a fault with another cause then comes back.
  bool may_have_met_frozen_pages();

  // From now on a page of either arena is off limits, to kernels too, unless it was added here.
  void start_guarding();
  void add_used(Range pages);
  void remove_used(Range pages);
  // Closes just these parts of pages that were added as used, except for windows. They are not off limits.
  // The parts are sorted by their start, and may overlap.
  void set_hidden(Range pages, std::vector<Range> parts);
  std::optional<Address> first_off_limits(Range range);
  bool is_off_limits(Address address) { return first_off_limits({address, 1}).has_value(); }

  bool is_device_memory(Address address) const { return device_arena_.contains(address); }
  bool is_in_arena(Address address) const {
    return is_device_memory(address) || host_arena_.contains(address);
  }
  // With what lies between them.
  Range both_arenas() const {
    const Address start = std::min(device_arena_.base, host_arena_.base);
    return {start, std::max(device_arena_.end(), host_arena_.end()) - start};
  }
  bool is_device_memory_open();

  void kernel_starts();
  void kernel_ends();
  // Closes what kernels have opened, if none is running. Each switch costs time for every page in use, so a
  // program with much memory and many short kernels skips some: switching gets a fixed share of the time.
  void close_after_kernels();
  // The threads that ran commands do not exist in a forked child.
  void restart_in_child();

 private:
  using Clock = std::chrono::steady_clock;

  struct Used {
    Bytes size = 0;
    std::vector<Range> hidden;
  };
  enum class Hidden : std::uint8_t { left_out, included };

  // These need the lock.
  Range pages_of(Range range) const;
  bool is_open_where_used(Range pages) const { return all_open_ || !is_device_memory(pages.base); }
  std::vector<Range> used_parts_of(Range pages, Hidden hidden = Hidden::left_out) const;
  void protect_as_due(Range pages);
  void open_pages(Range pages);
  void set_all_open(bool open);

  const Range device_arena_;
  const Range host_arena_;
  std::mutex lock_;
  std::vector<Range> windows_;  // whole pages; they may overlap
  bool is_guarding_ = false;
  std::map<Address, Used> used_;  // only while it is guarding; disjoint
  bool all_open_ = false;         // device memory, for kernels
  std::uint32_t running_kernels_ = 0;
  std::uint64_t freezes_ = 0;
  Clock::time_point paid_until_;  // when the switches so far will have had no more than their share
};

}  // namespace zemem::sim
