#include "simulator/kernels/collectives.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace zemem::sim {
namespace {

using Ballot = std::array<std::uint32_t, 4>;

enum class Arithmetic : std::uint8_t { add, multiply, min, max, bit_and, bit_or, bit_xor };

Arithmetic arithmetic_of(spv::Op opcode) {
  switch (opcode) {
    case spv::OpGroupIMulKHR:
    case spv::OpGroupFMulKHR:
    case spv::OpGroupNonUniformIMul:
    case spv::OpGroupNonUniformFMul:
      return Arithmetic::multiply;
    case spv::OpGroupFMin:
    case spv::OpGroupUMin:
    case spv::OpGroupSMin:
    case spv::OpGroupNonUniformFMin:
    case spv::OpGroupNonUniformUMin:
    case spv::OpGroupNonUniformSMin:
      return Arithmetic::min;
    case spv::OpGroupFMax:
    case spv::OpGroupUMax:
    case spv::OpGroupSMax:
    case spv::OpGroupNonUniformFMax:
    case spv::OpGroupNonUniformUMax:
    case spv::OpGroupNonUniformSMax:
      return Arithmetic::max;
    case spv::OpGroupAll:
    case spv::OpGroupNonUniformAll:
    case spv::OpGroupBitwiseAndKHR:
    case spv::OpGroupLogicalAndKHR:
    case spv::OpGroupNonUniformBitwiseAnd:
    case spv::OpGroupNonUniformLogicalAnd:
      return Arithmetic::bit_and;
    case spv::OpGroupAny:
    case spv::OpGroupNonUniformAny:
    case spv::OpGroupBitwiseOrKHR:
    case spv::OpGroupLogicalOrKHR:
    case spv::OpGroupNonUniformBitwiseOr:
    case spv::OpGroupNonUniformLogicalOr:
      return Arithmetic::bit_or;
    case spv::OpGroupBitwiseXorKHR:
    case spv::OpGroupLogicalXorKHR:
    case spv::OpGroupNonUniformBitwiseXor:
    case spv::OpGroupNonUniformLogicalXor:
      return Arithmetic::bit_xor;
    default:
      return Arithmetic::add;
  }
}

bool compares_with_sign(spv::Op opcode) {
  return opcode == spv::OpGroupSMin || opcode == spv::OpGroupSMax || opcode == spv::OpGroupNonUniformSMin ||
         opcode == spv::OpGroupNonUniformSMax;
}

template <typename Number>
Number identity_of(Arithmetic arithmetic) {
  using Limits = std::numeric_limits<Number>;
  if (arithmetic == Arithmetic::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (arithmetic == Arithmetic::max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  return static_cast<Number>(arithmetic == Arithmetic::multiply  ? 1
                             : arithmetic == Arithmetic::bit_and ? -1
                                                                 : 0);
}

template <typename Number>
Number combined(Arithmetic arithmetic, Number one, Number other) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (arithmetic == Arithmetic::min) return std::fmin(one, other);
    if (arithmetic == Arithmetic::max) return std::fmax(one, other);
    return arithmetic == Arithmetic::multiply ? one * other : one + other;
  } else {
    // These wrap around.
    const std::uint64_t left = static_cast<std::make_unsigned_t<Number>>(one);
    const std::uint64_t right = static_cast<std::make_unsigned_t<Number>>(other);
    switch (arithmetic) {
      case Arithmetic::min:
        return std::min(one, other);
      case Arithmetic::max:
        return std::max(one, other);
      case Arithmetic::multiply:
        return static_cast<Number>(left * right);
      case Arithmetic::bit_and:
        return static_cast<Number>(left & right);
      case Arithmetic::bit_or:
        return static_cast<Number>(left | right);
      case Arithmetic::bit_xor:
        return static_cast<Number>(left ^ right);
      default:
        return static_cast<Number>(left + right);
    }
  }
}

class Collective {
 public:
  Collective(const GroupPlan& plan, const GroupStep& step, std::span<WorkItem* const> items)
      : plan_(plan),
        step_(step),
        items_(items),
        first_(static_cast<std::size_t>(std::ranges::find_if(items, std::identity()) - items.begin())) {}

