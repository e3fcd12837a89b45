#include "front/workers.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace zemem::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* dpnp_python = CONDA_FOLDER "/dpnp/bin/python";

const ContenderName& names_of(Contender contender) {
  return contenders.at(static_cast<std::size_t>(contender));
}

// zemem run selects the driver for everyone; env then leaves the layer in for zemem alone.
std::vector<std::string> worker_command(const Workload& workload, Contender contender,
                                        const fs::path& scratch, const std::string& baseline_command) {
  const bool layered = contender >= Contender::zemem;
  const bool is_full = contender == Contender::zemem_full || contender == Contender::baseline_full;
  std::string layers = layered ? "zemem" : "";
  if (workload.method == Method::counted) layers += layered ? "," COUNTER_LIBRARY : COUNTER_LIBRARY;
  std::vector<std::string> words{contender >= Contender::baseline ? baseline_command : ZEMEM_COMMAND,
                                 "run",
                                 "--simulate=" + workload.model,
                                 "--log-level=error",
                                 is_full ? "--check=full" : "--check=basic",
                                 "--",
                                 "env",
                                 layers.empty() ? "--unset=ZE_ENABLE_LAYERS" : "ZE_ENABLE_LAYERS=" + layers};
  if (workload.program == Program::dpnp) {
    // zemem run looks for the engine, so it needs the environment's libraries too.
    words.insert(words.begin(),
                 {"/usr/bin/env", fmt::format("PATH={}/dpnp/bin:/usr/bin:/bin", CONDA_FOLDER),
                  fmt::format("LD_LIBRARY_PATH={0}/level-zero-1.29.0/loader-only:{0}/dpnp/lib", CONDA_FOLDER),
                  fmt::format("PYTHONPYCACHEPREFIX={}/pycache", CONDA_FOLDER), "PYTHONHASHSEED=0"});
    words.insert(words.end(), {dpnp_python, DPNP_WORKER, names_of(contender).word});
    return words;
  }
  words.insert(words.end(), workload.environment.begin(), workload.environment.end());
  if (layered) words.insert(words.end(), workload.layer_settings.begin(), workload.layer_settings.end());
  if (workload.method == Method::callgrind) {
    words.insert(words.end(), {"valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no",
                               "--callgrind-out-file=" + (scratch / "callgrind").string()});
  }
  words.insert(
      words.end(),
      {workload.program == Program::sycl ? SYCL_WORKER_COMMAND : WORKER_COMMAND, names_of(contender).word,
       workload.name, std::to_string(workload.number), "--benchmark_format=json", "--benchmark_min_time=0.04",
       workload.method == Method::timed_long ? "--benchmark_repetitions=15" : "--benchmark_repetitions=5"});
  return words;
}

void run_to_file(std::vector<std::string> words, const fs::path& output) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error(fmt::format("wait status {:#x} from {}", status, fmt::join(words, " ")));
  }
}

double callgrind_total(const fs::path& profile) {
  std::ifstream lines(profile);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("totals:")) return std::stod(line.substr(line.find(':') + 1));
  }
  throw std::runtime_error("callgrind wrote no total");
}

}  // namespace

bool is_installed(Program program) { return program != Program::dpnp || fs::exists(dpnp_python); }

Workers::Workers(unsigned rounds, std::string baseline_command)
    : rounds_(rounds), baseline_command_(std::move(baseline_command)) {
  std::string folder = fs::temp_directory_path() / "zemem-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), folder);
  scratch_ = folder;
}

Workers::~Workers() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

void Workers::run_worker(const Workload& workload, Contender contender, Figures& best) const {
  const auto keep = [&](const std::string& name, double value) {
    double& least = best.try_emplace(name, value).first->second;
    least = std::min(least, value);
  };
  run_to_file(worker_command(workload, contender, scratch_, baseline_command_), scratch_ / "json");
  const auto output = nlohmann::json::parse(std::ifstream(scratch_ / "json"));
  for (const nlohmann::json& run : output.at("benchmarks")) {
    if (run.at("run_type") != "iteration") continue;
    for (const auto& entry : run.items()) {
      if (entry.value().is_number()) keep(entry.key(), entry.value());
    }
    keep("time",
         run.at(run.at("name").get<std::string>().ends_with("/real_time") ? "real_time" : "cpu_time"));
  }
  if (workload.method == Method::callgrind) {
    keep("instructions", callgrind_total(scratch_ / "callgrind") / best.at("pairs"));
  }
}

void Workers::measure(const Workload& workload, std::span<const Contender> field) {
  std::vector<Contender> waiting;
  for (const Contender contender : field) {
    if (measured_.try_emplace({workload, contender}, Figures()).second) waiting.push_back(contender);
  }
  unsigned rounds = workload.method == Method::timed ? rounds_ : 1;
  if (workload.method == Method::timed_often) rounds = 3 * rounds_;
  for (; rounds != 0; --rounds) {
    for (const Contender contender : waiting) {
      std::optional<Figures>& best = measured_.at({workload, contender});
      try {
        if (best) run_worker(workload, contender, *best);
      } catch (const std::exception& error) {
        fmt::print(stderr, "zemem_bench: {} failed: {}\n", names_of(contender).title, error.what());
        best.reset();
      }
    }
  }
}

std::optional<double> Workers::figure(const Workload& workload, Contender contender,
                                      const std::string& name) const {
  const std::optional<Figures>& figures = measured_.at({workload, contender});
  return figures ? std::optional(figures->at(name)) : std::nullopt;
}

}  // namespace zemem::bench
