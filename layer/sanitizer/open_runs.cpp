#include "sanitizer/open_runs.hpp"

#include "frameworks/table.hpp"

namespace zemem {
namespace {

// These keep the memory flat in a program that never waits. The oldest entries go first.
constexpr std::size_t most_runs_of_chain = 1024, most_users_of_block = 32, most_host_ranges = 256;
constexpr std::size_t most_incomplete_launches = 65'536, most_peers = 256;
constexpr std::size_t most_watched_runs = 256, most_watched_ranges = 64;
// A host may poll for a write that is as small as this.
constexpr Bytes largest_flag = 8;

bool share_signals(std::span<const guards::SignalBlock> one, std::span<const guards::SignalBlock> other) {
  // Through a block that the host can poll, a kernel may be ordered with anything.
  const auto is_polled = &guards::SignalBlock::is_host_visible;
  return std::ranges::any_of(one, is_polled) || std::ranges::any_of(other, is_polled) ||
         std::ranges::find_first_of(one, other, {}, &guards::SignalBlock::base, &guards::SignalBlock::base) !=
             one.end();
}

}  // namespace

void OpenRuns::add(const std::shared_ptr<const Command>& command, OrderPoint point, const Clock& before,
                   bool is_watched) {
  const MemoryUse& memory = command->memory;
  if (memory.transfers.empty() && memory.launch == 0) return;
  const auto run = std::make_shared<Run>(
      Run{point, {.name = std::string(command->function), .submitted_at = command->appended_at}});
  for (const ExactAccess& transfer : memory.transfers) {
    const ByteUse use{transfer.range, transfer.is_write ? guards::Access::write : guards::Access::read};
    run->uses.push_back(use);
    run->blocks.push_back(transfer.block);
    if (transfer.is_write && transfer.range.size <= largest_flag && !transfer.is_on_device)
      end_watches_before(point);
    if (transfer.is_ordinary) add_host_range(run, use);
  }
  std::ranges::sort(run->uses, {}, [](const ByteUse& use) { return use.range.base; });
  if (memory.launch != 0) {
    run->party.kind = Party::Kind::kernel;
    run->is_complete = false;
    for (const NamedBlock& block : memory.blocks) run->blocks.push_back(block.base);
    incomplete_[run->tag = memory.launch].push_back(run);
    if (incomplete_.size() > most_incomplete_launches) {
      for (const RunRef& oldest : incomplete_.begin()->second) oldest->peers.clear();
      incomplete_.erase(incomplete_.begin());
    }
  }
  std::ranges::sort(run->blocks);
  run->blocks.erase(std::unique(run->blocks.begin(), run->blocks.end()), run->blocks.end());
  if (is_watched) {
    if (watched_.size() == most_watched_runs) end_watch(*RunRef(watched_.front()));
    watched_.push_back(run);
    run->is_watched = true;
    watch_writes(*run);
  }

  std::vector<RunRef> unordered;
  for (const Address block : run->blocks) {
    std::vector<RunRef>& users = users_[block];
    std::ranges::copy_if(users, std::back_inserter(unordered), [&](const RunRef& user) {
      return !before.includes(user->point) && std::ranges::count(unordered, user) == 0;
    });
    if (users.size() == most_users_of_block) users.erase(users.begin());
    users.push_back(run);
  }
  for (const RunRef& earlier : unordered) pair(earlier, run);

  std::deque<RunRef>& chain = chains_[point.chain];
  chain.push_back(run);
  if (chain.size() <= most_runs_of_chain) return;
  retire(*chain.front());
  chain.pop_front();
}

void OpenRuns::watch_writes(Run& run) {
  if (!run.is_watched || share_signals(run.signal_blocks, {})) return;
  std::vector<Range> written;
  for (const ByteUse& use : run.uses) {
    if (use.access != guards::Access::write ||
        (run.party.kind != Party::Kind::kernel && use.range.size <= largest_flag))
      continue;
    if (written.empty() || written.back().end() < use.range.base) written.push_back(use.range);
    written.back().size = std::max(written.back().size, use.range.end() - written.back().base);
  }
  std::ranges::sort(written, std::greater(), &Range::size);
  written.resize(std::min(written.size(), most_watched_ranges));
  std::ranges::copy(written, std::back_inserter(consequences_.to_watch));
  run.watched = std::move(written);
}

void OpenRuns::end_watch(Run& run) {
  if (!std::exchange(run.is_watched, false)) return;
  std::ranges::copy(std::exchange(run.watched, {}), std::back_inserter(consequences_.to_unwatch));
  std::erase_if(watched_, [&](const RunRef& one) { return one.get() == &run; });
}

// The command at this point may set a flag that the host polls, and so tell it that earlier commands have
// ended.
void OpenRuns::end_watches_before(OrderPoint point) {
  for (HostRange& source : host_ranges_) {
    if (source.run->point.position < point.position) source.checksum.reset();
  }
  while (!watched_.empty() && watched_.front()->point.position < point.position)
    end_watch(*RunRef(watched_.front()));
}

void OpenRuns::forget_block(Range block) {
  users_.erase(block.base);
  for (const RunRef& run : watched_) {
    std::erase_if(run->watched, [&](Range written) {
      if (written.overlaps(block)) consequences_.to_unwatch.push_back(written);
      return written.overlaps(block);
    });
  }
}

void OpenRuns::pair(const RunRef& earlier, const RunRef& later) {
  if (earlier->is_complete && later->is_complete) return judge(*earlier, *later);
  if (!earlier->is_complete && earlier->peers.size() < most_peers) earlier->peers.push_back(later);
  if (!later->is_complete && later->peers.size() < most_peers) later->peers.push_back(earlier);
}

void OpenRuns::judge(const Run& one, const Run& other) {
  const bool is_in_order = one.point.position < other.point.position;
  const Run& earlier = is_in_order ? one : other;
  const Run& later = is_in_order ? other : one;
  if (share_signals(earlier.signal_blocks, later.signal_blocks)) return;
  std::vector<ByteUse> uses;
  const bool is_hosts = later.party.kind == Party::Kind::host;
  if (is_hosts) {
    std::ranges::copy_if(earlier.uses, std::back_inserter(uses), [&](const ByteUse& use) {
      return use.access == guards::Access::write &&
             (earlier.party.kind == Party::Kind::kernel || use.range.size > largest_flag);
    });
  }
  if (const auto found = find_conflict(is_hosts ? uses : earlier.uses, later.uses))
    consequences_.conflicts.push_back({earlier.party, later.party, found->first, found->second});
}

bool OpenRuns::start(guards::StartingLaunch launch) {
  const auto runs = incomplete_.find(launch.tag);
  if (runs == incomplete_.end()) return false;
  const Run& run = *runs->second.front();
  if (launch.names_host_block && launch.may_signal) end_watches_before(run.point);
  return !run.peers.empty() || (run.is_watched && launch.names_host_block);
}

// The runs of one recorded launch end in the order of their submission.
void OpenRuns::complete(guards::LaunchTag tag, KernelBytes bytes) {
  const auto runs = incomplete_.find(tag);
  if (runs == incomplete_.end()) return;
  const RunRef run = runs->second.front();
  runs->second.pop_front();
  if (runs->second.empty()) incomplete_.erase(runs);
  run->is_complete = true;
  run->party.name = std::move(bytes.name);
  run->uses = std::move(bytes.uses);
  run->signal_blocks = std::move(bytes.signal_blocks);
  if (contains_any(run->party.name, frameworks::sycl.fill_kernels) && run->uses.size() == 1 &&
      run->uses.front().range.size <= largest_flag)
    end_watches_before({run->point.chain, run->point.position + 1});
  watch_writes(*run);
  for (const RunRef& peer : std::exchange(run->peers, {})) {
    if (peer->is_complete) judge(*run, *peer);
  }
}

void OpenRuns::add_host_use(Address block, const Party& host, ByteUse use) {
  const auto users = users_.find(block);
  if (users == users_.end()) return;
  const auto own = std::make_shared<Run>(Run{.point = {0, UINT64_MAX}, .party = host, .uses = {use}});
  for (const RunRef& user : users->second) {
    if (user->is_watched || host.kind == Party::Kind::free) pair(user, own);
  }
}

// The bytes of a copy's source must stay as they are, unless another command writes them.
void OpenRuns::add_host_range(const RunRef& run, ByteUse use) {
  bool is_written = has_forgotten_writers_ || use.access == guards::Access::write;
  for (HostRange& other : host_ranges_) {
    if (!other.use.range.overlaps(use.range)) continue;
    is_written |= other.use.access == guards::Access::write;
    if (use.access == guards::Access::write) other.checksum.reset();
  }
  host_ranges_.push_back({run, use, is_written ? std::nullopt : std::optional(checksum_of(use.range))});
  if (host_ranges_.size() <= most_host_ranges) return;
  if (host_ranges_.front().use.access == guards::Access::write) {
    forgotten_writers_.add(host_ranges_.front().run->point);
    has_forgotten_writers_ = true;
  }
  host_ranges_.pop_front();
}

void OpenRuns::retire(Run& run) {
  for (const Address block : run.blocks) {
    const auto users = users_.find(block);
    if (users == users_.end()) continue;
    std::erase_if(users->second, [&](const RunRef& user) { return user.get() == &run; });
    if (users->second.empty()) users_.erase(users);
  }
  end_watch(run);
}

void OpenRuns::close(const Clock& awaited, bool is_assumed) {
  bool has_open_writer = false;
  for (std::size_t index = 0; index < chain_count; ++index) {
    std::deque<RunRef>& chain = chains_[index];
    for (; !chain.empty() && awaited.includes(chain.front()->point); chain.pop_front())
      retire(*chain.front());
    has_open_writer |= !awaited.includes({index, forgotten_writers_.position_in(index)});
  }
  has_forgotten_writers_ = has_open_writer;
  std::erase_if(host_ranges_, [&](const HostRange& source) {
    if (!awaited.includes(source.run->point)) return false;
    if (!is_assumed && source.checksum && source.checksum != checksum_of(source.use.range))
      consequences_.conflicts.push_back(
          {source.run->party, {Party::Kind::host}, source.use, source.use, true});
    return true;
  });
}

}  // namespace zemem
