// Keeps the host off device memory.
//
// Kernels run on this process's threads and follow pointers that they find in memory, so device addresses
// are real addresses, and only page protection can make the host fault on them. The pages are inaccessible
// by default. A copy opens just the pages that it names, for as long as it runs. A kernel may touch any of
// them, so it opens them all, and they close again when the host next learns that work has ended.
//
// Everything here is called under the simulator's lock.
#pragma once

#include <chrono>
#include <vector>

#include "support/units.hpp"

namespace zemem::sim {

class Protection {
 public:
  explicit Protection(Range device_memory);

  // Makes a range accessible for its own lifetime. It does nothing for a range outside device memory.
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

  void kernel_starts();
  void kernel_ends() { --running_kernels_; }
  // Closes what kernels have opened, if none is running. Each switch costs time for every page in use, so a
  // program with much memory and many short kernels skips some: switching gets a fixed share of the time.
  void close_after_kernels();
  // The threads that ran commands do not exist in a forked child.
  void forget_running_kernels() { running_kernels_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  Range pages_of(Range range) const;
  void set_all_open(bool open);

  Range whole_;
  std::vector<Range> windows_;  // whole pages, sorted by base; they may overlap
  bool all_open_ = false;
  std::uint32_t running_kernels_ = 0;
  Clock::time_point paid_until_;  // when the switches so far will have had no more than their share
};

}  // namespace zemem::sim
