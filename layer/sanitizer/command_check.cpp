#include "sanitizer/command_check.hpp"

#include <cstring>

#include "sanitizer/call_errors.hpp"

namespace zemem {
namespace {

std::string describe_access(std::string_view function, Access access, Range range) {
  return fmt::format("{} {} {}", function, access == Access::read ? "reads" : "writes",
                     counted(range.size, "byte"));
}

std::string_view fate_of_command(bool is_refused) {
  return is_refused ? "The command is refused: ZE_RESULT_ERROR_INVALID_ARGUMENT."
                    : "The command goes on, and reads whatever lies there.";
}

std::string where_it_leaves(Range range, const Block& block) {
  if (block.state == BlockState::unused)
    return fmt::format("at {:#x}, between the pooled {} blocks", range.base, name_of(block.owner.kind));
  if (range.base < block.range.base) {
    return fmt::format("starting {} before a {}", counted(block.range.base - range.base, "byte"),
                       describe(block));
  }
  const Bytes offset = range.base - block.range.base;
  return fmt::format("at offset {} of a {}: {} past its end", offset, describe(block),
                     counted(offset + range.size - block.range.size, "byte"));
}

}  // namespace

void CommandCheck::touch(Access access, Range range, Address pointer) {
  if (range.size == 0) return;
  operands_ = {operands_[1], range.base};
  if (!scope_.needs_look_up() && pointer == range.base) {
    if (const auto home = heap_.find_home(range)) return name(*home, Role::operand);
  }
  auto block = heap_.find(pointer);
  if (pointer != range.base && !(block && block->holds(pointer))) block = heap_.find(range.base);
  if (!block) return check_mapped(access, range);
  if (block->state != BlockState::live || !block->range.covers(range)) {
    if (!heap_.is_covered_by_alias(range)) complain(access, range, *block);
    if (block->state == BlockState::live)
      name({block->range.base, block->is_in_slab(), block->born}, Role::possible);
  } else {
    if (scope_.carved != nullptr) check_carved(access, range, *block);
    use(*block, Role::operand);
    if (scope_.history != nullptr) remember(scope_.followed->follow(range.base), Role::operand);
  }
}

void CommandCheck::add_transfer(Access access, Range range) {
  if (scope_.transfers_in == nullptr || range.size == 0) return;
  const auto block = heap_.find_live(range.base);
  if (block && !block->range.covers(range)) return;
  void* base = nullptr;
  std::size_t size = 0;
  const bool is_ordinary = !block && next::address_range(scope_.transfers_in, pointer_to(range.base), &base,
                                                         &size) != ZE_RESULT_SUCCESS;
  memory_.transfers.push_back({range, block ? block->range.base : 0, access == Access::write, is_ordinary,
                               block && block->owner.kind == Kind::device});
}

void CommandCheck::name(Heap::Home home, Role role) {
  if (home.base == 0) return;
  // See Heap::apply_policy().
  const bool is_awaited_by_layer =
      home.is_in_slab || diagnostics_.settings.checks.pads_blocks || progress_.has_indirect_access(home.born);
  memory_.blocks.push_back(
      {home.base, role, is_awaited_by_layer, role == Role::operand ? NamedBlock::no_argument : argument_});
}

void CommandCheck::may_use(Address address) {
  // Most of a kernel's words are small numbers, and no memory is mapped so low.
  if (address < driver_page_size) return;
  if (const auto home = heap_.find_home({address, 1})) name(*home, Role::possible);
}

void CommandCheck::use(const Block& block, Role role) {
  name({block.range.base, block.is_in_slab(), block.born}, role);
  if (scope_.context == nullptr || block.context == scope_.context || block.context == other_context_) return;
  // Host memory may have been imported into the list's context as well.
  if (block.is_alias || (block.owner.kind == Kind::host && heap_.is_covered_by_alias(block.range))) return;
  report_foreign_operand(function_, block, scope_.context, diagnostics_);
}

void CommandCheck::check_mapped(Access access, Range range) {
  const auto gap = scope_.virtual_ranges != nullptr ? scope_.virtual_ranges->find_gap(range) : std::nullopt;
  if (!gap) return;
  is_refused_ |= access == Access::write;
  stays_inside_ = false;
  const Origin origin{.id = FindingId::out_of_bounds,
                      .at = diagnostics_.stacks.capture(),
                      .variant = static_cast<std::uint64_t>(access),
                      .other = gap->reserved_at};
  diagnostics_.findings.add(origin, [&] {
    const Range reserved = gap->reservation;
    return Explanation{
        fmt::format("{} at offset {} of a {}-byte virtual range at {:#x}: nothing is mapped at offset {}",
                    describe_access(function_, access, range), range.base - reserved.base, reserved.size,
                    reserved.base, gap->address - reserved.base),
        {std::string(fate_of_command(access == Access::write))},
        "Map physical memory over the whole range first, or check the size and the offset.",
        std::nullopt,
        "reserved at"};
  });
}

void CommandCheck::check_carved(Access access, Range range, const Block& outer) {
  // A pool may clear or move its whole block, and llama.cpp clears a large buffer in several parts.
  if (range.size == outer.range.size) return;
  const auto inner = scope_.carved->find(range.base);
  if (!inner || inner->range.covers(range) || (inner->is_tensor() && !is_copy_)) return;
  stays_inside_ = false;
  const Origin origin{.id = FindingId::out_of_bounds,
                      .at = diagnostics_.stacks.capture(),
                      .allocated_at = inner->carved_at,
                      .variant = static_cast<std::uint64_t>(access)};
  // It stays inside memory that the program owns, so it is not refused.
  diagnostics_.findings.add(origin, [&] {
    return Explanation{fmt::format("{} at offset {} of {}: {} past its end",
                                   describe_access(function_, access, range), range.base - inner->range.base,
                                   describe(*inner), counted(range.end() - inner->range.end(), "byte")),
                       {describe_position(*inner, outer), "The command goes on."},
                       "Check the size and the offset: both count bytes, not elements.",
                       outer.owner.device_index()};
  });
}

void CommandCheck::complain(Access access, Range range, const Block& block) {
  const bool is_freed = block.state == BlockState::freed;
  if (!diagnostics_.settings.checks.finds_mistakes) {
    const bool reaches_others = block.state != BlockState::live || !block.extent.covers(range);
    if (access == Access::read || !block.is_in_slab() || !reaches_others) return;
  }
  const bool refuses = is_freed || access == Access::write;
  is_refused_ |= refuses;
  stays_inside_ = false;
  const Origin origin{is_freed ? FindingId::use_after_free : FindingId::out_of_bounds,
                      diagnostics_.stacks.capture(), block.freed_at, block.allocated_at,
                      static_cast<std::uint64_t>(access)};
  diagnostics_.findings.add(origin, [&] {
    const std::string action = describe_access(function_, access, range);
    Explanation explanation{.details = {std::string(fate_of_command(refuses))},
                            .device = block.owner.device_index()};
    if (!is_freed) {
      explanation.message = fmt::format("{} {}", action, where_it_leaves(range, block));
      explanation.advice = "Check the size and the offset: both count bytes, not elements.";
      return explanation;
    }
    const std::string where = block.range.contains(range.base)
                                  ? fmt::format("at offset {} of", range.base - block.range.base)
                                  : fmt::format("at {:#x}, in", range.base);
    explanation.message = fmt::format("{} {} a freed {}", action, where, describe(block));
    explanation.advice = with_hint_for_stacks("Free the block after its last use.", diagnostics_.settings);
    return explanation;
  });
}

void CommandCheck::report_overlap(Range to, Range from) {
  if (!diagnostics_.settings.checks.finds_mistakes) return;
  const auto block = heap_.find_live(to.base);
  diagnostics_.findings.add(
      {.id = FindingId::copy_overlap,
       .at = diagnostics_.stacks.capture(),
       .allocated_at = block ? block->allocated_at : StackId::none},
      [&] {
        Explanation explanation{
            fmt::format("{} from {:#x} to {:#x}: the source and the destination share bytes", function_,
                        from.base, to.base),
            {},
            "The result is undefined: copy through a third buffer."};
        if (!block) return explanation;
        explanation.details = {fmt::format("It writes {} at offset {} of a {}.", counted(to.size, "byte"),
                                           to.base - block->range.base, describe(*block))};
        explanation.device = block->owner.device_index();
        return explanation;
      });
}

void CommandCheck::copy(Range to, Range from) {
  is_copy_ = true;
  diagnostics_.labels.on_copy(to, from.base);
  touch(Access::write, to);
  touch(Access::read, from);
  // A range that has left its block may well run into the other one; that is not a second bug.
  if (to.overlaps(from) && stays_inside_) report_overlap(to, from);
}

void CommandCheck::copy(const Region& to, Address to_pointer, const Region& from, Address from_pointer) {
  is_copy_ = true;
  touch(Access::write, to.bounds(), to_pointer);
  touch(Access::read, from.bounds(), from_pointer);
  constexpr std::uint64_t most_rows_in_order = 64;
  for (const auto& [access, region] : {std::pair(Access::write, to), std::pair(Access::read, from)}) {
    for (std::uint64_t row = 0; row < std::min(region.row_count(), most_rows_in_order); ++row)
      add_transfer(access, region.row(row));
  }
  if (stays_inside_ && share_bytes(to, from)) report_overlap(to.bounds(), from.bounds());
}

void CommandCheck::pass(std::uint32_t index, const PointerArgument& argument) {
  argument_ = index;
  if (scope_.followed == nullptr) {
    if (scope_.context == nullptr) return may_use(argument.value);
    if (const auto block = heap_.find_live(argument.value)) use(*block, Role::possible);
    return;
  }
  // The address may belong to a newer block by now, and then the argument is sound.
  const PointerArgument now = scope_.followed->follow(argument.value);
  if (now.token) {
    use(now.block, Role::argument);
    return remember(now, Role::argument);
  }
  if (const auto held = heap_.find(argument.value);
      held && held->state == BlockState::freed && held->range.contains(argument.value)) {
    report_stale_argument(function_, *held, StackId::none, diagnostics_);
  } else if (argument.token && argument.token->is_freed) {
    Block block = argument.block;
    block.freed_at = argument.token->freed_at.get();
    report_stale_argument(function_, block, StackId::none, diagnostics_);
  }
}

void CommandCheck::pass_bytes(std::uint32_t index, std::span<const std::byte> argument) {
  argument_ = index;
  for (; argument.size() >= sizeof(Address); argument = argument.subspan(sizeof(Address))) {
    Address word = 0;
    std::memcpy(&word, argument.data(), sizeof word);
    may_use(word);
  }
}

void CommandCheck::remember(const PointerArgument& target, Role role) {
  if (scope_.history == nullptr || !target.token) return;
  const StackId stack = references_.empty() ? diagnostics_.stacks.capture() : references_.front().recorded_at;
  references_.push_back({target.block, target.token, role, function_, stack});
}

void CommandCheck::record() {
  for (const Reference& reference : references_) scope_.history->add(reference);
}

}  // namespace zemem
