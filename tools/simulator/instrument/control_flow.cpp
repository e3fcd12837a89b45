#include "simulator/instrument/control_flow.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "simulator/instrument/operands.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::size_t deepest_loop_nest = 256;

void reorder(Function& function, const std::vector<std::size_t>& order) {
  std::vector<Block> blocks;
  blocks.reserve(order.size());
  for (const std::size_t index : order) blocks.push_back(std::move(function.blocks[index]));
  function.blocks = std::move(blocks);
}

std::vector<std::size_t> reverse_postorder(const ControlFlow& flow) {
  std::vector<std::size_t> order;
  std::vector<bool> is_seen(flow.size());
  std::vector<std::pair<std::size_t, std::size_t>> path{{0, flow.successors[0].size()}};
  is_seen[0] = true;
  while (!path.empty()) {
    auto& [block, edges_left] = path.back();
    if (edges_left == 0) {
      order.push_back(block);
      path.pop_back();
    } else if (const std::size_t next = flow.successors[block][--edges_left]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, flow.successors[next].size());
    }
  }
  std::ranges::reverse(order);
  return order;
}

// The engines disagree on whether a phi names a block once, or once for each edge from it.
void split_double_edges(Module& module, Function& function) {
  std::map<std::pair<Id, Id>, Id> detours;
  for (Block& block : function.blocks) {
    std::set<Id> seen;
    Instruction& last = block.body.back();
    for_each_target(last, [&](Id target) {
      if (!seen.insert(target).second) detours.try_emplace({block.label, target}, module.new_id());
    });
    for_each_target(last, [&](Id& target) {
      if (const auto detour = detours.find({block.label, target}); detour != detours.end())
        target = detour->second;
    });
  }
  if (detours.empty()) return;
  for (Block& block : function.blocks) {
    for (auto phi = block.body.begin(); phi->opcode == spv::OpPhi; ++phi) {
      for (std::size_t at = 1; at < phi->operands.size(); at += 2) {
        if (const auto detour = detours.find({(*phi)[at], block.label}); detour != detours.end())
          phi->operands[at] = detour->second;
      }
    }
  }
  for (const auto& [edge, label] : detours)
    function.blocks.push_back({label, {{spv::OpBranch, 0, 0, {edge.second}}}});
}

// Leaves one value for each block that still branches here.
void trim_phis(Function& function) {
  const ControlFlow flow(function);
  for (std::size_t index = 0; index < flow.size(); ++index) {
    for (auto phi = function.blocks[index].body.begin(); phi->opcode == spv::OpPhi; ++phi) {
      std::set<Id> sources;
      for (const std::size_t from : flow.predecessors[index]) sources.insert(function.blocks[from].label);
      Words kept;
      for (std::size_t at = 0; at < phi->operands.size(); at += 2) {
        if (sources.erase((*phi)[at + 1]) != 0) kept.insert(kept.end(), {(*phi)[at], (*phi)[at + 1]});
      }
      if (!sources.empty() || kept.empty()) malformed("a phi lacks a value");
      phi->operands = std::move(kept);
    }
  }
}

bool has_phis(const Block& block) { return block.body.front().opcode == spv::OpPhi; }

}  // namespace

void sort_blocks(Module& module, Function& function) {
  if (function.blocks.empty()) return;
  if (std::ranges::any_of(function.blocks, has_phis)) split_double_edges(module, function);
  reorder(function, reverse_postorder(ControlFlow(function)));
  const ControlFlow flow(function);
  if (!flow.predecessors[0].empty()) malformed("a branch goes to a function's first block");
  // A block sorts with the first block of its outermost loop, then with that of the next one, and so on.
  std::vector<std::vector<std::size_t>> keys = flow.loops();
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  for (const std::size_t index : order) keys[index].push_back(index);
  std::ranges::sort(order, [&](std::size_t one, std::size_t other) { return keys[one] < keys[other]; });
  reorder(function, order);
  trim_phis(function);
}

ControlFlow::ControlFlow(const Function& function)
    : successors(function.blocks.size()), predecessors(function.blocks.size()) {
  for (std::size_t index = 0; index < size(); ++index) indices_[function.blocks[index].label] = index;
  for (std::size_t index = 0; index < size(); ++index) {
    for_each_target(function.blocks[index].body.back(), [&](Id label) {
      const std::size_t target = index_of(label);
      if (!predecessors[target].empty() && predecessors[target].back() == index) return;
      successors[index].push_back(target);
      predecessors[target].push_back(index);
    });
  }
}

std::size_t ControlFlow::index_of(Id label) const {
  const auto found = indices_.find(label);
  if (found == indices_.end()) malformed("a branch goes to no block");
  return found->second;
}

// The algorithm of Cooper, Harvey and Kennedy.
std::vector<std::size_t> ControlFlow::dominators() const {
  const std::size_t unknown = size();
  std::vector<std::size_t> dominator(size(), unknown);
  dominator[0] = 0;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (std::size_t block = 1; block < size(); ++block) {
      std::size_t common = unknown;
      for (std::size_t other : predecessors[block]) {
        if (dominator[other] == unknown) continue;
        if (common == unknown) common = other;
        while (common != other) {
          std::size_t& later = common > other ? common : other;
          later = dominator[later];
        }
      }
      if (common >= block) throw Unsupported("it has loops that can be entered in too many ways");
      has_changed |= std::exchange(dominator[block], common) != common;
    }
  }
  return dominator;
}

std::vector<std::vector<std::size_t>> ControlFlow::loops() const {
  std::vector<std::vector<std::size_t>> headers(size());
  for (std::size_t header = 0; header < size(); ++header) {
    // The loop has the blocks that lead back to its header without passing an earlier block.
    std::vector<std::size_t> pending = predecessors[header];
    while (!pending.empty()) {
      const std::size_t block = pending.back();
      pending.pop_back();
      if (block < header || (!headers[block].empty() && headers[block].back() == header)) continue;
      if (headers[block].size() == deepest_loop_nest) throw Unsupported("its loops are nested too deeply");
      headers[block].push_back(header);
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
    }
  }
  return headers;
}

}  // namespace zemem::sim::ir
