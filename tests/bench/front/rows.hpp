// The benchmark's table: what each row measures, for whom, and the target that it must meet.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace zemem::bench {

// The last two are another copy of zemem, for --baseline.
enum class Contender : std::uint8_t {
  driver,
  umf,
  umf_2m,
  mimalloc,
  zemem,
  zemem_full,
  baseline,
  baseline_full
};

struct ContenderName {
  Contender contender;
  const char* word;  // for the worker
  const char* title;
};
inline constexpr std::array<ContenderName, 8> contenders{
    {{Contender::driver, "driver", "driver"},
     {Contender::umf, "umf", "UMF"},
     {Contender::umf_2m, "umf-2m", "UMF 2 MiB"},
     {Contender::mimalloc, "mimalloc", "mimalloc"},
     {Contender::zemem, "zemem", "zemem"},
     {Contender::zemem_full, "zemem-full", "zemem full"},
     {Contender::baseline, "zemem", "baseline"},
     {Contender::baseline_full, "zemem-full", "baseline full"}}};

enum class Method : std::uint8_t {
  timed,        // the best of several processes, each with several repetitions
  timed_long,   // one process, as setting up takes seconds
  timed_often,  // three times as many, where the target is a small difference between large figures
  counted,      // one process over the counting layer
  resident,     // one process
  callgrind,
};

enum class Program : std::uint8_t { level_zero, sycl, dpnp };

struct Workload {
  std::string name;
  std::uint32_t number = 0;
  Method method = Method::timed;
  Program program = Program::level_zero;
  std::string model = "pvc";                // of --simulate
  std::vector<std::string> environment;     // NAME=VALUE, for everyone
  std::vector<std::string> layer_settings;  // the same, for zemem alone

  auto operator<=>(const Workload&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

enum class Unit : std::uint8_t { nanoseconds, instructions, bytes, factor, percent };

// What is held against the target.
enum class Measure : std::uint8_t {
  own_figure,
  share_of_umf,  // of the better of the two
  share_of_driver,
  over_driver,
  share_of_reference,
  // For these the target is the least that passes; for those above, the most.
  speedup_on_driver,
  speedup_on_reference,  // which one thread runs, where the row has two
  own_figure_at_least,
};

struct Row {
  std::string id;
  std::string title;
  Workload workload;
  std::string figure;  // its name among the workload's figures
  Unit unit;
  std::vector<Contender> field;
  Measure measure;
  std::optional<double> target;
  Contender judged = Contender::zemem;
  std::optional<Workload> reference;
  bool is_for_users = false;  // the other rows guard details of the design, and get a table of their own

  bool target_is_least() const { return measure >= Measure::speedup_on_driver; }
  bool verdict_needs(Contender contender) const;
};

std::vector<Row> all_rows();

struct Outcome {
  Row row;
  std::map<Contender, std::optional<double>> figures;  // empty where a worker failed
  std::optional<double> result;

  bool met() const;
};

std::optional<double> result_of(const Outcome& outcome, std::optional<double> reference);

}  // namespace zemem::bench
