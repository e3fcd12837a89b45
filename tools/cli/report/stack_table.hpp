// Stacks from any number of reports, each stored once.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// Two stacks count as equal if their frames have the same function, file name and line (or library name and
// offset). Load addresses and folders are ignored, because they differ between processes and machines.
class StackTable {
 public:
  // Copies stacks of one report into the table, and translates that report's indices to the table's.
  class Import {
   public:
    Import(StackTable& table, std::span<const snapshot::Stack> source) : table_(table), source_(source) {}
    snapshot::StackIndex add(snapshot::StackIndex index);
    // A hash that is the same for equal stacks, or 0 for no stack. Adds nothing to the table.
    std::size_t fingerprint(snapshot::StackIndex index);

   private:
    StackTable& table_;
    std::span<const snapshot::Stack> source_;
    std::unordered_map<std::uint32_t, std::size_t> fingerprints_;
  };

  snapshot::StackIndex add(const snapshot::Stack& stack) { return Import(*this, {&stack, 1}).add(0); }
  std::span<const snapshot::Stack> stacks() const { return stacks_; }

 private:
  std::vector<snapshot::Stack> stacks_;
  std::unordered_map<std::size_t, std::uint32_t> by_fingerprint_;
};

}  // namespace zemem::cli::reports
