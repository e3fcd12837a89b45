// Blocks that are still live when their context is destroyed or the process ends.
#pragma once

#include <map>

#include "heap/heap.hpp"

namespace zemem {

class Leaks {
 public:
  // Adds one driver's live blocks of this context, or of every living context for null. Blocks of a
  // destroyed context were reported with it.
  void add(Heap& heap, ze_context_handle_t context, RuntimeBlocks& runtimes);
  // One finding for each place and kind, largest first. `occasion` is "at exit" or the like.
  void report(std::string_view occasion, Diagnostics& diagnostics) const;
  // The same, but blocks that may have a good reason to be live get one line for each reason.
  void report_at_exit(Diagnostics& diagnostics) const;

 private:
  struct Group {
    Owner owner;
    StackId stack = StackId::none;
    Bytes bytes = 0;
    std::uint64_t blocks = 0;
    Range largest;
    Bytes smallest = 0;
    bool is_estimate = false;
  };

  std::vector<Group> programs_groups(RuntimeBlocks& runtimes) const;
  static void report(const std::vector<Group>& groups, std::string_view occasion, Diagnostics& diagnostics);
  Group& group_for(Owner owner, StackId stack);
  static void count(Group& group, const Block& block);
  static Explanation explain_handles(const Group& group, std::string_view occasion);

  std::map<std::tuple<StackId, Kind, snapshot::DeviceIndex>, Group> groups_;
};

}  // namespace zemem
