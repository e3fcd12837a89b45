// The blocks that a recorded command list names, so that a freed one is found when the list is run.
#pragma once

#include <unordered_map>

#include "diagnostics/diagnostics.hpp"
#include "sanitizer/checked_blocks.hpp"
#include "work/command.hpp"

namespace zemem {

struct Reference {
  Block block;
  std::shared_ptr<LifetimeToken> token;
  Role role = Role::operand;
  std::string_view function;
  StackId recorded_at = StackId::none;
};

// The API lets only one thread change a list at a time, and none while it is being submitted.
class ListHistory {
 public:
  void add(const Reference& reference) {
    const auto [known, is_new] = references_.emplace(reference.token.get(), reference);
    if (!is_new && known->second.role == Role::argument && reference.role == Role::operand)
      known->second = reference;
  }
  void clear() { references_.clear(); }
  void forget_arguments() {
    std::erase_if(references_, [](const auto& entry) { return entry.second.role == Role::argument; });
  }

  // Reports each freed block. False if the list must not run.
  bool check(std::string_view function, Diagnostics& diagnostics) const;

 private:
  std::unordered_map<const LifetimeToken*, Reference> references_;
};

void report_stale_argument(std::string_view function, const Block& block, StackId recorded_at,
                           Diagnostics& diagnostics);

}  // namespace zemem
