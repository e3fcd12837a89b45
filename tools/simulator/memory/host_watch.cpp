#include "simulator/memory/host_watch.hpp"

#include <algorithm>
#include <utility>

namespace zemem::sim {

void HostWatch::count(Range pages, Range written, std::int64_t change) {
  const std::lock_guard hold(lock_);
  if (is_stopped_) return;
  Block& block = blocks_[pages.base];
  block.pages = pages;
  const std::pair key{written.base, written.size};
  if ((block.written[key] += change) == 0) block.written.erase(key);
  block.is_armed |= change > 0;
  update(block);
}

void HostWatch::forget(Range pages) {
  const std::lock_guard hold(lock_);
  blocks_.erase(pages.base);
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
  const auto has_it = [&](const auto& entry) {
    return entry.second > 0 && address - entry.first.first < entry.first.second;
  };
  // Another thread may have opened it since the fault. A fault with another cause comes back.
  if (!block->is_hidden || std::ranges::none_of(block->written, has_it))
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
    if (block.is_hidden) protection_.set_hidden(block.pages, {});
  }
  blocks_.clear();
  running_kernels_.clear();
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
  std::vector<Range> hidden;
  for (const auto& [pages, commands] : block.written) {
    if (commands > 0) hidden.push_back({pages.first, pages.second});
  }
  if (!block.is_armed || is_borrowed(block)) hidden.clear();
  if (std::exchange(block.is_hidden, !hidden.empty())) ++openings_;
  protection_.set_hidden(block.pages, std::move(hidden));
}

void HostWatch::update_blocks_at(std::span<const Address> addresses) {
  for (const Address address : addresses) {
    if (Block* block = find(address)) update(*block);
  }
}

}  // namespace zemem::sim
