#include "check/copier.hpp"

#include <algorithm>
#include <cstring>

#include "driver/next.hpp"
#include "driver/query.hpp"

namespace zemem {
namespace {

constexpr std::uint64_t patience_nanoseconds = 200'000'000;
// A large fill is slow, not stalled. This allows for a device that writes only 1 GB a second.
constexpr std::uint64_t nanoseconds_per_byte = 1;
constexpr Bytes staging_size = 1 * MiB;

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

void Copier::open(ze_context_handle_t context, const Device& device) {
  const LockGuard guard(lock_);
  staging_.resize(staging_size);
  context_ = context;
  device_ = &device;
  state_ = State::untried;
}

void Copier::close() {
  const LockGuard guard(lock_);
  // What is still in flight keeps its queue, its list and the staging memory.
  if (!settle(patience_nanoseconds)) return abandon();
  if (list_ != nullptr) next::destroy_list(list_);
  if (queue_ != nullptr) next::destroy_queue(queue_);
  context_ = nullptr;
  device_ = nullptr;
  queue_ = nullptr;
  list_ = nullptr;
}

bool Copier::settle(std::uint64_t nanoseconds) {
  if (is_stalled_ && next::synchronize_queue(queue_, nanoseconds) == ZE_RESULT_SUCCESS) is_stalled_ = false;
  return !is_stalled_;
}

bool Copier::is_settled() {
  const LockGuard guard(lock_);
  return settle(0);
}

bool Copier::make_ready() {
  if (context_ == nullptr || copies_do_nothing() || !settle(0)) return false;
  if (queue_ == nullptr || list_ == nullptr) {
    const std::uint32_t ordinal = choose_ordinal(device_->handle);
    const ze_command_queue_desc_t queue_desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                             .ordinal = ordinal,
                                             .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    const ze_command_list_desc_t list_desc{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                           .commandQueueGroupOrdinal = ordinal};
    if (queue_ == nullptr &&
        next::create_queue(context_, device_->handle, &queue_desc, &queue_) != ZE_RESULT_SUCCESS)
      queue_ = nullptr;
    if (list_ == nullptr &&
        next::create_list(context_, device_->handle, &list_desc, &list_) != ZE_RESULT_SUCCESS)
      list_ = nullptr;
  }
  return queue_ != nullptr && list_ != nullptr && next::reset_list(list_) == ZE_RESULT_SUCCESS;
}

Transfer Copier::submit(Bytes size) {
  if (next::close_list(list_) != ZE_RESULT_SUCCESS ||
      next::execute(queue_, 1, &list_, nullptr) != ZE_RESULT_SUCCESS)
    return Transfer::skipped;
  is_stalled_ = true;
  if (!settle(patience_nanoseconds + size * nanoseconds_per_byte)) return Transfer::stalled;
  // A list keeps the allocations that it names, and they may be freed next.
  next::reset_list(list_);
  return Transfer::done;
}

Transfer Copier::fill_locked(std::span<const Range> ranges, std::byte value) {
  if (!make_ready()) return Transfer::skipped;
  pattern_ = value;
  Bytes size = 0;
  for (const Range& range : ranges) {
    if (range.size == 0) continue;
    size += range.size;
    if (next::append_fill(list_, pointer_to(range.base), &pattern_, 1, range.size, nullptr, 0, nullptr) !=
        ZE_RESULT_SUCCESS)
      return Transfer::skipped;
  }
  return submit(size);
}

Scan Copier::scan_locked(Range range, std::byte expected) {
  for (Bytes offset = 0; offset < range.size; offset += staging_size) {
    if (!make_ready()) return {Transfer::skipped};
    const std::span piece(staging_.data(), std::min(staging_size, range.size - offset));
    std::ranges::fill(piece, ~expected);
    if (next::append_copy(list_, piece.data(), pointer_to(range.base + offset), piece.size(), nullptr, 0,
                          nullptr) != ZE_RESULT_SUCCESS)
      return {Transfer::skipped};
    if (const Transfer transfer = submit(piece.size()); transfer != Transfer::done) return {transfer};
    if (const auto changed = first_difference(piece, expected))
      return {Transfer::done, range.base + offset + *changed};
  }
  return {};
}

// Intel's driver without hardware accepts every copy and performs none. A copy between two host buffers
// shows that without touching the program's memory, and also whether the engine is free.
bool Copier::is_proven(Stake stake) {
  if (state_ == State::works && stake == Stake::little) return true;
  if (!make_ready()) return false;
  constexpr Bytes apart = staging_size / 2;
  staging_[0] = std::byte{0};
  staging_[apart] = std::byte{1};
  if (next::append_copy(list_, staging_.data(), &staging_[apart], 1, nullptr, 0, nullptr) !=
          ZE_RESULT_SUCCESS ||
      submit(1) != Transfer::done) {
    return false;
  }
  state_ = staging_[0] == staging_[apart] ? State::works : State::copies_do_nothing;
  return state_ == State::works;
}

Transfer Copier::fill(std::span<const Range> ranges, std::byte value, Stake stake) {
  const LockGuard guard(lock_);
  return is_proven(stake) ? fill_locked(ranges, value) : Transfer::skipped;
}

Scan Copier::scan(Range range, std::byte expected, Stake stake) {
  const LockGuard guard(lock_);
  return is_proven(stake) ? scan_locked(range, expected) : Scan{Transfer::skipped};
}

}  // namespace zemem
