#include "front/rows.hpp"

#include <algorithm>

#include "support/units.hpp"

namespace zemem::bench {

std::vector<Row> all_rows() {
  using enum Contender;
  using enum Measure;
  using enum Method;
  using enum Unit;
  const std::vector everyone{driver, umf, umf_2m, mimalloc, zemem, zemem_full};
  const std::vector rivals{driver, umf, umf_2m, zemem};
  // The bare driver would need 64 KiB for each of a million blocks.
  const std::vector heaps{umf, umf_2m, zemem};
  const std::vector pools{umf, umf_2m, zemem, zemem_full};
  const std::vector holders{driver, umf, umf_2m, zemem, zemem_full};
  const std::vector level_zero{driver, zemem, zemem_full};
  const Workload pair{"pair", 256};
  const Workload churn{"churn", 10'000};
  const Workload unsampled_churn{
      .name = "churn", .number = 10'000, .layer_settings = {"ZEMEM_SAMPLE_INTERVAL=1TiB"}};
  const Workload unpooled{
      .name = "pair", .number = MiB, .method = timed_often, .layer_settings = {"ZEMEM_CACHE=off"}};
  const auto alternating = [](const char* name) {
    return Workload{.name = name, .environment = {"CreateMultipleRootDevices=2"}};
  };
  const Workload temporaries{.name = "temporaries", .program = Program::sycl};
  // The second adapter needs a newer driver than Debian's, so these run on the simulator.
  const auto small_sycl = [](const char* adapter) {
    return Workload{"small", 0, timed, Program::sycl, "host", {adapter}, {"ZEMEM_SYCL_POOL=replace"}};
  };
  const Workload small_v1 = small_sycl("SYCL_UR_USE_LEVEL_ZERO_V2=0");
  const Workload small_v2 = small_sycl("SYCL_UR_USE_LEVEL_ZERO_V2=1");
  const auto in_flight = [](const char* name, std::uint32_t live, Method method = timed) {
    return Workload{.name = name, .number = live, .method = method, .model = "host"};
  };
  const auto on_xe2 = [](const char* name, std::uint32_t number) {
    return Workload{
        .name = name,
        .number = number,
        .model = "host",
        .environment = {"ZEMEM_SIM_IP_VERSION=20.1.0", "ZEMEM_SIM_USM_POOLS=1", "ZEMEM_SIM_TOTAL=12GiB"}};
  };
  // With a mean size of 9.2 KiB, this many of the churn's blocks take 1 GiB.
  constexpr std::uint32_t blocks_in_a_gibibyte = 114'000;
  const Workload two_churns{"two-churns", 10'000};
  const Workload held{"held", 10'000, counted};
  const Workload held_100k{"held", 100'000, counted};
  const Workload shift{"shift", 10, counted};

  // clang-format off
  std::vector<Row> rows{
    {"pair", "alloc and free of 256 B",
     pair, "time", nanoseconds, rivals, share_of_umf, 0.4},
    {"churn-10k", "churn, 10,000 live",
     churn, "time", nanoseconds, rivals, share_of_umf, 0.35},
    {"churn-100k", "churn, 100,000 live",
     {"churn", 100'000}, "time", nanoseconds, heaps, share_of_umf, 0.5},
    {"churn-1m", "churn, 1,000,000 live",
     {"churn", 1'000'000, timed_long}, "time", nanoseconds, heaps, share_of_umf, 0.9},
    {"threads", "two threads churning, each",
     two_churns, "time", nanoseconds, rivals, share_of_umf, 0.3},
    {"large", "churn of 96 KiB to 3 MiB, 8 live",
     {"large-churn", 8}, "time", nanoseconds, rivals, share_of_umf, 0.5},
    {"in-flight", "churn, 10,000 live, kernels in flight",
     in_flight("churn-in-flight", 10'000), "time", nanoseconds, heaps, share_of_umf, 0.6},
    {"in-flight-held", "the same: memory held back",
     in_flight("held-in-flight", 10'000, counted), "held_back", bytes, {zemem}, own_figure, std::nullopt},
    {"large-in-flight", "large churn, kernels in flight",
     in_flight("large-churn-in-flight", 8), "time", nanoseconds, heaps, share_of_umf, 0.6},
    {"large-in-flight-held", "the same: memory held back",
     in_flight("large-held-in-flight", 8, counted), "held_back", bytes, {zemem}, own_figure, std::nullopt},
    {"xe2-pair", "Xe2: alloc and free of 256 B",
     on_xe2("pair", 256), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"xe2-churn", "Xe2: churn, 10,000 live",
     on_xe2("churn", 10'000), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"xe2-threads", "Xe2: two threads churning, each",
     on_xe2("two-churns", 10'000), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"xe2-pair-1g", "Xe2, 1 GiB live: alloc and free of 256 B",
     on_xe2("pair-beside", blocks_in_a_gibibyte), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"xe2-churn-1g", "Xe2, 1 GiB live: churn",
     on_xe2("churn", blocks_in_a_gibibyte), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"xe2-threads-1g", "Xe2, 1 GiB live: two threads, each",
     on_xe2("two-churns", blocks_in_a_gibibyte / 2), "time", nanoseconds, {driver, zemem}, share_of_driver, 1},
    {"unpooled", "alloc and free of 1 MiB, with --cache=off",
     unpooled, "time", nanoseconds, {driver, zemem}, share_of_driver, 1.25},
    {"sycl-temporaries", "SYCL: temporaries of 128 KiB to 32 MiB",
     temporaries, "time", nanoseconds, {driver, zemem}, share_of_driver, 0.5},
    {"sycl-small-v1", "SYCL: small blocks, its pool replaced, adapter v1",
     small_v1, "time", nanoseconds, {driver, zemem}, share_of_driver, 1.7},
    {"sycl-small-v2", "the same, adapter v2",
     small_v2, "time", nanoseconds, {driver, zemem}, share_of_driver, 1.7},
    {"dpnp", "dpnp: an operation on 256 elements",
     {.name = "dpnp", .program = Program::dpnp, .model = "host"}, "time", nanoseconds, {driver, zemem}, share_of_driver, 1.03},
  };
  for (Row& row : rows) row.is_for_users = true;
  rows.insert(rows.end(), {
    {"sycl-pooled-v2", "SYCL's small blocks, adapter v2: requests pooled",
     small_v2, "pooled", percent, {zemem}, own_figure_at_least, 99},
    {"instructions", "alloc and free of 256 B, in instructions",
     {"instructions", 0, callgrind}, "instructions", instructions, everyone, own_figure, 220},
    {"burst", "10,000 of 256 B, then all freed",
     {"burst", 10'000}, "time", nanoseconds, everyone, share_of_umf, 0.4},
    {"sampling", "churn, 10,000 live, against next to no sampling",
     churn, "time", nanoseconds, {zemem}, share_of_reference, 1.15, zemem, unsampled_churn},
    {"threads-scaling", "two threads churning, against one",
     two_churns, "time", nanoseconds, {zemem}, speedup_on_reference, 1.6, zemem, churn},
    {"two-devices", "256 B on two devices in turn, against one",
     alternating("two-devices"), "time", nanoseconds, {zemem}, share_of_reference, 1.3, zemem, alternating("one-device")},
    {"two-kinds", "device and host memory in turn, against one",
     alternating("two-kinds"), "time", nanoseconds, {zemem}, share_of_reference, 1.3, zemem, alternating("one-device")},
    {"hand-over", "one thread allocates, another frees",
     {"hand-over"}, "time", nanoseconds, everyone, share_of_umf, 0.3},
    {"shared", "shared memory, four recurring sizes",
     {"shared"}, "time", nanoseconds, level_zero, speedup_on_driver, 20},
    {"held-10k", "held / requested, churn, 10,000 live",
     held, "peak", factor, holders, own_figure, 1.25},
    {"held-100k", "held / requested, 100,000 live",
     held_100k, "peak", factor, pools, share_of_umf, 1.0},
    {"held-1m", "held / requested, 1,000,000 live",
     {"held", 1'000'000, counted}, "peak", factor, {umf, umf_2m, zemem}, share_of_umf, 1.0},
    {"shift-peak", "held / requested, sizes shifting, peak",
     shift, "peak", factor, holders, own_figure, 1.25},
    {"shift-end", "the same, at the end",
     shift, "end", factor, holders, own_figure, 1.6},
    {"shift-end-short", "the same, phases half as long",
     {"shift", 5, counted}, "end", factor, holders, own_figure, 2.0},
    {"left-10k", "held after freeing all of 10,000",
     held, "left", bytes, holders, own_figure, 8 * MiB},
    {"left-100k", "held after freeing all of 100,000",
     held_100k, "left", bytes, pools, own_figure, 8 * MiB},
    {"first-block", "held for a first small block",
     {"first-block", 0, counted}, "held", bytes, holders, own_figure, 2 * MiB},
    {"host-bytes", "host memory per block, 100,000 live",
     {"host-bytes", 100'000, counted}, "per_block", bytes, pools, own_figure, 64},
    {"copy", "appending a copy",
     {"copy", 0, timed_often}, "time", nanoseconds, level_zero, over_driver, 50},
    {"launch", "setting an argument and appending a launch",
     {"launch", 0, timed_often}, "time", nanoseconds, level_zero, share_of_driver, 1.1},
    {"start", "zeInit to the first allocation",
     {"start", 0, timed_often}, "start", nanoseconds, level_zero, over_driver, 10e6},
    {"new-stack", "alloc and free of 128 KiB from a new call site",
     {.name = "new-stacks", .layer_settings = {"ZEMEM_CACHE=off"}}, "time", nanoseconds, {driver, zemem}, over_driver, 20'000},
    {"full-pair", "full mode: host pair, 16-frame stacks",
     {"deep-host-pair"}, "time", nanoseconds, level_zero, own_figure, 1500, zemem_full},
    {"full-growth", "full mode: RAM gained in 10 million pairs",
     {"host-growth", 10'000'000, resident}, "growth", bytes, {zemem_full}, own_figure, MiB, zemem_full},
  });
  // clang-format on
  return rows;
}

bool Row::verdict_needs(Contender contender) const {
  if (contender == judged) return true;
  if (measure == Measure::share_of_umf) return contender == Contender::umf || contender == Contender::umf_2m;
  return contender == Contender::driver &&
         (measure == Measure::share_of_driver || measure == Measure::over_driver ||
          measure == Measure::speedup_on_driver);
}

bool Outcome::met() const {
  return result && row.target && (row.target_is_least() ? *result >= *row.target : *result <= *row.target);
}

std::optional<double> result_of(const Outcome& outcome, std::optional<double> reference) {
  std::map<Contender, double> figures;
  for (const auto& [contender, figure] : outcome.figures) {
    if (!figure && outcome.row.verdict_needs(contender)) return std::nullopt;
    figures[contender] = figure.value_or(0);
  }
  const double own = figures.at(outcome.row.judged);
  switch (outcome.row.measure) {
    case Measure::own_figure:
    case Measure::own_figure_at_least:
      return own;
    case Measure::share_of_umf:
      return own / std::min(figures.at(Contender::umf), figures.at(Contender::umf_2m));
    case Measure::share_of_driver:
      return own / figures.at(Contender::driver);
    case Measure::over_driver:
      return own - figures.at(Contender::driver);
    case Measure::speedup_on_driver:
      return figures.at(Contender::driver) / own;
    case Measure::share_of_reference:
      return reference ? std::optional(own / *reference) : std::nullopt;
    case Measure::speedup_on_reference:
      return reference ? std::optional(2 * *reference / own) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace zemem::bench
