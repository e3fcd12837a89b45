// The findings about an access that a guard region, a freed block or an unmapped address has stopped.
#pragma once

#include <map>
#include <set>

#include "diagnostics/diagnostics.hpp"
#include "heap/heap.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

class FaultFindings {
 public:
  FaultFindings(Heap& heap, Diagnostics& diagnostics) : heap_(heap), diagnostics_(diagnostics) {}

  // `host_stack` is that of the faulting instruction, if it is the host's.
  void report(const guards::Fault& fault, StackId host_stack);

 private:
  bool is_new_in_launch(const guards::Fault& fault, const Origin& origin, bool is_near_argument);
  StackId first_stack_of_line(StackId stack);
  bool is_new_on_host(const Origin& origin);

  Heap& heap_;
  Diagnostics& diagnostics_;

  Lock lock_{LockRank::table};
  std::uint64_t latest_launch_ = 0;
  std::set<Origin> origins_;  // of that launch
  std::set<std::pair<StackId, guards::Access>> lines_;
  std::map<std::string, StackId> host_lines_;
  Origin latest_on_host_;
};

}  // namespace zemem
