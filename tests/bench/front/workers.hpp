// Starts a worker process for each contender and workload, and keeps the best of their figures.
#pragma once

#include <filesystem>
#include <span>

#include "front/rows.hpp"

namespace zemem::bench {

// dpnp takes gigabytes, so the benchmark does not install it.
bool is_installed(Program program);

class Workers {
 public:
  Workers(unsigned rounds, std::string baseline_command);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // Contenders take turns, so that a slow spell of the machine hits them alike. None is measured twice.
  void measure(const Workload& workload, std::span<const Contender> field);
  // Empty if a worker failed.
  std::optional<double> figure(const Workload& workload, Contender contender, const std::string& name) const;

 private:
  using Figures = std::map<std::string, double>;

  void run_worker(const Workload& workload, Contender contender, Figures& best) const;

  unsigned rounds_;
  std::string baseline_command_;
  std::filesystem::path scratch_;
  std::map<std::pair<Workload, Contender>, std::optional<Figures>> measured_;
};

}  // namespace zemem::bench
