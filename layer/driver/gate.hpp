// The one way to a driver's memory. It keeps the accounts and budgets, and knows every range it holds.
#pragma once

#include <map>

#include "driver/accounts.hpp"
#include "driver/request.hpp"
#include "support/spare_node.hpp"
#include "telemetry/reporting.hpp"

namespace zemem {

// One allocation held from the driver.
struct Holding {
  Address base = 0;
  Bytes size = 0;  // 0 for an import, which takes up no new memory
  Owner owner;
  StackId stack = StackId::none;
};

// Past the gate, for a pointer that the layer does not know.
ze_result_t free_in_driver(ze_context_handle_t context, Address address, FreePolicy policy);

class Gate {
 public:
  Gate(Accounts& accounts, Reporting& reporting) : accounts_(accounts), reporting_(reporting) {}

  // On success the caller holds Holding{address, request.size (0 for an import), request.owner, stack}.
  Outcome allocate(const Request& request, StackId stack);
  // Any living context of the driver will do. If the driver refuses, the memory is still held.
  ze_result_t release(const Holding& holding, ze_context_handle_t context, FreePolicy policy);

 private:
  using Ranges = std::multimap<Address, Holding>;

  Ranges::node_type take_out(const Holding& holding);
  Ranges::node_type spare_node();
  void report_overlap(const Holding& fresh, const Holding& live);

  Accounts& accounts_;
  Reporting& reporting_;
  Lock lock_{LockRank::table};
  Ranges ranges_;
  SpareNode<Ranges> spare_;
};

}  // namespace zemem
