#include "format/block_purpose.hpp"

#include <fmt/format.h>

#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// This looks at file names and not at frame owners, as the library may run from its developer's checkout.
bool is_entered_by_compiled_code(const snapshot::Stack& stack, const OwnBlocks& own) {
  const auto is_entered = [&](const snapshot::Frame& frame) {
    return file_name(frame.library).starts_with(own.entered_library);
  };
  const auto entered = std::ranges::find_if(stack, is_entered);
  const auto caller = std::find_if(entered, stack.end(), [&](const snapshot::Frame& frame) {
    return !is_entered(frame) && !is_python_binary(frame.library);
  });
  return caller != stack.end() && !caller->library.empty() &&
         !starts_with_any(file_name(caller->library), own.except_from) &&
         std::any_of(stack.begin(), entered,
                     [&](auto& frame) { return contains_any(frame.function, own.calls); });
}

}  // namespace

bool has_call(const snapshot::Stack& stack, std::span<const FrameOwner> owners, const Framework& framework,
              const Names& calls) {
  for (std::size_t depth = 0; depth < stack.size(); ++depth) {
    if (owners[depth].belongs_to(framework) && contains_any(stack[depth].function, calls)) return true;
  }
  return false;
}

bool is_own_block(const snapshot::Stack& stack, Bytes size, OwnBlocks Framework::*kind) {
  const std::vector<FrameOwner> owners = owners_of(stack);
  return std::ranges::any_of(frameworks::all, [&](const Framework* framework) {
    const OwnBlocks& own = framework->*kind;
    if (own.calls.empty() || (own.size != 0 && own.size != size)) return false;
    return own.entered_library.empty() ? has_call(stack, owners, *framework, own.calls)
                                       : is_entered_by_compiled_code(stack, own);
  });
}

std::string_view reason_for_caching(const snapshot::Stack& stack) {
  const std::vector<FrameOwner> owners = owners_of(stack);
  for (const Framework* framework : frameworks::all) {
    if (has_call(stack, owners, *framework, framework->cached.calls)) return framework->cached.reason;
  }
  return {};
}

const Framework* slab_owner(const snapshot::Stack& stack) {
  const std::vector<FrameOwner> owners = owners_of(stack);
  // Frames outside the user's innermost one are only callers, such as a pool that has called back, so they
  // are ignored.
  std::size_t depth = std::ranges::find(owners, nullptr, &FrameOwner::framework) - owners.begin();
  while (depth-- > 0) {
    const Framework* framework = owners[depth].framework;
    if (framework->part_of != nullptr) framework = framework->part_of;
    if (contains_any(stack[depth].function, framework->pool.slab_calls)) return framework;
  }
  return nullptr;
}

// This looks only at function names, as a program may have the framework linked into its own file.
std::optional<BlockPurpose> purpose_of(const snapshot::Stack& stack) {
  for (const snapshot::Frame& frame : stack) {
    for (const Framework* framework : frameworks::all) {
      for (const Framework::Purpose& purpose : framework->purposes) {
        const auto is_frameworks = [&](const snapshot::Frame& inner) {
          return starts_with_any(inner.function, framework->namespaces);
        };
        if (contains_any(frame.function, purpose.calls) && std::ranges::any_of(stack, is_frameworks))
          return BlockPurpose{framework, purpose.noun};
      }
    }
  }
  return std::nullopt;
}

std::string describe_purposes(std::span<const snapshot::Site> sites,
                              std::span<const snapshot::Stack> stacks) {
  std::map<std::string_view, std::map<std::string_view, Bytes>> by_framework;
  for (const snapshot::Site& site : sites) {
    if (const auto purpose = site.stack ? purpose_of(stacks[*site.stack]) : std::nullopt)
      by_framework[purpose->framework->name][purpose->noun] += site.bytes;
  }
  std::vector<std::string> sentences;
  for (const auto& [framework, by_noun] : by_framework) {
    std::vector<std::pair<std::string_view, Bytes>> sorted(by_noun.begin(), by_noun.end());
    std::ranges::stable_sort(sorted, std::greater{}, [](const auto& one) { return one.second; });
    std::vector<std::string> parts;
    parts.reserve(sorted.size());
    for (const auto& [noun, bytes] : sorted)
      parts.push_back(fmt::format("{} of {}", brief_size(bytes), noun));
    sentences.push_back(fmt::format("{} holds {}.", framework, fmt::join(parts, ", ")));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

}  // namespace zemem
