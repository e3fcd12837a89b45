// What the layer records about one command: what it waits for, what it signals, and which blocks it names or
// could reach. A command "names" a block if an operand or an argument points into that block.
#pragma once

#include <level_zero/ze_api.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "diagnostics/stack_depot.hpp"
#include "support/units.hpp"

namespace zemem {

// How certain it is that a command uses a block that it names, from the least certain to the most.
enum class Role : std::uint8_t {
  possible,  // the value may be a plain number or out of date, so it never causes a finding
  argument,  // a kernel's argument, which the kernel need not use
  operand,   // an operand of a copy or a fill, which is certainly used
};

struct NamedBlock {
  static constexpr std::uint32_t no_argument = UINT32_MAX;

  Address base = 0;
  Role role = Role::operand;
  // A blocking free of this block never reaches the driver, so the layer must do the waiting.
  bool is_awaited_by_layer = false;
  std::uint32_t argument = no_argument;  // the index of the kernel argument that points into it

  bool operator==(const NamedBlock&) const = default;
};

// Which blocks a command may use besides those that it names.
enum class Reach : std::uint8_t {
  none,     // a copy or a fill
  kernel,   // any block, since a kernel can load a pointer from memory
  unknown,  // any block, and the layer cannot tell which ones the driver assumes that it uses
};

// The kinds of memory for which a kernel has indirect access. The driver assumes that such a kernel uses
// every allocation of those kinds. SYCL gives every kernel all three.
using IndirectAccess = ze_kernel_indirect_access_flags_t;
inline constexpr IndirectAccess all_indirect_access = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                                      ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                                      ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;

// Bytes that a copy or fill certainly touches.
struct ExactAccess {
  Range range;
  Address block = 0;  // the block's base, or 0 for memory that is in no block
  bool is_write = false;
  bool is_ordinary = false;  // the host's own memory, which the driver does not know
  bool is_on_device = false;
};

struct MemoryUse {
  std::vector<NamedBlock> blocks;
  Reach reach = Reach::none;
  IndirectAccess indirect = 0;
  // These two serve the missing-wait check, and are set only when this describes a single command.
  std::vector<ExactAccess> transfers;
  std::uint64_t launch = 0;  // identifies a launch that will report the bytes that it touched

  static MemoryUse unknown() { return {{}, Reach::unknown, all_indirect_access}; }
  bool is_empty() const { return blocks.empty() && reach == Reach::none; }
  void add(const MemoryUse& other);
  void widen(Reach further, IndirectAccess kinds) {
    reach = std::max(reach, further);
    indirect |= kinds;
  }
  void clear() {
    blocks.clear();
    reach = Reach::none;
    indirect = 0;
    transfers.clear();
    launch = 0;
  }
};

// The events of one append, and its place in its list's order.
struct Signals {
  ze_event_handle_t signal = nullptr;
  std::span<const ze_event_handle_t> waits;
  ze_event_handle_t resets = nullptr;
  bool is_barrier = false;      // the command also waits for all earlier commands on its list
  bool holds_up_later = false;  // all later commands on its list wait for this one

  // `waits` in the form of an append's last two arguments.
  std::uint32_t wait_count() const { return static_cast<std::uint32_t>(waits.size()); }
  ze_event_handle_t* wait_events() const {
    return waits.empty() ? nullptr : const_cast<ze_event_handle_t*>(waits.data());
  }
};

struct Command {
  Command() = default;
  Command(std::string_view name, const Signals& signals, MemoryUse used);

  std::string_view function;
  MemoryUse memory;
  // Capturing a stack takes time, so a command has one only if it could appear in a finding.
  bool has_stack = false;
  StackId appended_at = StackId::none;
  bool has_id = false;  // it has a mutable list's command id, so the program can change it later

  ze_event_handle_t signal = nullptr;
  std::vector<ze_event_handle_t> waits;
  ze_event_handle_t resets = nullptr;
  bool is_barrier = false;
  bool holds_up_later = false;
};

// The commands of a regular list since its last reset.
struct Recording {
  // The driver's name for a command of a mutable list.
  using CommandId = std::uint64_t;

  bool is_in_order = false;
  // Set if the layer has missed a command or a change. The list may then use any block, and the state of its
  // events proves nothing.
  bool is_incomplete = false;
  std::vector<Command> commands;
  std::optional<CommandId> next_id;
  std::map<CommandId, std::size_t> positions;

  void add(Command command);
  // An alternative to add() for a command with no stack. Adjacent commands that have no events, stacks or ids
  // cannot be told apart, so they are stored as one. Returns false if this command cannot be merged.
  bool merge(const Signals& signals, const MemoryUse& memory);
  Command* find(CommandId id);
};

// Shared by a list, its clones and their unfinished runs.
using RecordingRef = std::shared_ptr<const Recording>;

}  // namespace zemem
