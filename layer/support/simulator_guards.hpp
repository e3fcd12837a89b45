// What the layer and zemem's simulator tell each other about guard regions. Private: both sides come from one
// build. Each has its own C++ library, so nothing here owns memory.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "support/guard_layout.hpp"

namespace zemem::guards {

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
  SetLayout set_layout;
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
