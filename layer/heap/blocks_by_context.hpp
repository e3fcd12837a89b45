// Finds the blocks of one context, so that destroying it costs nothing for those of others. It has no lock of
// its own.
#pragma once

#include <unordered_map>
#include <utility>

#include "heap/large/large_block.hpp"
#include "support/function_ref.hpp"

namespace zemem {

// The blocks of destroyed contexts are in a list of their own, because the driver may give the same handle to
// a new context.
class BlocksByContext {
 public:
  // Call this before the context's first block, so that add() cannot fail.
  void make_room_for(ze_context_handle_t context) { lists_.try_emplace(context); }
  void add(LargeBlock& block) { list_of(block).push_front(block); }
  void remove(LargeBlock& block) { list_of(block).remove(block); }

  // The blocks of one context, or all for null, except inherited ones.
  void for_each(ze_context_handle_t context, FunctionRef<void(LargeBlock&)> visit) {
    if (context == nullptr) {
      visit_all(orphans_, visit);
      for (auto& [handle, blocks] : lists_) visit_all(blocks, visit);
    } else if (const auto found = lists_.find(context); found != lists_.end()) {
      visit_all(found->second, visit);
    }
  }

  // Moves each of the context's blocks that is in the state `from` to the state `to`.
  void change_context_state(ze_context_handle_t context, ContextState from, ContextState to) {
    for_each(context, [&](LargeBlock& block) {
      if (block.context_state.get() == from) set_context_state(block, to);
    });
  }
  void restart_in_child() {
    for_each(nullptr, [&](LargeBlock& block) { set_context_state(block, ContextState::inherited); });
  }

 private:
  using List = IntrusiveList<LargeBlock, &LargeBlock::in_context>;

  List& list_of(const LargeBlock& block) {
    return block.context_state.get() == ContextState::destroyed ? orphans_ : lists_.at(block.segment.context);
  }
  void set_context_state(LargeBlock& block, ContextState context_state) {
    remove(block);
    block.context_state.set(context_state);
    add(block);
  }
  static void visit_all(const List& blocks, FunctionRef<void(LargeBlock&)> visit) {
    for (LargeBlock* next = blocks.first(); next != nullptr;) {
      LargeBlock& block = *std::exchange(next, List::after(*next));
      if (block.context_state.get() != ContextState::inherited) visit(block);
    }
  }

  std::unordered_map<ze_context_handle_t, List> lists_;
  List orphans_;
};

}  // namespace zemem
