// The workloads that count bytes instead of time. They run over the counting layer.
#pragma once

#include <fstream>
#include <map>
#include <string>

#include "worker/busy_device.hpp"
#include "worker/counter.hpp"

namespace zemem::bench {

using Figures = std::map<std::string, double>;

inline double ratio(Bytes part, Bytes whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

inline const DriverCounts& driver_counts() {
  void* layer = dlopen(COUNTER_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  if (layer == nullptr) give_up("this workload needs " COUNTER_LIBRARY " in ZE_ENABLE_LAYERS");
  return *static_cast<const DriverCounts*>(dlsym(layer, counts_symbol));
}

// Bytes of anonymous memory in RAM. Unlike those in /proc/self/status, this figure is exact.
inline double resident_bytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  double kibibytes = 0;
  for (std::string word; rollup >> word;) {
    if (word == "Anonymous:" && rollup >> kibibytes) return kibibytes * KiB;
  }
  give_up("cannot read /proc/self/smaps_rollup");
}

// Live blocks, with the sum of their requested sizes.
template <Allocator Pool>
class Ledger {
 public:
  Ledger(const Pool& pool, std::uint32_t live) : pool_(pool), source_(live, 1), blocks_(live) {}

  void fill(Sizes sizes) {
    for (Entry& entry : blocks_) allocate(entry, source_.next(sizes).size);
  }
  void churn(Sizes sizes, unsigned replacements_per_block) {
    for (std::size_t left = blocks_.size() * replacements_per_block; left != 0; --left) {
      const Step step = source_.next(sizes);
      free(blocks_[step.slot]);
      allocate(blocks_[step.slot], step.size);
    }
  }
  void free_all() {
    for (const Entry& entry : blocks_) free(entry);
  }

  Bytes requested() const { return requested_; }
  Bytes peak_requested() const { return peak_requested_; }

 private:
  struct Entry {
    void* block = nullptr;
    Bytes size = 0;
  };

  void allocate(Entry& entry, Bytes size) {
    entry = {pool_.allocate(size), size};
    requested_ += size;
    peak_requested_ = std::max(peak_requested_, requested_);
  }
  void free(const Entry& entry) {
    pool_.free(entry.block);
    requested_ -= entry.size;
  }

  const Pool& pool_;
  StepSource source_;
  std::vector<Entry> blocks_;
  Bytes requested_ = 0;
  Bytes peak_requested_ = 0;
};

template <Allocator Pool>
Figures count_churn(const Pool& pool, std::uint32_t live) {
  const DriverCounts& counts = driver_counts();
  Ledger ledger(pool, live);
  ledger.fill(churn_sizes);
  ledger.churn(churn_sizes, live > 100'000 ? 3 : 10);
  ledger.free_all();
  return {{"peak", ratio(counts.peak_held, ledger.peak_requested())}, {"left", counts.held}};
}

// How much higher the peak of held bytes gets once kernels are always in flight.
template <Allocator Pool>
Figures count_held_back(const Gpu& gpu, const Pool& pool, std::uint32_t live, BusyWork work) {
  constexpr std::uint64_t replacements = 1U << 18U;
  const DriverCounts& counts = driver_counts();
  Churn churn(pool, live, 1, work.sizes);
  churn.run(replacements);
  const Bytes idle_peak = counts.peak_held;
  BusyDevice device(gpu);
  work.run(churn, device, replacements);
  return {{"held_back", counts.peak_held - idle_peak}};
}

template <Allocator Pool>
Figures count_shift(const Pool& pool, unsigned replacements_per_block) {
  constexpr Sizes small{512, 8 * KiB};
  constexpr Sizes large{16 * KiB, 64 * KiB};
  const DriverCounts& counts = driver_counts();
  Ledger ledger(pool, 10'000);
  ledger.fill(small);
  for (const Sizes sizes : {small, large, small}) ledger.churn(sizes, replacements_per_block);
  Figures figures{{"peak", ratio(counts.peak_held, ledger.peak_requested())},
                  {"end", ratio(counts.held, ledger.requested())}};
  ledger.free_all();
  return figures;
}

template <Allocator Pool>
Figures count_first_block(const Pool& pool, Bytes size) {
  void* block = pool.allocate(size);
  Figures figures{{"held", driver_counts().held}};
  pool.free(block);
  return figures;
}

// The RAM that the driver itself takes for as many allocations again as are held now.
inline double driver_resident_bytes(const Gpu& gpu) {
  const DriverCounts counts = driver_counts();
  const ze_device_mem_alloc_desc_t plain{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  const Bytes size = counts.held / counts.allocations / (64 * KiB) * (64 * KiB);
  std::vector<void*> twins(counts.allocations);
  const double before = resident_bytes();
  for (void*& twin : twins) {
    samples::require(counts.allocate(gpu.context, &plain, size, 0, gpu.device, &twin), "zeMemAllocDevice");
  }
  const double growth = resident_bytes() - before;
  for (void* twin : twins) counts.free(gpu.context, twin);
  return growth;
}

template <Allocator Pool>
Figures count_host_bytes(const Gpu& gpu, const Pool& pool, std::uint32_t live) {
  Ledger ledger(pool, live);
  pool.free(pool.allocate(churn_sizes.least));
  const double idle = resident_bytes();
  ledger.fill(churn_sizes);
  ledger.churn(churn_sizes, 10);
  const double growth = resident_bytes() - idle;
  Figures figures{{"per_block", (growth - driver_resident_bytes(gpu)) / live}};
  ledger.free_all();
  return figures;
}

}  // namespace zemem::bench