  void run(const std::array<std::uint64_t, 3>& group_size) const {
    const std::size_t width = plan_.sub_group_size;
    using Selectors = std::array<std::uint32_t, 3>;
    switch (step_.opcode) {
      case spv::OpGroupNonUniformElect:
        return give([&](std::size_t lane) { return lane == first_; });
      case spv::OpGroupNonUniformAllEqual:
        return with_number_type([&](auto zero) { compare_all<decltype(zero)>(); });
      case spv::OpGroupNonUniformBallot:
        return vote();
      case spv::OpGroupNonUniformInverseBallot:
        return give([&](std::size_t lane) { return (ballot_of(lane) >> lane % width & 1) != 0; });
      case spv::OpGroupNonUniformBallotBitExtract:
        return give([&](std::size_t lane) {
          return (ballot_of(lane) >> items_[lane]->selectors[0] % width & 1) != 0;
        });
      case spv::OpGroupNonUniformBallotBitCount:
        return give([&](std::size_t lane) {
          const std::size_t end =
              step_.operation == spv::GroupOperationReduce
                  ? width
                  : lane % width + (step_.operation == spv::GroupOperationInclusiveScan ? 1 : 0);
          return static_cast<std::uint64_t>(std::popcount(ballot_of(lane) & ((std::uint64_t{1} << end) - 1)));
        });
      case spv::OpGroupNonUniformBallotFindLSB:
        return give(
            [&](std::size_t lane) { return static_cast<std::uint64_t>(std::countr_zero(ballot_of(lane))); });
      case spv::OpGroupNonUniformBallotFindMSB:
        return give([&](std::size_t lane) {
          return static_cast<std::uint64_t>(std::bit_width(ballot_of(lane))) - 1;
        });
      case spv::OpGroupNonUniformBroadcastFirst:
        return shuffle([&](std::size_t, const Selectors&) { return first_; });
      case spv::OpGroupBroadcast:
        return shuffle([&](std::size_t, const Selectors& id) {
          return id[0] + group_size[0] * (id[1] + group_size[1] * id[2]);
        });
      case spv::OpGroupNonUniformBroadcast:
      case spv::OpGroupNonUniformShuffle:
      case spv::OpSubgroupShuffleINTEL:
        return shuffle([&](std::size_t, const Selectors& id) { return id[0] % width; });
      case spv::OpGroupNonUniformShuffleXor:
      case spv::OpSubgroupShuffleXorINTEL:
        return shuffle([&](std::size_t lane, const Selectors& mask) { return (lane ^ mask[0]) % width; });
      case spv::OpGroupNonUniformShuffleUp:
        return shuffle([](std::size_t lane, const Selectors& delta) { return lane - delta[0]; });
      case spv::OpGroupNonUniformShuffleDown:
        return shuffle([](std::size_t lane, const Selectors& delta) { return lane + delta[0]; });
      case spv::OpGroupNonUniformRotateKHR:
        return shuffle([&](std::size_t lane, const Selectors& by) {
          const std::size_t cluster = by[1] != 0 ? by[1] : width;
          return lane - lane % cluster + (lane + by[0]) % cluster;
        });
      case spv::OpSubgroupShuffleUpINTEL:
      case spv::OpSubgroupShuffleDownINTEL:
        return shift_two_values();
      default:
        return with_number_type([&](auto zero) { compute<decltype(zero)>(); });
    }
  }

 private:
  std::byte* slot(std::size_t lane, MailboxSlot which) const {
    return reinterpret_cast<std::byte*>(items_[lane]) + plan_.offset_of(which);
  }
  template <typename Value>
  Value value_of(std::size_t lane, std::size_t component = 0) const {
    Value value;
    std::memcpy(&value, slot(lane, MailboxSlot::value) + component * sizeof value, sizeof value);
    return value;
  }
  template <typename Value>
  void set_result(std::size_t lane, Value value, std::size_t component = 0) const {
    std::memcpy(slot(lane, MailboxSlot::result) + component * sizeof value, &value, sizeof value);
  }
  // Only the bits of the lanes that the sub-group has.
  std::uint64_t ballot_of(std::size_t lane) const {
    return value_of<Ballot>(lane)[0] & ((std::uint64_t{1} << std::min<std::size_t>(items_.size(), 32)) - 1);
  }

