// In some commands, some drivers use the start of the allocation that contains a pointer, and so would read
// or write another pooled block (see provider/intel_builds.hpp). For a pooled block, the layer gives such a
// command staging memory that belongs to the list, and adds plain copies before or after it, which every
// driver gets right.
#pragma once

#include <optional>
#include <vector>

#include "heap/heap.hpp"
#include "sanitizer/command_check.hpp"

namespace zemem {

// For one command list. The API lets only one thread append to a list at a time.
class PooledOperands {
 public:
  using List = ze_command_list_handle_t;
  // Appends the program's command, with this pointer in place of its own and with these events.
  using Command = FunctionRef<ze_result_t(void* pointer, const Signals& signals)>;

  struct TimestampQuery {
    std::uint32_t count = 0;
    void* results = nullptr;
    const std::size_t* offsets = nullptr;
  };

  PooledOperands(Provider& provider, Heap& heap, Diagnostics& diagnostics, ze_context_handle_t context,
                 const Device* device, std::uint32_t ordinal, bool is_cloneable)
      : provider_(provider),
        heap_(heap),
        diagnostics_(diagnostics),
        context_(context),
        device_(device),
        ordinal_(ordinal),
        is_cloneable_(is_cloneable) {}
  PooledOperands(const PooledOperands&) = delete;
  PooledOperands& operator=(const PooledOperands&) = delete;
  ~PooledOperands();

  // Each of these returns nothing if the original command is safe. `command` must write the results
  // consecutively, with no offsets.
  std::optional<ze_result_t> query_timestamps(List list, const TimestampQuery& query, const Signals& signals,
                                              Command command);
  std::optional<ze_result_t> launch_several(List list, const std::uint32_t* count, const Signals& signals,
                                            Command command);
  std::optional<ze_result_t> copy_region(List list, const Region& to, const Region& from,
                                         const Signals& signals);
  // `region` is nothing where the layer cannot tell exactly which bytes the copy touches.
  std::optional<ze_result_t> copy_image(List list, Access access, Address memory,
                                        const std::optional<Region>& region, const Signals& signals,
                                        Command command);

 private:
  struct Copy {
    Address to = 0;
    Address from = 0;
    Bytes size = 0;
  };
  using Copies = std::vector<Copy>;

  std::optional<Block> pooled_block_at(Address address) const;
  bool is_older_than(std::uint32_t build) const { return heap_.facts().intel_build < build; }
  bool is_copy_only() const;
  static void add_copy(Copies& copies, Copy copy);
  ze_result_t staged(List list, Bytes size, const Signals& signals, Access access,
                     FunctionRef<Copies(Address staging)> make_copies, Command command);
  static ze_result_t append_copies(List list, const Copies& copies, const Signals& signals);
  ze_result_t refuse(std::string_view function, const Block& block);

  Provider& provider_;
  Heap& heap_;
  Diagnostics& diagnostics_;
  ze_context_handle_t context_;
  const Device* device_;
  std::uint32_t ordinal_;
  // A list and its clone may run at once, and be at different commands. So each command of a cloneable list
  // gets its own staging memory, to which both lists write the same bytes.
  bool is_cloneable_;
  // New commands use the last segment. Recorded commands may still use the earlier ones.
  std::vector<Segment> staging_;
};

}  // namespace zemem
