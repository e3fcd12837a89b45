// Commands, and the in-order engines that run them. The simulator has no thread of its own: work runs in
// the call that makes it ready, be that a submission or a signal from the host.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "support/units.hpp"

namespace zemem::sim {

struct Device;
struct Allocation;

// An event's or a fence's state, which work in flight keeps alive.
using Signal = std::shared_ptr<bool>;

struct Rows {
  Address first = 0;
  Bytes pitch = 0;
  Bytes slice_pitch = 0;
};

struct Copy {
  Rows to;
  Rows from;
  Bytes width = 0;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
};

struct Fill {
  Range range;
  std::vector<std::byte> pattern;
};

struct ResetEvent {
  Signal signal;
};

enum class Builtin { store, copy, noop };

// A kernel with its arguments: a kernel handle is one, and a launch is a copy of it.
struct Kernel {
  Builtin builtin = Builtin::noop;
  std::array<std::uint64_t, 4> arguments{};
  bool wide_offsets = false;
  bool indirect_access = false;
};

struct Command {
  std::variant<std::monostate, Copy, Fill, ResetEvent, Kernel> action;
  std::vector<Signal> waits;
  Signal signal;
};

// What a queue or an immediate list has submitted.
struct Progress {
  Device* device = nullptr;
  std::uint64_t pending = 0;
  bool faulted = false;
};

struct Engine {
  std::deque<std::pair<Command, std::shared_ptr<Progress>>> waiting;
};

class Scheduler {
 public:
  void submit(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Progress>& progress,
              std::span<const Command> commands);
  // Runs all that can run, then completes deferred frees and wakes waiting threads.
  void advance();
  bool in_use(const Allocation& allocation) const;
  bool busy(const Device& device) const;
  void defer_free(Allocation& allocation);

 private:
  std::vector<std::shared_ptr<Engine>> busy_;
  std::vector<Allocation*> deferred_;
};

}  // namespace zemem::sim
