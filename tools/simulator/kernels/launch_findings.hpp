// Collects what the checks of one launch find, and reports it to the layer.
//
// The reports wait until the kernel has ended. Its threads start in the middle of the range, so the first
// failure may be far from the object's end, and only all of them show the nearest.
#pragma once

#include <condition_variable>
#include <thread>

#include "simulator/instrument/module.hpp"
#include "simulator/work/command.hpp"
#include "support/simulator_guards.hpp"

namespace zemem::sim {

// Any thread may use it, without the simulator's lock.
class LaunchFindings {
 public:
  struct Failure {
    guards::Access kind = guards::Access::read;
    guards::CheckedAccess access;
    Address address = 0;
    std::uint64_t work_item = 0;  // its global linear id, for a bad address
    const ir::SourceLine* line = nullptr;
    const ir::SourceLine* other_line = nullptr;
    bool is_reported = false;
  };

  // `fault` has what all reports of this launch share.
  LaunchFindings(const Launch& launch, const guards::Fault& fault) : launch_(launch), fault_(fault) {}
  LaunchFindings(const LaunchFindings&) = delete;
  ~LaunchFindings();

  // Of the failures with one problem at one site, only the nearest is kept.
  void note(std::size_t site, const Failure& failure);
  void report();

 private:
  const Launch& launch_;
  const guards::Fault fault_;

  std::mutex report_lock_;
  std::mutex lock_;  // for the rest
  std::map<std::pair<guards::Problem, std::size_t>, Failure> failures_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::thread reporter_;  // for a kernel that does not end
};

}  // namespace zemem::sim
