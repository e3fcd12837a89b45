// The zemem command: its flags, and which part serves each subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <new>
#include <span>

#include "cli/check/command.hpp"
#include "cli/info.hpp"
#include "cli/launch.hpp"
#include "cli/report/command.hpp"
#include "settings/environment.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

constexpr const char* sarif_variable = "ZEMEM_SARIF";

void add_launch_flags(CLI::App& command, LaunchFlags& flags) {
  for (const Setting& setting : setting_table()) {
    const std::string name = fmt::format("--{}", setting.flag);
    const std::string help = fmt::format("{} [{}]", setting.help, setting.default_value);
    const auto store = [&flags, &setting](const std::string& value) { flags.values[&setting] = value; };
    if (setting.kind == ValueKind::toggle) {
      command.add_flag(name + "{on}")->description(help)->default_str("")->each(store);
    } else {
      command.add_option(name)
          ->description(help)
          ->type_name(std::string(setting.placeholder))
          ->each(store)
          ->take_all();
    }
  }
  command.add_flag("--simulate{host}")
      ->description("Run without a GPU: --simulate, or --simulate=host|tgllp|dg1|dg2|pvc")
      ->default_str("")
      ->each([&flags](const std::string& model) { flags.simulate = model; });
}

void add_report_flags(CLI::App& command, ReportRequest& request) {
  const auto add = [&](const char* name, std::optional<std::string>& value, const char* type,
                       const char* help) { return command.add_option(name, value, help)->type_name(type); };
  command.add_option("FILE", request.files, "One report, or one for each rank")->required();
  auto* html = add("--html", request.html, "OUT", "Write a page that stands alone");
  auto* folded =
      add("--folded", request.folded, "OUT", "Write stacks for flame-graph tools; - is standard output");
  auto* address = add("--address", request.address, "ADDRESS", "Name the block at or next to it");
  add("--memory", request.memory, "N|host",
      "The device, or the host, whose call sites are shown [the one that failed, or else the fullest]");
  auto* moment =
      add("--at", request.moment, "MOMENT", "failure, first-failure, peak or live [failure, or else peak]");
  auto* diff =
      command.add_flag("--diff", request.diff, "Rank call sites by growth between two files: --diff OLD NEW")
          ->excludes(address, folded);
  command.add_flag("--watch", request.watch, "Follow the report of a running program, like top")
      ->excludes(html, folded, address, moment, diff);
}

// CLI11 would silently read "--simulate dg2" and "--flag=" as the flag without a value, so they are refused
// here. Only the first `own` words are zemem's; the rest belong to the program that it runs.
void refuse_stray_values(std::span<char* const> words, std::size_t own) {
  for (std::size_t index = 0; index < own; ++index) {
    const std::string_view word = words[index];
    if (word == "--simulate" && index + 1 < words.size() && is_model(words[index + 1]))
      throw UsageError(fmt::format("--simulate takes its model after '=': --simulate={}", words[index + 1]));
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      throw UsageError(fmt::format("{} needs a value", printable(word)));
  }
}

