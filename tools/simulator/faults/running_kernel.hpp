// A launch that is running, and the faults that it has had.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "simulator/work/command.hpp"
#include "support/simulator_guards.hpp"

namespace zemem::sim {

struct RunningKernel {
  // The machine code has no line information, so all faulting reads are one finding, and all writes are
  // another.
  struct Faults {
    std::vector<Address> addresses;  // a sample
    bool is_reported = false;
  };

  explicit RunningKernel(const Launch& launch);

  // The fields that every report about this launch has.
  guards::Fault fault() const;
  // From the address to the nearest pointer among the arguments.
  Bytes distance_to_arguments(Address address) const;
  // Tells the observer of the faults that it has not heard of. The caller holds no lock.
  void report_new_faults(guards::Observer& observer);

  const std::shared_ptr<const KernelCode> code;
  const std::uint64_t number;
  const std::uint32_t launch_site;
  const guards::Epoch epoch;
  const std::vector<Address> argument_words;

  std::mutex report_lock;  // held throughout a report, so that the launch cannot end in the middle of one
  std::mutex lock;         // protects the other members
  std::condition_variable ended;
  bool has_ended = false;
  std::map<guards::Access, Faults> faults;
};

}  // namespace zemem::sim
