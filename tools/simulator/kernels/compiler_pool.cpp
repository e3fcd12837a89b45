#include "simulator/kernels/compiler_pool.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "simulator/kernels/descriptor.hpp"
#include "simulator/kernels/engine_search.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

namespace fs = std::filesystem;

constexpr const char* compiler_name = "zemem-compile";
constexpr std::size_t most_idle_compilers = 4;
// A program may count on the numbers that open gives next, so a socket that stays is moved out of their way.
constexpr int first_kept_descriptor = 700;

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

[[noreturn]] void cannot_start_compiler(int error) {
  throw std::system_error(error, std::generic_category(), "Cannot start " + printable(compiler_path()));
}

// Such a program would get the compiler back as its child, and a wait for all children would never end.
bool adopts_orphans() {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return is_subreaper != 0 || getpid() == 1;
}

std::vector<char*> pointer_list(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn_compiler(const EngineIdentity& engine, int socket, bool as_child) {
  std::vector<std::string> arguments{compiler_path(), engine.file};
  if (as_child) arguments.emplace_back(stay_a_child);
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&streams, socket, stream);
  }
  // A session of its own, so that a Ctrl-C which the program handles does not end its build. It inherits no
  // ignored or blocked signal, because it waits for its children and is stopped by SIGXCPU.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  sigset_t signals{};
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGXCPU);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  pid_t id = 0;
  const int error = posix_spawn(&id, arguments[0].c_str(), &streams, &attributes,
                                pointer_list(arguments).data(), pointer_list(engine.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) cannot_start_compiler(error);
  return id;
}

std::pair<dev_t, ino_t> file_behind(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

}  // namespace

// The process ends when its socket is closed, or the program has ended.
class CompilerPool::Process {
 public:
  explicit Process(const EngineIdentity& engine) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start_compiler(errno);
    socket_ = Descriptor(ends[0]);
    const Descriptor other_end(ends[1]);
    for (const int lowest : {STDERR_FILENO + 1, first_kept_descriptor}) {
      if (const int moved = fcntl(socket_.number(), F_DUPFD_CLOEXEC, lowest); moved >= 0)
        socket_ = Descriptor(moved);
    }
    file_ = file_behind(socket_.number());
    const bool as_child = adopts_orphans();
    child_ = spawn_compiler(engine, other_end.number(), as_child);
    // It leaves the work to a child of its own, and ends at once.
    if (!as_child) reap();
  }
  Process(const Process&) = delete;
  ~Process() {
    if (!has_socket()) {
      socket_.release();
    } else if (getpid() == owner_) {
      shutdown(socket_.number(), SHUT_RDWR);  // a forked child may have it open too
    }
    reap();
  }

  bool can_be_kept() const { return child_ == 0; }
  bool is_ready() const {
    pollfd hung_up{socket_.number(), POLLIN, 0};
    return getpid() == owner_ && has_socket() && poll(&hung_up, 1, 0) == 0;
  }

  std::optional<CompilerReply> ask(const CompilerRequest& request) const {
    const CompilerChannel channel{socket_.number()};
    return channel.send(request) ? channel.receive_reply() : std::nullopt;
  }

 private:
  // The program may have closed the descriptor, and got its number for a file of its own.
  bool has_socket() const { return file_behind(socket_.number()) == file_; }
  void reap() {
    if (child_ != 0) TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
    child_ = 0;
  }

  Descriptor socket_;
  std::pair<dev_t, ino_t> file_;
  pid_t owner_ = getpid();
  pid_t child_ = 0;
};

CompilerPool::CompilerPool(EngineIdentity engine) : identity(std::move(engine)) {}
CompilerPool::~CompilerPool() = default;

// Intel's vectoriser crashes at random on some valid modules.
CompilerReply CompilerPool::ask(CompilerRequest request) {
  constexpr int tries = 3;
  for (int attempt = 1;; ++attempt) {
    if (attempt == tries && request.task == CompilerTask::build)
      request.task = CompilerTask::build_without_vectoriser;
    CompilerReply reply = ask_once(request);
    if (reply.signal == 0 || reply.signal == SIGXCPU || attempt == tries) return reply;
  }
}

CompilerReply CompilerPool::ask_once(const CompilerRequest& request) {
  std::unique_ptr<Process> process = take_idle();
  if (!process) process = std::make_unique<Process>(identity);
  std::optional<CompilerReply> reply = process->ask(request);
  if (!reply) return {std::nullopt, std::string(compiler_name) + " ended without an answer.", SIGHUP};
  const std::lock_guard hold(lock_);
  if (process->can_be_kept() && idle_.size() < most_idle_compilers) idle_.push_back(std::move(process));
  return std::move(*reply);
}

std::unique_ptr<CompilerPool::Process> CompilerPool::take_idle() {
  const std::lock_guard hold(lock_);
  while (!idle_.empty()) {
    std::unique_ptr<Process> process = std::move(idle_.back());
    idle_.pop_back();
    if (process->is_ready()) return process;
  }
  return nullptr;
}

}  // namespace zemem::sim
