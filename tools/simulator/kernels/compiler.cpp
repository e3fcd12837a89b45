#include "simulator/kernels/compiler.hpp"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <sstream>

#include "simulator/kernels/engine_search.hpp"
#include "simulator/kernels/records.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

namespace fs = std::filesystem;

constexpr const char* compiler_name = "zemem-compile";

// Beside this library. A copy of it that serves as a second driver may lie elsewhere, but the preload does
// not.
std::string compiler_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&compiler_path), &library);
  const fs::path beside = fs::path(library.dli_fname).replace_filename(compiler_name);
  const fs::path preload = loaded_library("libzemem_preload.so");
  const bool is_beside = preload.empty() || access(beside.c_str(), F_OK) == 0;
  return is_beside ? beside : preload.parent_path() / compiler_name;
}

// The compiler's process, with one socket as its three standard streams. A socket can be written without
// the risk of SIGPIPE, and no limit on the size of files applies to it.
class CompilerProcess {
 public:
  CompilerProcess(std::string engine, std::string options) {
    std::string program = compiler_path();
    const std::array<char*, 4> arguments{program.data(), engine.data(), options.data(), nullptr};
    std::vector<char*> environment;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) environment.push_back(*entry);
    }
    environment.push_back(nullptr);

    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start(program, errno);
    socket_ = ends[0];
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      posix_spawn_file_actions_adddup2(&streams, ends[1], stream);
    }
    // A group of its own, so that a Ctrl-C which the program handles does not end its build.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    // An engine waits for the tools that it starts, which fails if it inherits an ignored SIGCHLD.
    sigset_t child_signal{};
    sigaddset(&child_signal, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &child_signal);
    const int error =
        posix_spawn(&id_, program.c_str(), &streams, &attributes, arguments.data(), environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
    close(ends[1]);
    if (error == 0) return;
    close(socket_);
    cannot_start(program, error);
  }
  CompilerProcess(const CompilerProcess&) = delete;
  ~CompilerProcess() { close(socket_); }

  // Sends all of the input, and gives all of the output.
  std::string exchange(std::string_view input) const {
    while (!input.empty()) {
      const ssize_t sent = TEMP_FAILURE_RETRY(send(socket_, input.data(), input.size(), MSG_NOSIGNAL));
      if (sent <= 0) break;
      input.remove_prefix(static_cast<std::size_t>(sent));
    }
    shutdown(socket_, SHUT_WR);
    std::string output;
    std::vector<char> piece(64 * KiB);
    for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(recv(socket_, piece.data(), piece.size(), 0))) > 0;) {
      output.append(piece.data(), static_cast<std::size_t>(got));
    }
    return output;
  }

  // The signal that ended it, or 0. A program that collects every child may have taken the status first.
  int await_end() const {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }

 private:
  [[noreturn]] static void cannot_start(const std::string& program, int error) {
    throw BuildFailure("Cannot start " + printable(program) + ": " + std::strerror(error) + '.');
  }

  int socket_ = -1;
  pid_t id_ = 0;
};

}  // namespace

std::string engine_options(const Engine& engine, std::string_view build_flags) {
  std::set<std::string> known{
      "opt-disable",     "fast-relaxed-math",        "mad-enable", "denorms-are-zero", "finite-math-only",
      "no-signed-zeros", "unsafe-math-optimizations"};
  if ((engine.opencl.value<cl_bitfield>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) !=
      0) {
    known.insert("fp32-correctly-rounded-divide-sqrt");
  }
  std::set<std::string> chosen;
  std::istringstream flags{std::string(build_flags)};
  for (std::string flag; flags >> flag;) {
    if (flag == "-g") chosen.insert(flag);
    if (flag == "-ze-opt-level=0" || flag == "-ze-opt-level=O0") chosen.insert("-cl-opt-disable");
    const bool has_prefix = flag.starts_with("-ze-") || flag.starts_with("-cl-");
    if (has_prefix && known.contains(flag.substr(4))) chosen.insert("-cl-" + flag.substr(4));
  }
  std::string options;
  for (const std::string& option : chosen) options += option + ' ';
  return options;
}

Compiled compile(const Engine& engine, std::span<const SpirvWords> inputs, const std::string& options) {
  std::string request;
  for (const SpirvWords& words : inputs) {
    append_record(request, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});
  }
  const std::string key = joined_records({"module 1", engine.identity.key, engine.name,
                                          engine.opencl.text(CL_DEVICE_VERSION), options, request});
  if (const auto entry = engine.cache.find(key)) {
    if (const auto parts = split_records(*entry); parts && parts->size() == 2)
      return {std::string(parts->front()), std::string(parts->back())};
  }
  const CompilerProcess process(engine.path, options);
  const std::string output = process.exchange(request);
  const int signal = process.await_end();

  const std::size_t end_of_log = output.find(binary_follows);
  std::string log(trimmed(std::string_view(output).substr(0, end_of_log)));
  if (end_of_log != std::string::npos) {
    const auto records = split_records(std::string_view(output).substr(end_of_log + binary_follows.size()));
    if (records && records->size() == 1) {
      engine.cache.store(key, joined_records({records->front(), log}));
      return {std::string(records->front()), std::move(log)};
    }
  }
  std::erase(log, '\0');
  std::string how = " could not build this module.";
  if (signal != 0)
    how = " crashed on this module, with signal " + std::to_string(signal) + ". It may be malformed.";
  if (signal == SIGXCPU) how = " was stopped after too long on this module. It may be malformed.";
  throw BuildFailure(engine.name + how + (log.empty() ? "" : '\n' + log));
}

}  // namespace zemem::sim
