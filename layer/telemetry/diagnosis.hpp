// Why an allocation failed: which limit it met, or which are ruled out, and what to try.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/diagnostics.hpp"
#include "heap/thread_state.hpp"
#include "provider/budget.hpp"

namespace zemem {

// For bytes that are held but not requested, and that cannot be given back: what they are, and the remedy.
std::string describe_overhead(Bytes idle, const Settings& settings);
std::string advise_on_overhead(const Settings& settings);

class Diagnosis {
 public:
  // `request` is as the driver got it, with any descriptor that the layer added.
  Diagnosis(const Request& request, const Outcome& outcome, const Settings& settings, Statistics& statistics,
            const Budget& budget);

  FindingId id() const { return id_; }
  const std::string& message() const { return message_; }
  // The message, the cause and the advice, on one line.
  std::string summary() const;
  Explanation explain(std::vector<std::string> holders, std::span<const RecentCall> recent) const;

 private:
  void blame_injection();
  void blame_budget();
  void blame_count();
  void blame_max_alloc();
  void blame_memory();
  void blame_driver();
  void blame_overhead_if_it_fits(Bytes limit);
  std::string use_of_memory() const;
  std::string arguments() const;

  const Request& request_;
  const Settings& settings_;
  Statistics& statistics_;
  const Budget& budget_;
  const Device* device_;  // null if the layer does not know it
  bool is_on_device_;
  snapshot::Totals totals_;
  FindingId id_ = FindingId::alloc_failed;
  std::string message_;
  std::vector<std::string> causes_;
  std::string advice_;
};

}  // namespace zemem
