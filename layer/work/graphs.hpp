// The memory that each of the program's graphs uses, from the commands that were captured for it. All of it
// needs the WorkModel's lock.
#pragma once

#include <set>
#include <unordered_map>

#include "work/command.hpp"

namespace zemem {

class Graphs {
 public:
  // The handle of a graph or of an executable graph.
  using Handle = const void*;

  bool is_capturing() const { return !open_.empty(); }
  // `graph` is null unless the program created the graph before the capture.
  void begin_capture(ze_command_list_handle_t list, Handle graph);
  void end_capture(ze_command_list_handle_t list, Handle graph);
  void add(ze_command_list_handle_t list, const MemoryUse& captured);

  void instantiate(Handle graph, Handle executable);
  void remove(Handle graph) { known_.erase(graph); }
  void forget_all() { known_.clear(); }
  MemoryUse use_of(Handle graph) const;

 private:
  struct Contents {
    MemoryUse memory;  // without its list of blocks
    std::set<Address> blocks;
  };

  std::unordered_map<ze_command_list_handle_t, std::shared_ptr<Contents>> open_;
  std::unordered_map<Handle, std::shared_ptr<const Contents>> known_;
};

}  // namespace zemem
