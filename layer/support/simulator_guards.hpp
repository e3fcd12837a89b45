// What the layer and zemem's simulator tell each other about guard regions and kernel checks. Private: both
// sides come from one build. Each has its own C++ library, so nothing here owns memory.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "support/guard_layout.hpp"

namespace zemem::guards {

enum class Access : std::uint8_t { read, write };

// A place in a kernel's source. A module that was compiled without -g has none.
struct KernelFrame {
  std::string_view function;  // mangled or plain
  std::string_view file;
  std::uint32_t line = 0;  // 0 if the compiler has lost it
};

// What a pointer was derived from. `system` is the host's malloc or stack memory, and `unknown` is a null or
// wild pointer.
enum class Memory : std::uint8_t { unknown, block, local, private_, variable, system };

enum class Problem : std::uint8_t { bad_address, unset_read, race, divergence };

// The second work item of a race or of a divergent barrier.
struct OtherWorkItem {
  Access access = Access::read;
  std::uint64_t work_item = 0;
  bool has_ended = false;
  std::span<const KernelFrame> frames;
};

struct DivergentBarrier {
  std::uint64_t arrived = 0;
  std::uint64_t expected = 0;
  bool is_group_function = false;  // such as a reduction
};

// What a kernel's own checks have found. For `system` and `unknown`, Fault::address tells where.
struct CheckedAccess {
  Problem problem = Problem::bad_address;
  Memory memory = Memory::unknown;
  Range object;  // for a block, what find_block gave; for local, private and variable, only the size counts
  std::int64_t offset = 0;  // from the object's start
  Bytes size = 0;
  Bytes broken_alignment = 0;  // not 0 only if the access is misaligned
  std::string_view name;       // the variable's, if it has one
  std::array<std::uint64_t, 3> work_item{};
  bool is_runaway = false;  // the work item has looped on and on after this access

  // In a race and at a barrier, work items are named by their group and their local linear id.
  std::uint64_t group = 0;
  OtherWorkItem other;
  DivergentBarrier barrier;
};

struct FoundBlock {
  Range range;
  bool is_freed = false;
};

// The checks that are built into each module.
struct KernelChecks {
  bool bounds = false;
  // The others need `bounds`, or a proof in its place.
  bool order = false;  // kernels record their footprints
  bool race = false;
  bool init = false;
};

// Counts the changes to the blocks that the program has carved from larger ones. A kernel may run long after
// its launch, and is checked against the carved blocks that existed at the epoch of its launch.
using Epoch = std::uint64_t;
struct Epochs {
  Epoch oldest = UINT64_MAX;
  Epoch newest = UINT64_MAX;
};

struct Fault {
  enum class Actor : std::uint8_t { kernel, command, host };

  Actor actor = Actor::host;
  Access access = Access::read;
  std::optional<Address> address;  // absent if the processor did not report it
  bool is_device_memory = false;   // the host has touched device memory, which faults even without guards
  Address instruction = 0;         // set for a fault in host code

  std::string_view kernel;              // as its module names it
  std::span<const KernelFrame> frames;  // innermost first, and then its inlined callers
  std::uint64_t launch = 0;             // counts from 1
  std::uint32_t launch_site = 0;
  Address nearest_argument = 0;  // the base of the closest allocation that the kernel's arguments point into
  // Set if nothing has faulted, but this argument of an unchecked kernel points to ordinary host memory, on
  // which a GPU would fault.
  std::optional<std::uint32_t> system_argument;
  std::optional<CheckedAccess> checked;

