// The one way to a driver's memory. It gives and takes segments, within the budget, and knows nothing of the
// blocks that the heap makes of them.
#pragma once

#include <array>

#include "diagnostics/stack_depot.hpp"
#include "provider/budget.hpp"
#include "provider/context_uses.hpp"
#include "provider/next.hpp"

namespace zemem {

// One allocation held from the driver.
struct Segment {
  Range range;
  Owner owner;
  ze_context_handle_t context = nullptr;
  StackId stack = StackId::none;  // of the call that needed it; none if that call's stack was not taken
  bool is_import = false;         // memory that existed already, so it takes up no more
  bool is_estimate = false;       // the driver does not tell its size

  // With a driver that takes layouts, `range` may have guard regions at both ends, which take up no memory.
  struct Guarded {
    Range allocation;
    Range accessible;  // the allocation's whole pages
  };
  std::optional<Guarded> guarded;
  Bytes free_padding = 0;  // such a driver counts no red zone against its total either

  // As the driver knows it.
  Range allocation() const { return guarded ? guarded->allocation : range; }
  Bytes held_bytes() const { return is_import ? 0 : allocation().size - free_padding; }
};

class Provider {
 public:
  struct Grant : Outcome {
    Segment segment;
  };

  Provider(const DriverFacts& facts, const Settings& settings, Statistics& statistics, Budget& budget)
      : facts_(facts), settings_(settings), statistics_(statistics), budget_(budget) {}
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  // With relaxed limits, where the settings allow them and the size needs them.
  Grant allocate(const Request& request, StackId stack);
  // Any living context of the driver will do. If the driver refuses, the segment is still held.
  ze_result_t release(const Segment& segment, ze_context_handle_t context, FreePolicy policy);
  // The same pair for memory that other calls create, such as images. `create` may correct the segment's
  // size, and `undo` gives the memory back if the true size is over the budget. An import is not counted at
  // all.
  Grant acquire(const Segment& wanted, FunctionRef<ze_result_t(Segment&)> create, DriverCall undo);
  ze_result_t release(const Segment& segment, DriverCall destroy);
  // From an address to the end of the driver's allocation around it. Empty if the driver does not tell.
  static Range rest_of_allocation(ze_context_handle_t context, Address address);
  // For a pointer that is in no segment, and so is left to the driver.
  ze_result_t pass_on(const FreeCall& call) {
    return free_in_driver(call.context, call.address, call.policy);
  }

  // What the driver would answer to a free with this policy, for a block whose free never reaches it.
  ze_result_t answer_to(FreePolicy policy, ze_context_handle_t context);
  bool is_known_to_accept(FreePolicy policy) const {
    const auto flags = static_cast<std::size_t>(policy);
    return flags < answers_.size() && answers_[flags].get() == Answer::accepted;
  }

  // For a driver that can lay allocations out as the layer asks. Before the first allocation.
  void use_layouts(guards::SetLayout set_layout) { set_layout_ = set_layout; }

  const DriverFacts& facts() const { return facts_; }
  ContextUses& context_uses() { return context_uses_; }

 protected:
  // The driver's own functions. A test's fake replaces them. `address` comes in as what *pptr held.
  virtual ze_result_t allocate_in_driver(const Request& request, Address& address);
  virtual ze_result_t free_in_driver(ze_context_handle_t context, Address address, FreePolicy policy);

 private:
  enum class Answer : std::uint8_t { unknown, accepted, unsupported };

  ze_result_t try_policy(FreePolicy policy, ze_context_handle_t context);

  const DriverFacts& facts_;
  const Settings& settings_;
  Statistics& statistics_;
  Budget& budget_;
  ContextUses context_uses_;
  guards::SetLayout set_layout_ = nullptr;
  std::array<RelaxedAtomic<Answer>, 4> answers_;  // by the policy's flags
};

}  // namespace zemem
