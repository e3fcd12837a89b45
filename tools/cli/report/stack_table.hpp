// Stacks from any number of reports, each stored once.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// Stacks are equal if they name the same code, wherever a process or a node had it.
class StackTable {
 public:
  // Turns one report's indices into the table's, and looks at each stack once.
  class Import {
   public:
    Import(StackTable& table, std::span<const snapshot::Stack> source) : table_(table), source_(source) {}
    snapshot::StackIndex add(snapshot::StackIndex index);
    // Equal for equal stacks, and stores nothing. 0 stands for no stack.
    std::size_t fingerprint(snapshot::StackIndex index);

   private:
    StackTable& table_;
    std::span<const snapshot::Stack> source_;
    std::unordered_map<std::uint32_t, std::size_t> fingerprints_;
  };

  std::span<const snapshot::Stack> stacks() const { return stacks_; }

 private:
  std::vector<snapshot::Stack> stacks_;
  std::unordered_map<std::size_t, std::uint32_t> by_fingerprint_;
};

}  // namespace zemem::cli::reports
