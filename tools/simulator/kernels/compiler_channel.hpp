// What the simulator and zemem-compile say to each other. Each request gets one reply.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace zemem::sim {

// For `translate`, the process's library is opencl-clang and not an engine. The "module" is then a line with
// the options that describe the device, followed by a source in OpenCL C.
enum class CompilerTask : std::uint8_t { build, build_without_vectoriser, check_answers, translate };

struct CompilerRequest {
  CompilerTask task = CompilerTask::build;
  std::string options;
  std::string module;
};

struct CompilerReply {
  // The engine's binary, or the text of wrong_answer(). Nothing if the task failed.
  std::optional<std::string> result;
  std::string log;
  int signal = 0;  // that ended the engine's process
};

// The argument with which zemem-compile stays a child of the program.
inline constexpr std::string_view stay_a_child = "--child";

// One end of a stream socket, which unlike a pipe can be written without the risk of SIGPIPE. A call fails
// when the other end has gone, or when `alarm` becomes readable.
struct CompilerChannel {
  bool send(const CompilerRequest& request) const;
  bool send(const CompilerReply& reply) const;
  std::optional<CompilerRequest> receive_request() const;
  std::optional<CompilerReply> receive_reply() const;

  int socket = -1;
  int alarm = -1;
};

}  // namespace zemem::sim
