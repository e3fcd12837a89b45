// Some commands of some drivers use the base of the allocation that a pointer is in, and so would read or
// write another pooled block (see provider/intel_builds.hpp). For a pooled block such a command is given
// memory of the list's own instead, with plain copies before or after it, which every driver gets right.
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

  // Each gives nothing if the command can go to the driver as it came.
  // `command` is to write the results one after the other, with no offsets.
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
  // A list and its clone may run at once, and be at different commands. So each command of such a list gets
  // memory of its own, to which both write the same bytes.
  bool is_cloneable_;
  // The last is used. Recorded commands may still name the others.
  std::vector<Segment> staging_;
};

}  // namespace zemem
