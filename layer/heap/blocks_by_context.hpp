// Finds the blocks of one context, so that destroying it costs nothing for those of others. Its owner locks
// it.
#pragma once

#include <unordered_map>
#include <utility>

#include "heap/large/large_block.hpp"
#include "support/function_ref.hpp"

namespace zemem {

// Orphans are no context's: a handle comes again, and its new context has nothing to do with them.
class BlocksByContext {
 public:
  // Before the context's first block, so that add() cannot fail.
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

  // For those of the context's blocks that have the first tenure.
  void change_tenure(ze_context_handle_t context, Tenure from, Tenure to) {
    for_each(context, [&](LargeBlock& block) {
      if (block.tenure.get() == from) set_tenure(block, to);
    });
  }
  void restart_in_child() {
    for_each(nullptr, [&](LargeBlock& block) { set_tenure(block, Tenure::inherited); });
  }

 private:
  using List = IntrusiveList<LargeBlock, &LargeBlock::in_context>;

  List& list_of(const LargeBlock& block) {
    return block.tenure.get() == Tenure::orphaned ? orphans_ : lists_.at(block.segment.context);
  }
  void set_tenure(LargeBlock& block, Tenure tenure) {
    remove(block);
    block.tenure.set(tenure);
    add(block);
  }
  static void visit_all(const List& blocks, FunctionRef<void(LargeBlock&)> visit) {
    for (LargeBlock* next = blocks.first(); next != nullptr;) {
      LargeBlock& block = *std::exchange(next, List::after(*next));
      if (block.tenure.get() != Tenure::inherited) visit(block);
    }
  }

  std::unordered_map<ze_context_handle_t, List> lists_;
  List orphans_;
};

}  // namespace zemem
