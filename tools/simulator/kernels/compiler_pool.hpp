// The zemem-compile processes of one engine. Opening an engine takes longer than most builds, so a process
// is kept for the next one. Threads that build at the same time each get their own.
#pragma once

#include <memory>
#include <mutex>

#include "simulator/kernels/compiler_channel.hpp"
#include "simulator/kernels/engine_identity.hpp"

namespace zemem::sim {

class CompilerPool {
 public:
  explicit CompilerPool(EngineIdentity engine);
  CompilerPool(const CompilerPool&) = delete;
  ~CompilerPool();

  // Tries again if the engine crashes. Throws std::system_error if no process can be started.
  CompilerReply ask(CompilerRequest request);

  const EngineIdentity identity;

 private:
  class Process;

  CompilerReply ask_once(const CompilerRequest& request);
  std::unique_ptr<Process> take_idle();

  std::mutex lock_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace zemem::sim
