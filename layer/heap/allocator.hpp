// What the runtime calls to allocate and free: the Heap itself, or an allocator that wraps it.
#pragma once

#include <optional>

#include "heap/environment.hpp"

namespace zemem {

class Allocator {
 public:
  virtual Allocation allocate(const Request& request) = 0;
  // Frees a block that was live a moment ago. Returns nothing if another thread has freed it first. If the
  // result is a failure, the block is still live.
  virtual std::optional<ze_result_t> deallocate(const Block& block, const FreeCall& call) = 0;
  // Gives back what is held idle for one context, or for all if that is null.
  virtual void trim(ze_context_handle_t context) = 0;

  // Gives back all that it can of a context's memory around `destroy`, which destroys the context in the
  // driver. Live blocks outlive their context, and can be freed through another. If `destroy` fails nothing
  // has changed.
  virtual ze_result_t destroy_context(ze_context_handle_t context, DriverCall destroy) = 0;
  // Called at exit, at the last moment at which the driver may be called.
  virtual void wind_down() {}
  virtual void restart_in_child() = 0;

 protected:
  ~Allocator() = default;
};

}  // namespace zemem
