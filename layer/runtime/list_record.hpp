// What the layer knows about one of the program's command lists. The API lets only one thread change a list
// at a time, and none while it is being submitted.
#pragma once

#include "runtime/drivers.hpp"
#include "runtime/pooled_operands.hpp"

namespace zemem {

// A regular list's commands. Its clones and its unfinished runs share them, so a change is made to a copy.
class RecordedCommands {
 public:
  explicit RecordedCommands(bool is_in_order = false) : is_in_order_(is_in_order) {}

  // Several threads may submit one list at once.
  RecordingRef share() {
    std::atomic_ref(is_shared_).store(true, std::memory_order_relaxed);
    return recording_;
  }
  Recording& edit() {
    if (!recording_) {
      recording_ = std::make_shared<Recording>(Recording{is_in_order_});
    } else if (is_shared_) {
      recording_ = std::make_shared<Recording>(*recording_);
    }
    is_shared_ = false;
    return *recording_;
  }
  void clear() { recording_.reset(); }

 private:
  bool is_in_order_;
  bool is_shared_ = false;
  std::shared_ptr<Recording> recording_;  // null while there are none
};

struct ListRecord {
  Driver* driver = nullptr;
  QueueRef immediate;                  // null for a regular list
  std::optional<ListHistory> history;  // of a regular list, in full mode
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  std::uint32_t ordinal = 0;
  RecordedCommands commands;
  MemoryUse appending;  // of the command that is being appended; kept so that an append needs no malloc
  bool is_cloneable = false;
  bool has_waits = false;  // some command since its last reset waits for an event
  // `operands` is created when a command first needs it. A clone also keeps its original's alive, in
  // `inherited_operands`, because the cloned commands still use that memory.
  std::shared_ptr<PooledOperands> operands;
  std::vector<std::shared_ptr<const PooledOperands>> inherited_operands;
};

}  // namespace zemem
