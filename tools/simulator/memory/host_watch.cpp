#include "simulator/memory/host_watch.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace zemem::sim {
namespace {

// Hiding may take a hundredth of the time, and 5 ms of it may be spent ahead. What it costs other threads,
// and the windows of copies, come on top.
constexpr int hiding_share_divisor = 100;
constexpr auto hiding_debt = std::chrono::milliseconds(5) * hiding_share_divisor;
constexpr std::uint64_t sure_commands_per_site = 4;
// A block is hidden again after each kernel that has borrowed it.
constexpr std::uint32_t hidings_per_sure_command = 4;

// Unlike the wall clock, this stands still while a busy machine runs something else.
std::chrono::nanoseconds time_of_this_thread() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

void HostWatch::watch(Range pages, std::uint32_t site) {
  const std::lock_guard hold(lock_);
  if (is_stopped_) return;
  Block& block = block_of(pages);
  if (++block.commands_by_site[site] <= sure_commands_per_site) block.free_hidings = hidings_per_sure_command;
  block.is_armed = ++block.commands > 0;
  update(block);
}

void HostWatch::unwatch(Range pages) {
  const std::lock_guard hold(lock_);
  Block& block = block_of(pages);
  if (--block.commands <= 0) block.is_armed = false;
  update(block);
}

void HostWatch::forget(Range pages) {
  const std::lock_guard hold(lock_);
  blocks_.erase(pages.base);
}

bool HostWatch::is_any_armed(std::span<const Address> addresses) {
  const std::lock_guard hold(lock_);
  return std::ranges::any_of(addresses, [&](Address address) {
    const Block* block = find(address);
    return block != nullptr && block->is_armed;
  });
}

void HostWatch::kernel_starts(std::span<const Address> argument_words) {
  const std::lock_guard hold(lock_);
  running_kernels_.push_back(argument_words);
  update_blocks_at(argument_words);
}

void HostWatch::kernel_ends(std::span<const Address> argument_words) {
  const std::lock_guard hold(lock_);
  running_kernels_.erase(
      std::ranges::find(running_kernels_, argument_words.data(), [](auto words) { return words.data(); }));
  if (running_kernels_.empty()) update_blocks_at(std::exchange(kernel_faults_, {}));
  update_blocks_at(argument_words);
}

HostWatch::Verdict HostWatch::on_fault(Address address, bool is_surely_host) {
  thread_local std::uint64_t openings_seen = 0;
  const std::lock_guard hold(lock_);
  Block* block = find(address);
  if (block == nullptr) return Verdict::unrelated;
  // Another thread may have opened it since the fault. A fault with another cause comes back.
  if (!block->is_hidden)
    return std::exchange(openings_seen, openings_) != openings_ ? Verdict::try_again : Verdict::unrelated;
  const bool is_host = is_surely_host || running_kernels_.empty();
  if (is_host) {
    block->is_armed = false;
  } else {
    kernel_faults_.push_back(address);
  }
  update(*block);
  return is_host ? Verdict::host_touch : Verdict::try_again;
}

void HostWatch::stop_in_child() {
  new (&lock_) std::mutex;
  is_stopped_ = true;
  for (const auto& [base, block] : blocks_) {
    if (block.is_hidden) protection_.set_hidden(block.pages, false);
  }
  blocks_.clear();
  running_kernels_.clear();
}

HostWatch::Block& HostWatch::block_of(Range pages) {
  Block& block = blocks_[pages.base];
  block.pages = pages;
  return block;
}

HostWatch::Block* HostWatch::find(Address address) {
  auto entry = blocks_.upper_bound(address);
  if (entry == blocks_.begin()) return nullptr;
  Block& block = (--entry)->second;
  return block.pages.contains(address) ? &block : nullptr;
}

bool HostWatch::is_borrowed(const Block& block) const {
  const auto names_it = [&](std::span<const Address> addresses) {
    return std::ranges::any_of(addresses, [&](Address address) { return block.pages.contains(address); });
  };
  return std::ranges::any_of(running_kernels_, names_it) || names_it(kernel_faults_);
}

void HostWatch::update(Block& block) {
  const bool hides = block.is_armed && !is_borrowed(block);
  if (hides == block.is_hidden) return;
  const Clock::time_point now = Clock::now();
  if (hides && block.free_hidings != 0) {
    --block.free_hidings;
  } else if (hides && paid_until_ > now + hiding_debt) {
    block.is_armed = false;
    return;
  }
  const auto start = time_of_this_thread();
  protection_.set_hidden(block.pages, hides);
  block.is_hidden = hides;
  if (!hides) ++openings_;
  paid_until_ = std::max(paid_until_, now) + (time_of_this_thread() - start) * hiding_share_divisor;
}

void HostWatch::update_blocks_at(std::span<const Address> addresses) {
  for (const Address address : addresses) {
    if (Block* block = find(address)) update(*block);
  }
}

}  // namespace zemem::sim
