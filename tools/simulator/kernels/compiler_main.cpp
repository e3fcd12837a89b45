// zemem-compile ENGINE: serves the requests of one program, on the socket that is its standard input. This
// process never opens the engine. It has a worker for that, so it can tell how the worker ended, replace it,
// and end it in the middle of a build when the program has gone.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "simulator/kernels/compiler_worker.hpp"
#include "simulator/kernels/descriptor.hpp"
#include "support/units.hpp"

namespace zemem::sim {
namespace {

// Engines keep some memory from each build, so a worker is replaced when it has grown by this much.
constexpr Bytes most_growth = 256 * MiB;
constexpr int idle_milliseconds = 60'000;
constexpr std::size_t longest_log = 1 * MiB;

std::pair<Descriptor, Descriptor> connected_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

class Worker {
 public:
  Worker(const char* engine, CompilerTask task) {
    auto [requests, their_requests] = connected_sockets();
    auto [output, their_output] = connected_sockets();
    id_ = fork();
    if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    // A group of its own, with the tools that the engine starts. Either process may come first.
    setpgid(id_, id_);
    if (id_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      close(requests.release());
      close(output.release());
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        dup2(their_output.number(), stream);
      if (task == CompilerTask::build_without_vectoriser) setenv("CL_CONFIG_USE_VECTORIZER", "False", 1);
      serve_requests(engine, {their_requests.number()});
    }
    requests_ = std::move(requests);
    output_ = std::move(output);
    shutdown(output_.number(), SHUT_WR);
  }
  Worker(const Worker&) = delete;
  ~Worker() { end(); }

  // Nothing if the program has gone meanwhile.
  std::optional<CompilerReply> ask(const CompilerRequest& request, const CompilerChannel& program) {
    const CompilerChannel channel{requests_.number(), program.alarm};
    channel.send(request);
    std::string log;
    std::array<pollfd, 4> watched{{{requests_.number(), POLLIN, 0},
                                   {output_.number(), POLLIN, 0},
                                   {program.socket, POLLIN, 0},
                                   {program.alarm, POLLIN, 0}}};
    auto& [answer, output, hung_up, ended] = watched;
    while (answer.revents == 0) {
      poll(watched.data(), watched.size(), -1);
      if (hung_up.revents != 0 || ended.revents != 0) return std::nullopt;
      if (output.revents != 0 && !read_output(log)) output.fd = -1;
    }
    CompilerReply reply = channel.receive_reply().value_or(CompilerReply{});
    if (!reply.result) reply.signal = end();
    while (read_output(log)) continue;
    reply.log.insert(0, log);
    return reply;
  }

  // Call this after each request.
  bool is_worth_keeping() {
    if (id_ == 0) return false;
    Bytes pages = 0;
    Bytes resident = 0;
    std::ifstream("/proc/" + std::to_string(id_) + "/statm") >> pages >> resident;
    resident *= getpagesize();
    if (requests_served_++ == 0) first_size_ = std::min(resident, most_growth);
    return resident <= first_size_ + most_growth && requests_served_ < 10'000;
  }

 private:
  bool read_output(std::string& log) const {
    std::array<char, 4 * KiB> piece{};
    const ssize_t got = recv(output_.number(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (got > 0 && log.size() < longest_log) log.append(piece.data(), static_cast<std::size_t>(got));
    return got > 0;
  }

  // Gives the signal, or 0. A worker whose socket has closed is already ending, and keeps its own status.
  int end() {
    if (id_ == 0) return 0;
    kill(-id_, SIGKILL);
    int status = 0;
    waitpid(std::exchange(id_, 0), &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }

  pid_t id_ = 0;
  Descriptor requests_;
  Descriptor output_;
  Bytes first_size_ = 0;
  int requests_served_ = 0;
};

// A pipe of the program's that stayed open here would never give its reader the end.
void close_inherited_descriptors() {
  if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0) return;
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    numbers.push_back(std::stoi(entry.path().filename()));
  for (const int number : numbers) {
    if (number > STDERR_FILENO) close(number);
  }
}

void serve_program(const char* engine, const CompilerChannel& program) {
  std::optional<Worker> worker;
  for (;;) {
    std::array<pollfd, 2> watched{{{program.socket, POLLIN, 0}, {program.alarm, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), idle_milliseconds) == 0) worker.reset();
    const auto request = program.receive_request();
    if (!request) return;
    // An engine reads its variables once.
    const bool needs_own_worker = request->task == CompilerTask::build_without_vectoriser;
    std::optional<CompilerReply> reply;
    try {
      if (!worker || needs_own_worker) worker.emplace(engine, request->task);
      reply = worker->ask(*request, program);
    } catch (const std::exception& error) {
      reply = {std::nullopt, error.what()};
      worker.reset();
    }
    if (!reply || !program.send(*reply)) return;
    if (worker && (needs_own_worker || !worker->is_worth_keeping())) worker.reset();
  }
}

}  // namespace
}  // namespace zemem::sim

int main(int count, char** arguments) {
  const bool stays = count == 3 && arguments[2] == zemem::sim::stay_a_child;
  if (count != 2 && !stays) {
    std::fputs("zemem-compile is a part of zemem's simulator, which starts it\n", stderr);
    return 2;
  }
  zemem::sim::close_inherited_descriptors();
  // The socket alone would not show the program's end, because a forked child keeps it open.
  const auto program_ended = static_cast<int>(syscall(SYS_pidfd_open, getppid(), 0));
  // As an orphan this process is hidden from the program's calls of wait. If fork fails, the program finds
  // the socket closed.
  if (!stays && fork() != 0) return 0;
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  zemem::sim::serve_program(arguments[1], {STDIN_FILENO, program_ended});
  return 0;
}
