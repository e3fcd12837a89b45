// A launch that is running, and the faults that it has had.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "simulator/faults/kernel_objects.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim {

// A faulting instruction and the calls that led to it, innermost first.
using CodePath = std::vector<Address>;

struct RunningKernel {
  // All faults of one instruction are one bug.
  struct Site {
    guards::Access access{};
    std::vector<KernelCodeRange> code;  // for each address of the path
    std::vector<Address> addresses;     // a sample
    bool is_reported = false;
  };

  explicit RunningKernel(const Launch& launch);

  // The fields that every report about this launch has.
  guards::Fault fault() const;
  // From the address to the nearest pointer among the arguments.
  Bytes distance_to_arguments(Address address) const;
  // Tells the observer of each site that it has not heard of. The caller holds no lock.
  void report_new_sites(guards::Observer& observer);

  const std::shared_ptr<const KernelCode> code;
  const std::uint64_t number;
  const std::uint32_t launch_site;
  const std::vector<Address> argument_words;

  std::mutex report_lock;  // held throughout a report, so that the launch cannot end in the middle of one
  std::mutex lock;         // for the rest
  std::condition_variable ended;
  bool has_ended = false;
  std::map<CodePath, Site> sites;
  std::chrono::steady_clock::time_point first_fault;
};

}  // namespace zemem::sim
