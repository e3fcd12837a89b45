// What a runtime allocated a block for, as the stack of the allocation shows it.
#pragma once

#include "format/user_frame.hpp"

namespace zemem {

// Whether the stack has a function of this framework whose name contains one of the given strings.
bool has_call(const snapshot::Stack& stack, std::span<const FrameOwner> owners, const Framework& framework,
              const Names& calls);

// Whether the block is one of a framework's `probes`, or of those that it has `kept`.
bool is_own_block(const snapshot::Stack& stack, Bytes size, OwnBlocks Framework::*kind);

// The reason why the block may be live at exit even if the program has freed it. Empty if there is none.
std::string_view reason_for_caching(const snapshot::Stack& stack);

// The framework whose pool has this block as a slab, or null. If one pool is built on another, the upper one
// counts.
const Framework* slab_owner(const snapshot::Stack& stack);

// What a framework has allocated a block for.
struct BlockPurpose {
  const Framework* framework;
  std::string_view noun;
};
std::optional<BlockPurpose> purpose_of(const snapshot::Stack& stack);

// "llama.cpp holds 256 MiB of weights, 45 MiB of KV cache." Empty if no site has a known purpose.
std::string describe_purposes(std::span<const snapshot::Site> sites, std::span<const snapshot::Stack> stacks);

}  // namespace zemem
