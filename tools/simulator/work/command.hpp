// What a command list records.
#pragma once

#include <level_zero/ze_api.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/units.hpp"

namespace zemem::sim {

struct Device;
struct Launch;

// The device's clock, which is the host's monotonic one, in nanoseconds.
std::uint64_t device_time();

// The state of an event: whether it is signalled, and when the command that signalled it started and ended.
struct Signal {
  bool set = false;
  ze_kernel_timestamp_data_t times{};
};

// An event or a fence. Recorded commands keep it alive after its handle is destroyed.
struct Event {
  std::shared_ptr<Signal> signal = std::make_shared<Signal>();
  // Not 0 for a counter-based event, which is never reset. Each append that signals it gives it a new Signal,
  // and commands that were appended earlier go on waiting for the old one.
  std::uint32_t counter_flags = 0;
  ze_event_pool_handle_t pool = nullptr;
  ze_event_scope_flags_t signal_scope = 0;
  ze_event_scope_flags_t wait_scope = 0;

  bool is_counter_based() const { return counter_flags != 0; }
};
using EventRef = std::shared_ptr<Event>;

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
  std::shared_ptr<const void> pixels;  // of an image, which may be destroyed while the copy runs
};

struct Fill {
  Range range;
  std::vector<std::byte> pattern;
};

struct ResetEvent {
  EventRef event;
};

struct WriteTime {
  Address to = 0;
};

// Writes a ze_kernel_timestamp_result_t for each event.
struct WriteEventTimes {
  std::vector<std::pair<EventRef, Address>> targets;
};

// `opaque` is an image, a sampler or a pipe.
enum class ParameterKind : std::uint8_t { value, buffer, local, opaque };

struct Parameter {
  ParameterKind kind = ParameterKind::value;
  Bytes size = 0;
};

using Dimensions = std::array<std::uint32_t, 3>;

struct KernelSignature {
  std::string name;
  std::vector<Parameter> parameters;
  Dimensions required_group_size{};  // zeroes if there is none
  std::uint32_t required_sub_group_size = 0;
};

// What a kernel uses and allows once it is compiled.
struct KernelResources {
  std::uint32_t max_group_size = 1024;
  std::uint32_t max_local_memory = 0;
  std::uint32_t sub_group_size = 1;
  std::uint32_t local_memory = 0;
  std::uint32_t private_memory = 0;
};

// Where a command is running. A worker thread releases the simulator's lock during the slow part.
struct Execution {
  const Device& device;
  bool on_worker;
};

// A kernel's code: a built-in one, or one that the OpenCL engine has compiled.
class KernelCode {
 public:
  virtual ~KernelCode() = default;

  // Called under the simulator's lock, with an indirect launch's group count filled in. Returns false for a
  // fault.
  virtual bool run(const Launch& launch, Execution execution) const = 0;
  // The bytes that it will move, or nothing if it may run for any time and touch any memory.
  virtual std::optional<Bytes> cost(const Launch& launch) const = 0;

  KernelSignature signature;
  KernelResources resources;
  bool may_signal = false;  // it has atomics or volatile accesses, and so may talk to the host as it runs
};

struct Argument {
  std::vector<std::byte> bytes;  // as long as its parameter; none for local memory
  Bytes local_size = 0;

  // Its first 8 bytes, as a number or an address.
  std::uint64_t word() const;
};

// A kernel with its arguments: a kernel handle is one, and a recorded launch is a copy of it.
struct Launch {
  std::shared_ptr<const KernelCode> code;
  std::vector<Argument> arguments;
  Dimensions group_size{1, 1, 1};
  Dimensions group_count{1, 1, 1};
  Dimensions global_offset{};
  ze_kernel_indirect_access_flags_t indirect_access = 0;
  // An indirect launch reads its group count when it runs. If it is one of several that were appended
  // together, it also reads how many of them are to run, and does nothing unless its position is below that
  // number.
  Address group_count_at = 0;
  Address launch_count_at = 0;
  std::uint32_t position = 0;
  std::uint32_t site = 0;   // the layer's number for the place that launched it
  std::uint64_t epoch = 0;  // see guards::Epoch
  std::uint64_t tag = 0;    // see guards::LaunchTag

  // Every aligned word of the arguments, because SYCL passes some pointers inside a struct.
  std::vector<Address> argument_words() const;
  // These are no integers, because a launch can have more work items than 64 bits hold.
  double items_in_group() const { return 1.0 * group_size[0] * group_size[1] * group_size[2]; }
  double items() const { return items_in_group() * group_count[0] * group_count[1] * group_count[2]; }
};

using Action = std::variant<std::monostate, Copy, Fill, ResetEvent, WriteTime, WriteEventTimes, Launch>;

// A recorded command. Its events are resolved to the Signals that they had when it was appended.
struct Command {
  Action action;
  std::vector<std::shared_ptr<Signal>> waits;
  std::shared_ptr<Signal> signal;
  bool clears_signal = false;  // whether each submission clears the signal, as for a counter-based event
  bool is_fence = false;       // it only signals the end of a submission, and is no command of the program's
};

}  // namespace zemem::sim
