// What a driver would answer to a free policy, for blocks whose free never reaches it.
#pragma once

#include <array>
#include <bit>

#include "driver/gate.hpp"
#include "driver/next.hpp"

namespace zemem {

class FreePolicies {
 public:
  FreePolicies(const DriverFacts& facts, Gate& gate) : facts_(facts), gate_(gate) {}

  ze_result_t answer_to(FreePolicy policy, ze_context_handle_t context) {
    const auto flags = static_cast<ze_driver_memory_free_policy_ext_flags_t>(policy);
    if (std::has_single_bit(flags) && (facts_.reported_free_policies & flags) != 0) return ZE_RESULT_SUCCESS;
    if (flags < answers_.size() && answers_.at(flags).get().is_known) return answers_.at(flags).get().result;

    // Intel's older driver reports no policy and yet has the blocking one, so only a trial can tell.
    const ze_host_mem_alloc_desc_t desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    const Request trial{
        .owner = {Kind::host, facts_.first()}, .context = context, .host_desc = &desc, .size = 1};
    const Outcome outcome = gate_.allocate(trial, StackId::none);
    if (!outcome.ok())
      return policy == FreePolicy::blocking ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    const Holding holding{outcome.address, trial.size, trial.owner};
    const ze_result_t result = gate_.release(holding, context, policy);
    if (result != ZE_RESULT_SUCCESS) gate_.release(holding, context, FreePolicy::plain);
    const bool is_lasting = result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (flags < answers_.size() && is_lasting) answers_.at(flags).set({result, 1});
    return result;
  }

 private:
  struct alignas(8) Answer {
    ze_result_t result;
    std::uint32_t is_known;
  };

  const DriverFacts& facts_;
  Gate& gate_;
  std::array<RelaxedAtomic<Answer>, 4> answers_;
};

}  // namespace zemem
