// One command of a list, as far as memory and order are concerned: what it waits for, what it signals, and
// which blocks it names or could reach.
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

// How a command has a block, from the least certain to the most.
enum class Role : std::uint8_t {
  possible,  // it may well be a number or out of date, so it is never the ground for a finding
  argument,  // of a kernel, which need not use it
  operand,   // of a copy or a fill, which certainly uses it
};

struct NamedBlock {
  static constexpr std::uint32_t no_argument = UINT32_MAX;

  Address base = 0;
  Role role = Role::operand;
  // A blocking free of this block never reaches the driver, so the layer must do the waiting.
  bool is_awaited_by_layer = false;
  std::uint32_t argument = no_argument;  // the index of the kernel's argument that has it

  bool operator==(const NamedBlock&) const = default;
};

// Which blocks a command may use besides those that it names.
enum class Reach : std::uint8_t {
  none,     // a copy or a fill
  kernel,   // any block, as a kernel can through a pointer that it finds in memory
  unknown,  // any block, and the layer cannot tell which ones the driver takes it to use
};

// The kinds of memory for which a kernel has indirect access. The driver takes such a kernel to use every
// allocation of those kinds. SYCL gives every kernel all three.
using IndirectAccess = ze_kernel_indirect_access_flags_t;
inline constexpr IndirectAccess all_indirect_access = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                                      ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                                      ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;

// Bytes that a copy or fill certainly touches.
struct ExactAccess {
  Range range;
  Address block = 0;  // its base; 0 for memory that is in no block
  bool is_write = false;
  bool is_ordinary = false;  // the host's own memory, which the driver does not know
};

struct MemoryUse {
  std::vector<NamedBlock> blocks;
  Reach reach = Reach::none;
  IndirectAccess indirect = 0;
  // These two are only for the check of the order, and only of a single command.
  std::vector<ExactAccess> transfers;
  std::uint64_t launch = 0;  // the tag of a kernel that will tell its footprint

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
  bool is_barrier = false;      // it also waits for all that came before it on its list
  bool holds_up_later = false;  // all that comes after it on its list waits for it

  // As the last two arguments of an append.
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
  // A stack costs time, so only a command that a finding could be about has one.
  bool has_stack = false;
  StackId appended_at = StackId::none;
  bool has_id = false;  // the program can change it later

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
  // The layer has missed a command or a change. The list may then use any block, and nothing follows from its
  // events.
  bool is_incomplete = false;
  std::vector<Command> commands;
  std::optional<CommandId> next_id;
  std::map<CommandId, std::size_t> positions;

  void add(Command command);
  // In place of that, for a command with no stack. Neighbours that have neither events, stacks nor ids cannot
  // be told apart, and become one command. False if this one cannot.
  bool merge(const Signals& signals, const MemoryUse& memory);
  Command* find(CommandId id);
};

// Shared by a list, its clones and their unfinished runs.
using RecordingRef = std::shared_ptr<const Recording>;

}  // namespace zemem