int print_exports(const Launch& launch) {
  for (const std::string& warning : misspellings_in_environment()) fmt::print(stderr, "zemem: {}\n", warning);
  for (const auto& [name, value] : launch.variables) {
    fmt::print("export {}='{}'\n", name, CLI::detail::find_and_replace(value, "'", R"('\'')"));
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
}

// std::bad_alloc cannot be caught reliably: the JSON library allocates in a destructor, where it ends in
// abort().
[[noreturn]] void exit_for_lack_of_memory() {
  std::fputs("zemem: out of memory; give fewer files at a time, or raise this process's memory limit\n",
             stderr);
  std::_Exit(usage_status);
}

int run_command(std::span<char*> arguments) {
  CLI::App app("A memory pool, checker and limit finder for programs that use Level Zero.", "zemem");
  app.set_version_flag("--version", "zemem " ZEMEM_VERSION);
  app.require_subcommand(1);
  app.footer("Each flag of run but --simulate is also a variable: --pool-threshold is ZEMEM_POOL_THRESHOLD.");

  LaunchFlags flags;
  std::vector<std::string> program;
  CLI::App* run =
      app.add_subcommand("run", "Run a program with the layer: zemem run [FLAGS] -- PROGRAM [ARGS]");
  CLI::App* check = app.add_subcommand(
      "check", "Run a command with all checks, and give a verdict: zemem check [FLAGS] -- COMMAND");
  CLI::App* env = app.add_subcommand("env", "Print the same as export lines: eval \"$(zemem env)\"");
  CLI::App* info = app.add_subcommand("info", "Show the loader, the layer, and each device's limits");
  for (CLI::App* command : {run, check, env, info}) add_launch_flags(*command, flags);
  run->prefix_command();
  check->prefix_command()->footer(
      "Here the defaults are --check=full, --kernel-checks=all, --fill=nan and --error-exitcode=1.");
  std::string sarif;
  check->add_option("--sarif", sarif, "Write the findings of all processes for code scanning [none]")
      ->type_name("PATH")
      ->envname(sarif_variable)
      ->take_last();
  bool json = false;
  info->add_flag("--json", json, "Print JSON");
  bool preloaded = false;
  info->add_flag("--preloaded", preloaded)->group("");

  ReportRequest request;
  CLI::App* report = app.add_subcommand("report", "Summarise, compare, watch or draw the files of --report");
  add_report_flags(*report, request);

  // The program's own words are cut off first, so that the flag parser never interprets them.
  const std::string_view subcommand = arguments.size() > 1 ? arguments[1] : "";
  const bool takes_program = subcommand == "run" || subcommand == "check";
  const auto dashes = takes_program ? std::ranges::find(arguments, std::string_view("--")) : arguments.end();
  const std::span<char*> parsed(arguments.begin(), dashes);
  try {
    app.parse(static_cast<int>(parsed.size()), parsed.data());
  } catch (const CLI::ParseError& error) {
    if (!takes_program) refuse_stray_values(parsed, parsed.size());
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  if (*report) {
    std::set_new_handler(exit_for_lack_of_memory);
    return report_command(request);
  }

  program = (*check ? check : run)->remaining();
  refuse_stray_values(parsed, parsed.size() - program.size());
  if (!program.empty() && (program[0].starts_with('-') || dashes != arguments.end())) {
    throw UsageError(fmt::format("'{0}' is not a flag of zemem {1}; see zemem {1} --help",
                                 printable(program[0]), subcommand));
  }
  if (dashes != arguments.end()) program.assign(dashes + 1, arguments.end());
  if (takes_program && program.empty())
    throw UsageError(fmt::format("no program to run: zemem {} [FLAGS] -- PROGRAM [ARGS]", subcommand));

  if (*check) add_check_defaults(flags);
  const Launch launch = plan_launch(flags);
  if (*check) {
    // A check inside this one must not write to the same file.
    unsetenv(sarif_variable);
    return check_command(launch, program,
                         lowercase(trimmed(sarif)) == "none" ? "" : std::string(trimmed(sarif)));
  }
  if (*run) return launch.settings.error_exitcode ? run_and_collect(launch, program) : launch.become(program);
  if (*env) return print_exports(launch);
  if (preloaded) return info_command(launch, json ? InfoStyle::json : InfoStyle::table);
  // Starting again under the preload shows what a program would really get.
  program.assign(arguments.begin(), arguments.end());
  program[0] = std::filesystem::read_symlink("/proc/self/exe");
  program.insert(program.begin() + 2, "--preloaded");
  return launch.become(program);
}

}  // namespace
}  // namespace zemem::cli

int main(int count, char** arguments) {
  try {
    return zemem::cli::run_command({arguments, static_cast<std::size_t>(count)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "zemem: %s\n", error.what());
    return zemem::cli::usage_status;
  }
}
