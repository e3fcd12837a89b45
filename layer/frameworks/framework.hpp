// What zemem knows of one runtime or framework. This folder is plain data and needs only the C library, so
// that the preload, the layer and the command all read the same rows. The rows are in table.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace zemem {

// A short list that can be a constant. One that is too long does not compile.
template <typename Item, std::size_t Capacity>
class Few {
 public:
  constexpr Few() = default;
  constexpr Few(std::initializer_list<Item> items) : size_(items.size()) {
    std::ranges::copy(items, items_.begin());
  }

  constexpr const Item* begin() const { return items_.data(); }
  constexpr const Item* end() const { return items_.data() + size_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }

 private:
  std::array<Item, Capacity> items_{};
  std::size_t size_ = 0;
};

using Names = Few<std::string_view, 5>;

constexpr bool starts_with_any(std::string_view text, const Names& prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

constexpr bool contains_any(std::string_view text, const Names& parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != std::string_view::npos; });
}

struct Variable {
  const char* name = nullptr;
  const char* value = nullptr;  // in a condition, null stands for any value
};

// A runtime's own pool. Level Zero sees only its slabs, and not the program's blocks inside them.
struct FrameworkPool {
  // A variable that the preload sets, so that the pool passes every block on.
  struct Switch {
    Variable variable;
    Names users_variables;  // if the user has set one of these or the variable itself, the preload leaves it
  };

  std::string_view hides;   // completes "its pool hides ..."; empty for a runtime with no pool
  std::string_view remedy;  // for a pool with no switches
  Few<Switch, 2> switches;
  Few<Variable, 2> is_off_with;  // the pool is off if the user has set any of these

  // A block is a slab if the stack of its allocation has a function of this runtime whose name contains one
  // of these.
  Names slab_calls;
  // Where the stack has no names, a block of these sizes is taken for a slab if the pool is on.
  std::size_t smallest_slab = 0;
  std::size_t largest_slab = 0;
  // Whether the runtime retries when a slab is refused, with a smaller size or after emptying its cache.
  bool retries = false;
};

// Blocks that a runtime allocates for its own use, and not because the program asked for memory.
struct OwnBlocks {
  Names calls;           // parts of function names, as for slabs
  std::size_t size = 0;  // 0 for any
  // If set, a block matches only if compiled code called into this library, and that code is not in
  // `except_from`.
  std::string_view entered_library;
  Names except_from;
};

// The kinds of mistake that advice is given for.
enum class Mistake : std::uint8_t {
  leak,
  interior_free,
  foreign_free,
  wrong_context,
  bad_copy,            // a copy or fill leaves its block
  overrun,             // something has written just outside a block
  early_free,          // a block is freed while unfinished work uses it
  stale_use,           // a block is used after its free
  users_kernel,        // a kernel that the user wrote leaves its block
  librarys_kernel,     // a kernel that came with a library leaves its block
  unordered_commands,  // two commands access the same bytes with no order
  early_host_access,   // the host touches what a command writes
  short_lived_source,  // a copy's host memory changes before the wait
  unset_read,          // a kernel reads a block that nothing has written
  any_other_misuse,    // the fallback for all mistakes not listed before it, so it must come last
};

struct Advice {
  Mistake mistake;
  std::string_view text;  // {} stands for the framework's name
  Names if_calls;         // if set, the advice needs a function in the stack that starts with one of these
};

using AdviceList = Few<Advice, 12>;

// The architecture of an Intel GPU, as its driver reports it. All zeroes mean that it reports none.
struct IpVersion {
  std::uint32_t architecture = 0;  // 10 bits
  std::uint32_t release = 0;       // 8 bits
  std::uint32_t revision = 0;      // 6 bits

  constexpr std::uint32_t packed() const { return architecture << 22 | release << 14 | revision; }
};

struct Framework {
  enum class Kind : std::uint8_t {
    support,      // appears in every stack, so it is named only if nothing else is
    test_runner,  // calls the user's code
    runtime,      // the user writes kernels and allocations in it
    library,      // stands between the user and a runtime, so its users get shorter stacks
  };

  std::string_view name;
  Kind kind = Kind::support;
  const Framework* part_of = nullptr;  // if set, this row's functions count as that framework's

  // How its frames are recognised.
  Names libraries;   // prefixes of file names; a process uses the framework if it has loaded the first
  Names packages;    // the folders of its installed Python packages or subpackages
  Names sources;     // parts of the paths of code that is compiled into the user's own files
  Names namespaces;  // prefixes of function names, for such code if it has no line information
  Names generated;   // prefixes of function names, with or without line information
  // Folders at the top of the framework's repository. A caller whose source is in that repository counts as
  // its developer.
  Names checkout_folders;

  // The name to show for a function that the compiler calls on the user's behalf.
  struct Call {
    std::string_view function;  // a prefix of its name
    std::string_view as_written;
  };
  Few<Call, 4> calls;

  Names kernel_namespaces;  // the namespaces of the framework's own kernels
  // Prefixes of the names of kernels with that known bug. Their users are told how to suppress it.
  Names kernels_that_overrun_local_memory;
  bool runs_users_kernels = false;
  // Its kernels rely on lock step and compute with padding, so their races and reads of unset bytes are no
  // findings.
  bool has_kernels_for_hardware = false;
  // How far its kernels load ahead, past the end of a block that it has allocated for itself. They drop those
  // values.
  std::size_t read_ahead = 0;
  // Prefixes of the names of kernels that may get a pointer far before its block, and add a large index to
  // it.
  Names kernels_with_biased_pointers;

  FrameworkPool pool;
  OwnBlocks probes;  // blocks that are freed at once, and do not count as the program's
  OwnBlocks kept;    // blocks that may stay until the process ends, and are not leaks
  // Blocks that the program may have freed into a cache. The cache is emptied when their context is
  // destroyed, but not at exit.
  struct Cached {
    Names calls;
    std::string_view reason;
  } cached;
  // Whether it keeps lists, event pools and kernels for reuse, and leaves them to the end of the process.
  bool caches_objects = false;
  Names fill_kernels;       // parts of the mangled names of its kernels that do what a fill command does
  Names late_launch_calls;  // functions that launch a kernel which the program submitted earlier
  Names buffer_free_calls;  // functions that free a block once the runtime knows that no kernel needs it
  Names users_free_calls;   // functions that implement the user's own free

  // A header at the start of each block: a pointer, then the user's label, filled up with zero bytes.
  struct Header {
    std::size_t size = 0;
    std::string_view noun;
  } header;

  // What its large blocks are for, by the functions that allocate them. The innermost such function counts.
  struct Purpose {
    std::string_view noun;
    Names calls;
  };
  Few<Purpose, 5> purposes;
  std::string_view how_to_use_less;

  // The loader must have this function, or the runtime crashes or finds no device.
  struct LoaderNeed {
    const char* function = nullptr;
    const char* known_good_version = nullptr;
  } needs;
  // The libraries through which it could compute on something other than Level Zero.
  Names other_back_ends;
  // The variable that makes the runtime submit each command at once.
  Variable immediate_lists;
  // The version that the simulator must report if this framework is loaded, where `usual_ip_version` will not
  // do.
  std::optional<IpVersion> ip_version;
  // Set for a library that builds OpenCL C for its Level Zero device: a prefix of its mangled type names.
  // That finds the library even if it is linked statically or stripped.
  std::string_view opencl_builder_mark;

  AdviceList advice;
};

}  // namespace zemem
