// Why a call failed: which limit it met, or which are ruled out, and what to try.
#pragma once

#include <string>
#include <vector>

#include "provider/device_state.hpp"
#include "provider/host_memory.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {

// These explain zemem's own overhead, which it holds and cannot give back, and say how to reduce it.
std::string describe_overhead(Bytes idle, const Settings& settings);
std::string advise_on_overhead(const Settings& settings);

// "This thread's last calls: ...", or nothing if it has made none.
std::vector<std::string> describe_recent_calls(std::span<const RecentCall> recent);

class Diagnosis {
 public:
  Diagnosis(const FailedCall& call, const MemoryView& view);

  FindingId id() const { return id_; }
  const std::string& message() const { return message_; }
  // Whether the call would have succeeded if this process had used less of the device.
  bool is_about_own_use() const { return is_about_own_use_; }
  // The message, the cause and the advice, on one line.
  std::string summary() const;
  Explanation explain(std::vector<std::string> holders, std::span<const RecentCall> recent) const;

 private:
  void blame_injection();
  void blame_budget();
  void blame_count();
  void blame_max_alloc();
  void blame_memory();
  void blame_rest_of_machine(const HostMemory& host, const DeviceState& state, bool may_rule_out_own);
  void blame_driver();
  void blame_overhead_if_it_fits(Bytes limit);
  std::string use_of_memory() const;
  std::string arguments() const;
  bool find_unseen_memory();

  const FailedCall& call_;
  const MemoryView& view_;
  const Settings& settings_;
  Statistics& statistics_;
  const Budget& budget_;
  const Device* device_;  // null if the layer does not know it
  bool is_on_device_;
  snapshot::Totals totals_;
  FindingId id_ = FindingId::alloc_failed;
  bool is_about_own_use_ = false;
  std::string message_;
  std::vector<std::string> causes_;
  std::vector<std::string> ruled_out_;
  std::vector<std::string> unseen_;  // lines about memory that the byte counts miss
  std::string advice_;
};

}  // namespace zemem
