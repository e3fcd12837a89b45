#include "diagnostics/remedies.hpp"

#include <fmt/format.h>

#include "format/user_frame.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

std::optional<Mistake> mistake_behind(FindingId id) {
  switch (id) {
    case FindingId::leak:
      return Mistake::leak;
    case FindingId::interior_free:
      return Mistake::interior_free;
    case FindingId::foreign_free:
      return Mistake::foreign_free;
    case FindingId::context_mismatch:
      return Mistake::wrong_context;
    case FindingId::out_of_bounds:
      return Mistake::bad_copy;
    case FindingId::overrun:
      return Mistake::overrun;
    case FindingId::freed_in_flight:
    case FindingId::write_after_free:
      return Mistake::early_free;
    case FindingId::use_after_free:
    case FindingId::stale_argument:
      return Mistake::stale_use;
    default:
      return kind_of(id).severity == Severity::error ? std::optional(Mistake::any_other_misuse)
                                                     : std::nullopt;
  }
}

std::optional<std::string> find_advice(const FrameOwner& owner, Mistake mistake,
                                       std::span<const snapshot::Frame> called) {
  for (const Advice& advice : owner.framework->advice) {
    // No library is to blame for a kernel that the user wrote.
    const bool fits =
        advice.mistake == mistake || (advice.mistake == Mistake::any_other_misuse &&
                                      mistake != Mistake::users_kernel && mistake != Mistake::unset_read);
    const auto is_wanted = [&](const snapshot::Frame& frame) {
      return starts_with_any(frame.function, advice.if_calls);
    };
    if (fits && (advice.if_calls.empty() || std::ranges::any_of(called, is_wanted)))
      return fmt::format(fmt::runtime(advice.text), printable(owner.name));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> remedy_for(Mistake mistake, const snapshot::Stack& stack) {
  const std::vector<FrameOwner> owners = owners_of(stack);
  const std::span<const FrameOwner> called = called_by_user(owners);
  for (auto owner = called.rbegin(); owner != called.rend(); ++owner) {
    if (auto advice = find_advice(*owner, mistake, std::span(stack).first(called.size()))) return advice;
  }
  return std::nullopt;
}

std::optional<std::string> remedy_for(FindingId id, const snapshot::Stack& stack) {
  const std::optional<Mistake> mistake = mistake_behind(id);
  return mistake ? remedy_for(*mistake, stack) : std::nullopt;
}

std::optional<std::string> remedy_of(const Framework& framework, FindingId id) {
  const std::optional<Mistake> mistake = mistake_behind(id);
  return mistake ? find_advice({&framework, framework.name}, *mistake, {}) : std::nullopt;
}

}  // namespace zemem
