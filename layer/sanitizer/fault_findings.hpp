// The findings about an access that a guard region, a freed block or an unmapped address has stopped.
#pragma once

#include <map>

#include "diagnostics/diagnostics.hpp"
#include "heap/heap.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

// The words that these findings share with those of a kernel's own checks.
inline constexpr std::string_view host_memory_detail =
    "It is from malloc or new, or is a variable. The simulator can reach it, but on a GPU any access to it "
    "faults.";
inline constexpr std::string_view host_memory_advice =
    "Allocate it with sycl::malloc_shared or zeMemAllocShared, or copy it to a device block.";
// "a freed 4000-byte device block on device 0"
std::string describe_briefly(const Block& block, bool is_freed);
// The message is what follows "kernel K reads".
Explanation explain_wild_address(Address address);

class FaultFindings {
 public:
  FaultFindings(Heap& heap, Diagnostics& diagnostics) : heap_(heap), diagnostics_(diagnostics) {}

  // `host_stack` is that of the faulting instruction, if it is the host's.
  void report(const guards::Fault& fault, StackId host_stack);

 private:
  StackId first_stack_of_line(StackId stack);
  bool is_new_on_host(const Origin& origin);

  Heap& heap_;
  Diagnostics& diagnostics_;

  Lock lock_{LockRank::table};
  std::map<std::string, StackId> host_lines_;
  Origin latest_on_host_;
  std::uint64_t latest_test_ = 0;
};

}  // namespace zemem