  // It is reported from inside one of the program's calls, and so under the simulator's lock.
  bool is_within_call = false;
};

// The layer's number for a launch that was appended. 0 is none.
using LaunchTag = std::uint64_t;

struct StartingLaunch {
  LaunchTag tag = 0;
  bool names_host_block = false;  // or a shared one
  bool may_signal = false;        // it has atomics or volatile accesses
};

// Bytes of a block that a kernel has certainly read or written.
struct TouchedRange {
  Range range;
  Access access = Access::read;
  std::span<const KernelFrame> frames;  // these last as long as the process
};

// A block on which a kernel uses atomics or volatile accesses, and so may signal or wait.
struct SignalBlock {
  Address base = 0;
  bool is_host_visible = false;
};

struct Footprint {
  LaunchTag tag = 0;
  std::string_view kernel;
  std::span<const TouchedRange> ranges;  // a subset of what the kernel has touched
  std::span<const SignalBlock> signal_blocks;
};

class Observer {
 public:
  // For the host this runs in a signal handler on the faulting thread. For a kernel it runs before the
  // kernel's event is signalled.
  virtual void on_fault(const Fault& fault) noexcept = 0;
  // The program's block that contains the pointer or ends at it. Failing that, a block within 4 KiB whose red
  // zone or guard contains the pointer. The result may be a carved block, or a freed one that is still in the
  // quarantine. Kernels call this on the engine's threads, without the simulator's lock.
  virtual std::optional<FoundBlock> find_block(Address pointer) noexcept = 0;
  // A block that was at this address and was recently returned to the driver, such as one too large for the
  // quarantine.
  virtual std::optional<Range> find_gone_block(Address pointer) noexcept = 0;
  // The set of running kernels has changed. These are the epochs of their launches.
  virtual void on_running_kernels(Epochs epochs) noexcept = 0;
  // Before a launch runs: whether all its groups are to record their footprint, and not only a few.
  virtual bool wants_whole_footprint(StartingLaunch launch) noexcept = 0;
  // Once for each run of a launch with a tag, before its event is signalled.
  virtual void on_footprint(const Footprint& footprint) noexcept = 0;
  // The host has touched a watched block. This runs in a signal handler, and the access is then carried out.
  virtual void on_host_touch(Address address, Address instruction, Access access) noexcept = 0;
  // The kernel runs without the checks that were asked for.
  virtual void on_unchecked_kernel(std::string_view kernel, std::string_view reason) noexcept = 0;
  // Writes the reports and ends the process with the error status. Called after a fault with `is_runaway`.
  virtual void end_run() noexcept = 0;

 protected:
  ~Observer() = default;
};

struct Functions {
  SetLayout set_layout;
  // From now on modules get these checks, and faults go to the observer.
  void (*watch)(Observer* observer, KernelChecks checks);
  // From now on only the pages of allocations are accessible.
  void (*close_unused_pages)();
  // Makes a guarded allocation inaccessible, and drops its bytes. It still has to be freed.
  void (*seal)(Address base);
  // Sets the call site of this thread's next launches. Their faults carry this site.
  void (*set_launch_site)(std::uint32_t site, Epoch epoch);
  // Likewise sets the tag that their footprints carry.
  void (*set_launch_tag)(LaunchTag tag);
  // A command writes all these bytes, or the host has waited for such a command. While there are more of the
  // first than of the second, the host's first access to them goes to on_host_touch. Each new command arms it
  // again. Only whole pages count, or the whole of a block's part of a page, and only in guarded host and
  // shared blocks.
  void (*watch_host)(Range written);
  void (*unwatch_host)(Range written);
  // If one of these blocks can be watched, waits until the work that has been submitted has ended or is held
  // up.
  void (*let_work_end)(std::span<const Address> blocks);
  // Nothing has written this new device block, whatever the layer has filled it with.
  void (*mark_unset)(Range block);
  // Fills whole pages of a new block, so that they take no memory until they are written. False if it cannot.
  bool (*fill_lazily)(Range pages, std::byte value);
  // Whether the driver limits the number of live allocations.
  bool (*limits_allocations)();
};

// zeDriverGetExtensionFunctionAddress gives the address of the Functions.
inline constexpr const char* extension_name = "zememSimGuards";

}  // namespace zemem::guards
