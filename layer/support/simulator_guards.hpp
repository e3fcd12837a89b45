// What the layer and zemem's simulator tell each other about guard regions. Private: both sides come from one
// build. Each has its own C++ library, so nothing here owns memory.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "support/units.hpp"

namespace zemem::guards {

// The end of an allocation that touches a guard region.
enum class Side : std::uint8_t { none, after, before };

// A guarded allocation is aligned to this, or to what was asked for, and no further.
inline constexpr Bytes least_alignment = 16;

// How the layer wants an allocation laid out, and where it then lies.
struct Layout {
  Bytes padding = 0;  // this much of the size is the layer's own, and counts against no total
  Side side = Side::none;

  // The answer, for a guarded allocation. Only its own bytes count against any limit.
  Range accessible;         // its pages; the rest of them is for red zones
  Range reserved;           // those and the guards around them
  bool is_refused = false;  // the system has too few mappings left, and nothing was allocated
};

enum class Access : std::uint8_t { read, write };

// An instruction of a compiled kernel, in an ELF object that is either a file or in memory.
struct KernelFrame {
  std::string_view path;
  std::span<const std::byte> image;
  std::uint32_t section = 0;  // in an image, the one that the offset counts from
  Address offset = 0;
};

struct Fault {
  enum class Actor : std::uint8_t { kernel, command, host };

  Actor actor = Actor::host;
  Access access = Access::read;
  std::optional<Address> address;  // the processor does not always tell it
  bool is_device_memory = false;   // the host has touched it, which no guard is needed for
  Address instruction = 0;         // of the host

  std::string_view kernel;              // as its module names it
  std::span<const KernelFrame> frames;  // innermost first
  std::uint64_t launch = 0;             // counts from 1
  std::uint32_t launch_site = 0;
  Address nearest_argument = 0;  // the base of the closest allocation that the kernel's arguments point into
  // Set if nothing has faulted, but this argument is ordinary host memory, on which a GPU would.
  std::optional<std::uint32_t> system_argument;

  // It is reported from inside one of the program's calls, and so under the simulator's lock.
  bool is_within_call = false;
};

class Observer {
 public:
  // For the host this runs in a signal handler on the faulting thread. For a kernel it runs before the
  // kernel's event is signalled.
  virtual void on_fault(const Fault& fault) noexcept = 0;

 protected:
  ~Observer() = default;
};

struct Functions {
  // For this thread's allocations, until it is called with null. It is not a node in a descriptor's chain,
  // because Intel's validation layer refuses nodes that it does not know.
  void (*set_layout)(Layout* layout);
  // From now on only the pages of allocations are accessible, and faults go to the observer.
  void (*watch)(Observer* observer);
  // Makes a guarded allocation inaccessible, and drops its bytes. It still has to be freed.
  void (*seal)(Address base);
  // For this thread's next launches. It comes back in their faults.
  void (*set_launch_site)(std::uint32_t site);
  // Whether the driver limits the number of live allocations.
  bool (*limits_allocations)();
};

// zeDriverGetExtensionFunctionAddress gives the address of the Functions.
inline constexpr const char* extension_name = "zememSimGuards";

}  // namespace zemem::guards