  template <typename Visit>
  void for_each_lane(Visit visit) const {
    for (std::size_t lane = 0; lane < items_.size(); ++lane) {
      if (items_[lane] != nullptr) visit(lane);
    }
  }
  template <typename Result>
  void give(Result result) const {
    for_each_lane([&](std::size_t lane) { set_result(lane, result(lane)); });
  }

  void copy_result(std::size_t lane, std::size_t source, MailboxSlot from) const {
    const Bytes size = Bytes{step_.component_size} * step_.components;
    if (source < items_.size() && items_[source] != nullptr) {
      std::memcpy(slot(lane, MailboxSlot::result), slot(source, from), size);
    } else {
      std::memset(slot(lane, MailboxSlot::result), 0, size);
    }
  }
  template <typename Source>
  void shuffle(Source source) const {
    for_each_lane([&](std::size_t lane) {
      copy_result(lane, source(lane, items_[lane]->selectors), MailboxSlot::value);
    });
  }

  // The first values of all lanes and then the second ones form a row, of twice a sub-group's length.
  void shift_two_values() const {
    const std::size_t width = plan_.sub_group_size;
    for_each_lane([&](std::size_t lane) {
      const std::size_t delta = items_[lane]->selectors[0];
      const std::size_t place =
          step_.opcode == spv::OpSubgroupShuffleDownINTEL ? lane + delta : width + lane - delta;
      copy_result(lane, place % width, place < width ? MailboxSlot::value : MailboxSlot::second_value);
    });
  }

  void vote() const {
    Ballot ballot{};
    for_each_lane(
        [&](std::size_t lane) { ballot[0] |= std::uint32_t{value_of<std::uint8_t>(lane)} << lane % 32; });
    give([&](std::size_t) { return ballot; });
  }

  template <typename Visit>
  void with_number_type(Visit visit) const {
    if (step_.is_float) return step_.component_size == sizeof(float) ? visit(0.0F) : visit(0.0);
    const auto with_sign = [&](auto zero) {
      compares_with_sign(step_.opcode) ? visit(zero) : visit(std::make_unsigned_t<decltype(zero)>{});
    };
    if (step_.component_size == 1) return with_sign(std::int8_t{});
    if (step_.component_size == 2) return with_sign(std::int16_t{});
    return step_.component_size == 4 ? with_sign(std::int32_t{}) : with_sign(std::int64_t{});
  }

  template <typename Number>
  void compare_all() const {
    bool are_equal = true;
    for_each_lane([&](std::size_t lane) {
      for (std::size_t component = 0; component < step_.components; ++component)
        are_equal &= value_of<Number>(lane, component) == value_of<Number>(first_, component);
    });
    give([&](std::size_t) { return are_equal; });
  }

  template <typename Number>
  void compute() const {
    const Arithmetic arithmetic = arithmetic_of(step_.opcode);
    const bool is_clustered = step_.operation == spv::GroupOperationClusteredReduce;
    const std::size_t cluster = is_clustered ? std::max(items_[first_]->selectors[0], 1U) : items_.size();
    for (std::size_t component = 0; component < step_.components; ++component) {
      for (std::size_t start = 0; start < items_.size(); start += cluster) {
        const std::size_t end = std::min(start + cluster, items_.size());
        // The first value is taken as it is, as the identity would change a NaN or a negative zero.
        Number total = identity_of<Number>(arithmetic);
        bool is_first = true;
        for (std::size_t lane = start; lane < end; ++lane) {
          if (items_[lane] == nullptr) continue;
          const Number before = total, own = value_of<Number>(lane, component);
          total = std::exchange(is_first, false) ? own : combined(arithmetic, total, own);
          set_result(lane, step_.operation == spv::GroupOperationExclusiveScan ? before : total, component);
        }
        for (std::size_t lane = start;
             lane < end && (is_clustered || step_.operation == spv::GroupOperationReduce); ++lane) {
          if (items_[lane] != nullptr) set_result(lane, total, component);
        }
      }
    }
  }

  const GroupPlan& plan_;
  const GroupStep& step_;
  std::span<WorkItem* const> items_;
  std::size_t first_;  // the lowest lane that takes part
};

}  // namespace

void run_group_step(const GroupPlan& plan, const GroupStep& step, std::span<WorkItem* const> items,
                    const std::array<std::uint64_t, 3>& group_size) {
  if (step.opcode != spv::OpControlBarrier) Collective(plan, step, items).run(group_size);
}

}  // namespace zemem::sim
