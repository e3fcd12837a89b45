#include "sanitizer/copier.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "provider/next.hpp"
#include "provider/query.hpp"
#include "support/best_effort.hpp"

namespace zemem {
namespace {

constexpr Timeout shortest_timeout = std::chrono::milliseconds(200);
// A large fill is slow, not stalled. This allows for a device that writes only 1 GB a second.
constexpr Timeout timeout_per_byte{1};
constexpr Bytes largest_piece = 1 * MiB;

// The first group that computes, since a copy engine may not fill at every offset; else any that copies.
std::uint32_t choose_ordinal(ze_device_handle_t device) {
  const auto groups = query_all<ze_command_queue_group_properties_t>(
      [&](auto... out) { return next::queue_groups(device, out...); },
      {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
  for (const auto wanted :
       {ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY}) {
    const auto group =
        std::ranges::find_if(groups, [&](const auto& one) { return (one.flags & wanted) != 0; });
    if (group != groups.end()) return group - groups.begin();
  }
  return 0;
}

}  // namespace

std::optional<Bytes> first_difference(std::span<const std::byte> bytes, std::byte expected) {
  if (bytes.empty() ||
      (bytes[0] == expected && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0))
    return std::nullopt;
  return std::ranges::find_if(bytes, [&](std::byte byte) { return byte != expected; }) - bytes.begin();
}

Copier::Copier(WorkModel& work, ze_context_handle_t context, const Device& device)
    : work_(work), context_(context), device_(device) {}

bool Copier::close() {
  if (!has_ended_within(shortest_timeout)) {
    if (tracked_) work_.destroy(tracked_, [] { return ZE_RESULT_SUCCESS; });
    return false;
  }
  if (list_ != nullptr) next::destroy_list(list_);
  if (tracked_) work_.destroy(tracked_, [&] { return next::destroy_queue(queue_); });
  return true;
}

bool Copier::make_ready() {
  if (copies_do_nothing() || !has_ended_within(Timeout::zero())) return false;
  if (!tracked_ || list_ == nullptr) {
    const std::uint32_t ordinal = choose_ordinal(device_.handle);
    const ze_command_queue_desc_t queue_desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                             .ordinal = ordinal,
                                             .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    const ze_command_list_desc_t list_desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                           .commandQueueGroupOrdinal = ordinal};
    if (queue_ == nullptr &&
        next::create_queue(context_, device_.handle, &queue_desc, &queue_) != ZE_RESULT_SUCCESS)
      queue_ = nullptr;
    if (list_ == nullptr &&
        next::create_list(context_, device_.handle, &list_desc, &list_) != ZE_RESULT_SUCCESS)
      list_ = nullptr;
    if (queue_ != nullptr && !tracked_)
      best_effort([&] {
        tracked_ = work_.add(
            {.driver = device_.driver, .device = device_.handle, .queue = queue_, .is_layers_own = true});
      });
  }
  return tracked_ && list_ != nullptr && next::reset_list(list_) == ZE_RESULT_SUCCESS;
}

// Only after make_ready(), when no transfer can still write to the old memory.
std::span<std::byte> Copier::staging(Bytes size) {
  if (staging_.size() < size) staging_ = std::vector<std::byte>(std::bit_ceil(size));
  return std::span(staging_).first(size);
}

bool Copier::has_ended_within(Timeout timeout) {
  const auto wait = [&] { return next::synchronize_queue(queue_, timeout.count()); };
  if (latest_.ticket != 0 && work_.synchronize(*tracked_, wait) == ZE_RESULT_SUCCESS) latest_ = {};
  return latest_.ticket == 0;
}

// `block` is 0 for a transfer that touches none.
Transfer Copier::submit(Address block, Bytes size) {
  const auto transfer = std::make_shared<Recording>();
  if (block != 0) transfer->add({"", {}, {{{block}}}});
  const std::array<RecordingRef, 1> lists{transfer};
  const auto execute = [&](ze_fence_handle_t fence) { return next::execute(queue_, 1, &list_, fence); };
  if (next::close_list(list_) != ZE_RESULT_SUCCESS ||
      work_.execute(*tracked_, lists, nullptr, execute) != ZE_RESULT_SUCCESS)
    return Transfer::skipped;
  latest_ = {work_.progress().latest(), WorkMark::Scope::layers_own};
  if (!has_ended_within(shortest_timeout + size * timeout_per_byte)) return Transfer::stalled;
  // A list keeps the allocations that it names, and they may be freed next.
  next::reset_list(list_);
  return Transfer::done;
}

Transfer Copier::fill(Address block, std::span<const Range> ranges, std::byte value, Probe probe) {
  if (!is_usable(probe) || !make_ready()) return Transfer::skipped;
  pattern_ = value;
  Bytes size = 0;
  for (const Range& range : ranges) {
    if (range.size == 0) continue;
    size += range.size;
    if (next::append_fill(list_, pointer_to(range.base), &pattern_, 1, range.size, nullptr, 0, nullptr) !=
        ZE_RESULT_SUCCESS)
      return Transfer::skipped;
  }
  return submit(block, size);
}

Scan Copier::scan(Address block, Range range, std::byte expected, Probe probe) {
  if (!is_usable(probe)) return {Transfer::skipped};
  for (Bytes offset = 0; offset < range.size; offset += largest_piece) {
    if (!make_ready()) return {Transfer::skipped};
    const std::span piece = staging(std::min(largest_piece, range.size - offset));
    std::ranges::fill(piece, ~expected);
    if (next::append_copy(list_, piece.data(), pointer_to(range.base + offset), piece.size(), nullptr, 0,
                          nullptr) != ZE_RESULT_SUCCESS)
      return {Transfer::skipped};
    if (const Transfer transfer = submit(block, piece.size()); transfer != Transfer::done) return {transfer};
    if (const auto changed = first_difference(piece, expected))
      return {Transfer::done, range.base + offset + *changed};
  }
  return {};
}

// Intel's driver without hardware accepts every command and performs none. A timestamp that is written to the
// layer's own memory shows that, and also whether the engine is free. A copy would show it too, but some
// drivers first compile a kernel for that, which takes a tenth of a second.
bool Copier::is_usable(Probe probe) {
  if (state_ == State::works && probe == Probe::first_time_only) return true;
  if (!make_ready()) return false;
  const std::span stamp = staging(sizeof(std::uint64_t));
  constexpr std::byte unwritten{0xFF};
  std::ranges::fill(stamp, unwritten);
  if (next::append_timestamp(list_, reinterpret_cast<std::uint64_t*>(stamp.data()), nullptr, 0, nullptr) !=
          ZE_RESULT_SUCCESS ||
      submit(0, stamp.size()) != Transfer::done) {
    return false;
  }
  state_ = first_difference(stamp, unwritten) ? State::works : State::copies_do_nothing;
  return state_ == State::works;
}

}  // namespace zemem
