// The wrapper around the program's calls that are not allocations. Any of them can run out of memory, find
// the device lost, or take long.
#pragma once

#include "runtime/drivers.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {

// What is known of a call, for explaining its failure.
struct CallFacts {
  std::string_view function;
  ze_device_handle_t device = nullptr;  // null if the call names none
  std::array<Address, 2> operands{};    // memory that this device must reach
  Bytes size = 0;                       // for the message
};

class DriverCalls {
 public:
  DriverCalls(const Services& services, Drivers& drivers) : services_(services), drivers_(drivers) {}

  // For a call that may have done a part of its work when it fails, such as an append or a submission.
  ze_result_t make_once(const CallFacts& call, DriverCall in_driver) {
    const CallTrace::Timer timer(services_.trace, call.function);
    const ze_result_t result = in_driver();
    if (is_failure(result)) [[unlikely]]
      explain(call, result, Attempts::one);
    return result;
  }
  // For a call that changes nothing when it fails. It is made again after idle memory has been given back.
  ze_result_t make_with_retry(const CallFacts& call, DriverCall in_driver);
  // The same, for a call that sets *handle to a new object.
  template <typename Handle>
  ze_result_t create(ObjectKind kind, const CallFacts& call, Handle* handle, DriverCall in_driver) {
    const ze_result_t result = make_with_retry(call, in_driver);
    if (result == ZE_RESULT_SUCCESS) services_.view.objects.add(kind, *handle);
    return result;
  }
  ze_result_t destroy(ObjectKind kind, const void* handle, DriverCall in_driver) {
    return services_.view.objects.destroy(kind, handle, in_driver);
  }

  static bool is_failure(ze_result_t result) {
    return result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY;
  }
  // Reports a failure, unless it has nothing to do with memory. Does not throw.
  void explain(const CallFacts& call, ze_result_t result, Attempts attempts);

  // For the report of a lost device. `function` is a literal.
  void note_submission(std::string_view function) {
    const unsigned count = submission_count_.get();
    submissions_.at(count % submissions_.size()).set(function.data());
    submission_count_.set(count + 1);
  }

 private:
  const Device* device_of(const CallFacts& call) const;
  bool explain_by_peer_access(const CallFacts& call, ze_result_t result, const Device& device);
  std::vector<std::string_view> latest_submissions() const;

  const Services& services_;
  Drivers& drivers_;
  // Threads that submit at the same moment may overwrite each other's entry.
  std::array<RelaxedAtomic<const char*>, 4> submissions_;
  RelaxedAtomic<unsigned> submission_count_;
};

}  // namespace zemem
