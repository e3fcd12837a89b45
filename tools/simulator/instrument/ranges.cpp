#include "simulator/instrument/ranges.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "simulator/instrument/item_ids.hpp"

namespace zemem::sim::ir {
namespace {

using Relation = decltype(BranchFacts::Fact::relation);

constexpr std::size_t most_facts = 64;

ValueRange hull(ValueRange one, ValueRange other) {
  return {std::min(one.least, other.least), std::max(one.greatest, other.greatest)};
}

std::optional<ValueRange> range_of_id(const Launch& launch, spv::BuiltIn kind, std::size_t axis) {
  const Wide size = launch.group_size[axis], count = launch.group_count[axis],
             offset = launch.global_offset[axis];
  switch (kind) {
    case spv::BuiltInLocalInvocationId:
      return ValueRange{0, size - 1};
    case spv::BuiltInGlobalInvocationId:
      return ValueRange{offset, offset + size * count - 1};
    case spv::BuiltInWorkgroupId:
      return ValueRange{0, count - 1};
    case spv::BuiltInWorkgroupSize:
      return ValueRange{size, size};
    case spv::BuiltInNumWorkgroups:
      return ValueRange{count, count};
    case spv::BuiltInGlobalSize:
      return ValueRange{size * count, size * count};
    case spv::BuiltInGlobalOffset:
      return ValueRange{offset, offset};
    default:
      return std::nullopt;
  }
}

}  // namespace

BranchFacts::BranchFacts(const Definitions& definitions, const Function& function)
    : flow(function), definitions_(definitions), function_(function), facts_(flow.size()) {
  const std::vector<std::size_t> dominators = flow.dominators();
  for (std::size_t block = 1; block < flow.size(); ++block) {
    for (const Instruction& in : function.blocks[block].body) {
      if (in.opcode == spv::OpPhi) phi_blocks_[in.result] = block;
    }
    const bool has_one_way_in = flow.predecessors[block].size() == 1;
    facts_[block] =
        has_one_way_in ? on_edge(dominators[block], function.blocks[block].label) : facts_[dominators[block]];
  }
}

std::vector<BranchFacts::Fact> BranchFacts::on_edge(std::size_t from, Id to) const {
  std::vector<Fact> facts = facts_[from];
  const Instruction& last = function_.blocks[from].body.back();
  if (last.opcode == spv::OpBranchConditional && last[1] != last[2]) add(facts, last[0], last[1] == to, from);
  return facts;
}

void BranchFacts::add(std::vector<Fact>& facts, Id condition, bool is_true, std::size_t block) const {
  std::vector<Id> pending{condition};
  for (std::size_t steps = 0; !pending.empty() && steps < most_facts && facts.size() < most_facts; ++steps) {
    const Instruction& in = definitions_[pending.back()];
    pending.pop_back();
    // The compiler writes `a && b` as `a ? b : false`, and `a || b` as `a ? true : b`.
    const bool is_both =
        in.opcode == spv::OpSelect &&
        definitions_[in[is_true ? 2 : 1]].opcode == (is_true ? spv::OpConstantFalse : spv::OpConstantTrue);
    if (is_both) pending.insert(pending.end(), {in[0], in[is_true ? 1 : 2]});
    if (in.opcode == (is_true ? spv::OpLogicalAnd : spv::OpLogicalOr))
      pending.insert(pending.end(), {in[0], in[1]});
    if (in.opcode == spv::OpIEqual || in.opcode == spv::OpINotEqual) {
      const bool are_equal = is_true == (in.opcode == spv::OpIEqual);
      facts.push_back({in[0], in[1], are_equal ? Relation::equal : Relation::unequal, false, block});
    } else if (in.opcode >= spv::OpUGreaterThan && in.opcode <= spv::OpSLessThanEqual) {
      // The eight opcodes are >, >=, < and <=, each first unsigned and then signed.
      const std::uint32_t form = in.opcode - spv::OpUGreaterThan;
      const bool is_swapped = is_true == (form < 4), is_strict = is_true == (form % 4 < 2);
      facts.push_back({in[is_swapped ? 1 : 0], in[is_swapped ? 0 : 1],
                       is_strict ? Relation::less : Relation::at_most, form % 2 == 0, block});
    }
  }
}

ValueRange LaunchRanges::whole_type(Id value) const {
  const Bytes size = std::clamp<Bytes>(definitions_.module.layout(definitions_.type_of(value)).size, 1, 8);
  const Wide half = Wide{1} << (size * 8 - 1);
  return {-half, half - 1};
}

ValueRange LaunchRanges::of(Id value, Facts facts) {
  if (const auto number = definitions_.module.number(value)) return {*number, *number};
  const ValueRange whole = whole_type(value);
  const Instruction& type = definitions_.module.global(definitions_.type_of(value));
  const bool is_plain_integer =
      type.opcode == spv::OpTypeInt && type[0] == definitions_.module.layout(type.result).size * 8;
  if (!is_plain_integer || steps_left_ <= 0 || depth_left_ == 0) return whole;
  --steps_left_;
  --depth_left_;
  ValueRange range = computed(definitions_[value], facts);
  // What does not fit has wrapped around.
  if (!whole.covers(range)) range = whole;
  for (const BranchFacts::Fact& fact : facts) {
    if (fact.left == value || fact.right == value) narrow(range, value, fact);
  }
  ++depth_left_;
  return range;
}

void LaunchRanges::narrow(ValueRange& range, Id value, const BranchFacts::Fact& fact) {
  const bool is_left = fact.left == value;
  const ValueRange other = of(is_left ? fact.right : fact.left, branches_.in(fact.block));
  ValueRange narrowed = range;
  const Wide gap = fact.relation == Relation::less ? 1 : 0;
  if (fact.relation == Relation::unequal) {
    if (other.least != other.greatest) return;
    if (range.least == other.least) ++narrowed.least;
    if (range.greatest == other.least) --narrowed.greatest;
  } else if (fact.relation == Relation::equal) {
    narrowed = {std::max(range.least, other.least), std::min(range.greatest, other.greatest)};
  } else if (fact.is_unsigned && (other.least < 0 || (!is_left && range.least < 0))) {
    return;  // a negative number counts as a very large one
  } else if (is_left) {
    narrowed = {fact.is_unsigned ? std::max<Wide>(range.least, 0) : range.least,
                std::min(range.greatest, other.greatest - gap)};
  } else {
    narrowed.least = std::max(range.least, other.least + gap);
  }
  // With no value left, the code does not run in this launch, and any range is true.
  if (narrowed.least <= narrowed.greatest) range = narrowed;
}

std::optional<ValueRange> LaunchRanges::from_launch(Id source, Bytes offset, Bytes size) const {
  if (const auto kind = built_in_of(definitions_.module.find_global(source)))
    return size == 8 && offset % 8 == 0 && offset < 24 ? range_of_id(launch_, *kind, offset / 8)
                                                       : std::nullopt;
  const auto parameter = std::ranges::find(kernel_.parameters, source, &Instruction::result);
  if (parameter == kernel_.parameters.end()) return std::nullopt;
  const auto index = static_cast<std::size_t>(parameter - kernel_.parameters.begin());
  const std::vector<std::byte>& bytes = launch_.arguments[index].bytes;
  if (launch_.code->signature.parameters[index].kind != ParameterKind::value || size == 0 || size > 8 ||
      !Range{0, bytes.size()}.covers({offset, size})) {
    return std::nullopt;
  }
  std::uint64_t word = 0;
  std::memcpy(&word, &bytes[offset], size);
  const std::int64_t number = static_cast<std::int64_t>(word << (64 - size * 8)) >> (64 - size * 8);
  return ValueRange{number, number};
}

ValueRange LaunchRanges::computed(const Instruction& in, Facts facts) {
  const ValueRange whole = whole_type(in.result);
  const Bytes size = definitions_.module.layout(in.type).size;
  const auto loaded = [&](const Instruction& load, Bytes more) {
    const PointerStep place = fixed_part_of(definitions_, load[0]);
    return from_launch(place.base, place.constant + more, size).value_or(whole);
  };
  // Such a conversion may also clamp its result.
  if (in.decoration(spv::DecorationSaturatedConversion) != nullptr) return whole;
  switch (in.opcode) {
    case spv::OpFunctionParameter:
      return from_launch(in.result, 0, size).value_or(whole);
    case spv::OpLoad:
      return loaded(in, 0);
    case spv::OpCompositeExtract: {
      const Instruction& vector = definitions_[in[0]];
      const bool is_loaded_vector =
          vector.opcode == spv::OpLoad && definitions_.module.component_type(vector.type) == in.type;
      return is_loaded_vector ? loaded(vector, in[1] * size) : whole;
    }
    case spv::OpSConvert:
    case spv::OpExpectKHR:
      return of(in[0], facts);
    case spv::OpUConvert: {
      const ValueRange from = of(in[0], facts), type = whole_type(in[0]);
      return from.least >= 0 || type.covers(whole) ? from : ValueRange{0, type.greatest - type.least};
    }
    case spv::OpSelect: {
      const ValueRange if_true = of(in[1], facts);
      return hull(if_true, of(in[2], facts));
    }
    case spv::OpPhi:
      return of_phi(in);
    default:
      return in.opcode >= spv::OpIAdd && in.opcode <= spv::OpBitwiseAnd && in.operands.size() == 2
                 ? arithmetic(in, facts)
                 : whole;
  }
}

ValueRange LaunchRanges::arithmetic(const Instruction& in, Facts facts) {
  const ValueRange whole = whole_type(in.result), left = of(in[0], facts), right = of(in[1], facts);
  const bool are_natural = left.least >= 0 && right.least >= 0;
  const bool is_shift = are_natural && right.greatest < 63 && Wide{1} << right.greatest <= whole.greatest;
  switch (in.opcode) {
    case spv::OpIAdd:
      return {left.least + right.least, left.greatest + right.greatest};
    case spv::OpISub:
      return {left.least - right.greatest, left.greatest - right.least};
    case spv::OpIMul: {
      const auto [least, greatest] =
          std::minmax({left.least * right.least, left.least * right.greatest, left.greatest * right.least,
                       left.greatest * right.greatest});
      return {least, greatest};
    }
    case spv::OpUDiv:
    case spv::OpSDiv:
      return are_natural && right.least > 0
                 ? ValueRange{left.least / right.greatest, left.greatest / right.least}
                 : whole;
    case spv::OpUMod:
    case spv::OpSRem:
      return are_natural && right.least > 0 ? ValueRange{0, std::min(left.greatest, right.greatest - 1)}
                                            : whole;
    case spv::OpShiftLeftLogical:
      return is_shift ? ValueRange{left.least << right.least, left.greatest << right.greatest} : whole;
    case spv::OpShiftRightLogical:
    case spv::OpShiftRightArithmetic:
      return is_shift ? ValueRange{left.least >> right.greatest, left.greatest >> right.least} : whole;
    case spv::OpBitwiseOr:
      return are_natural ? ValueRange{std::max(left.least, right.least), left.greatest + right.greatest}
                         : whole;
    case spv::OpBitwiseAnd:
      if (left.least < 0 && right.least < 0) return whole;
      return {0, std::min(left.least < 0 ? whole.greatest : left.greatest,
                          right.least < 0 ? whole.greatest : right.greatest)};
    default:
      return whole;
  }
}

// A loop's counter is proved by induction: a range holds if it has the first value, and each round that
// starts inside it also ends inside it.
ValueRange LaunchRanges::of_phi(const Instruction& phi) {
  if (const auto assumed = assumed_.find(phi.result); assumed != assumed_.end()) return assumed->second;
  const ValueRange whole = whole_type(phi.result);
  const std::size_t own = branches_.block_of_phi(phi.result);
  std::vector<Wide> ends;
  const auto incoming = [&](ValueRange assumption, bool from_loop) {
    assumed_[phi.result] = assumption;
    std::optional<ValueRange> all;
    for (std::size_t at = 0; at < phi.operands.size(); at += 2) {
      const std::size_t from = branches_.flow.index_of(phi[at + 1]);
      if ((from >= own) != from_loop) continue;
      const auto facts = branches_.on_edge(from, kernel_.blocks[own].label);
      const ValueRange one = of(phi[at], facts);
      all = hull(all.value_or(one), one);
      for (const BranchFacts::Fact& fact : facts) {
        const bool may_end_loop = from_loop && fact.relation == Relation::unequal &&
                                  (fact.left == phi[at] || fact.right == phi[at]);
        if (may_end_loop && assumption.covers(whole))
          ends.push_back(of(fact.left == phi[at] ? fact.right : fact.left, facts).greatest - 1);
      }
    }
    assumed_.erase(phi.result);
    return all;
  };
  const ValueRange first = incoming(whole, false).value_or(whole);
  const ValueRange widest = hull(first, incoming(whole, true).value_or(first));
  if (first.covers(widest)) return first;
  ends.push_back(widest.greatest);
  std::vector<ValueRange> guesses;
  for (const Wide end : std::exchange(ends, {}))
    guesses.push_back({first.least, std::max(end, first.greatest)});
  guesses.push_back({std::min<Wide>(first.least, 0), first.greatest});
  for (const ValueRange guess : guesses) {
    if (guess.covers(incoming(guess, true).value_or(whole))) return guess;
  }
  return widest;
}

}  // namespace zemem::sim::ir
