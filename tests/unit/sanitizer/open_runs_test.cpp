// Random graphs of fills and copies, against a plain model that keeps each command's set of predecessors.
#include "sanitizer/open_runs.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <set>

namespace zemem {
namespace {

using CommandSet = std::bitset<chain_count>;
using CommandPairs = std::set<std::pair<std::size_t, std::size_t>>;

class RandomCommands {
 public:
  explicit RandomCommands(unsigned seed) : random_(seed) {
    for (std::size_t index = 0; index < 3; ++index)
      lists_.emplace_back(QueueDescription{.is_in_order = random_() % 2 == 0});
  }

  void step() {
    const std::size_t list = random_() % lists_.size();
    if (random_() % 8 == 0) {
      wait(order_.clock_of(lists_[list]), all_of_list_[list]);
    } else if (random_() % 8 == 0 && !commands_.empty()) {
      const std::size_t awaited = random_() % commands_.size();
      wait(order_.clock_of_event(event_of(awaited)).value_or(Clock{}), through_[awaited]);
    } else {
      append(list);
    }
  }

  bool is_full() const { return commands_.size() == chain_count; }

  CommandPairs expected, found;

 private:
  static ze_event_handle_t event_of(std::size_t command) {
    return static_cast<ze_event_handle_t>(pointer_to(command + 1));
  }

  void wait(const Clock& clock, CommandSet awaited) {
    order_.note_host_wait(clock);
    runs_.close(order_.host(), false);
    host_ |= awaited;
  }

  ExactAccess random_access(bool is_write) {
    const Address block = 4096 * (1 + random_() % 3);
    return {{block + random_() % 24, 1 + random_() % 8}, block, is_write};
  }

  void append(std::size_t list) {
    const std::size_t own = commands_.size();
    const bool is_barrier = random_() % 8 == 0, is_in_order = lists_[list].description.is_in_order;
    auto command =
        std::make_shared<Command>(is_barrier ? "zeCommandListAppendBarrier" : "zeCommandListAppendMemoryCopy",
                                  Signals{event_of(own)}, MemoryUse{});
    command->appended_at = static_cast<StackId>(own);
    if (!is_barrier) command->memory.transfers = {random_access(true), random_access(false)};
    CommandSet before = host_ | (is_barrier || is_in_order ? all_of_list_[list] : floor_[list]);
    while (own != 0 && random_() % 2 == 0) {
      const std::size_t other = random_() % own;
      command->waits.push_back(event_of(other));
      before |= through_[other];
    }
    for (std::size_t other = 0; other < own; ++other) {
      for (const ExactAccess& one : commands_[other]->memory.transfers) {
        for (const ExactAccess& two : command->memory.transfers) {
          if (!before[other] && one.range.overlaps(two.range) && (one.is_write || two.is_write))
            expected.emplace(other, own);
        }
      }
    }
    through_.push_back(before.set(own));
    all_of_list_[list] |= before;
    if (is_barrier) floor_[list] |= before;
    commands_.push_back(command);

    order_.submit(
        lists_[list], {}, command, nullptr,
        [&](const auto& one, OrderPoint point, const Clock& clock) { runs_.add(one, point, clock, false); });
    for (const Conflict& conflict : runs_.take_consequences().conflicts)
      found.emplace(static_cast<std::size_t>(conflict.earlier.submitted_at),
                    static_cast<std::size_t>(conflict.later.submitted_at));
  }

  std::mt19937 random_;
  std::deque<WorkQueue> lists_;
  ProgramOrder order_;
  OpenRuns runs_;
  std::vector<std::shared_ptr<const Command>> commands_;
  std::vector<CommandSet> through_;  // each command, and all that comes before it
  std::array<CommandSet, 3> all_of_list_, floor_;
  CommandSet host_;
};

TEST(OpenRuns, ConflictExactlyWhereThePlainModelHasNoOrder) {
  std::size_t conflicts = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomCommands graph(seed);
    while (!graph.is_full()) graph.step();
    ASSERT_EQ(graph.found, graph.expected) << "seed " << seed;
    conflicts += graph.expected.size();
  }
  EXPECT_GT(conflicts, 1000U);
}

TEST(OpenRuns, KeepABoundedNumberOfCommandsThatNobodyWaitsFor) {
  WorkQueue list({.is_in_order = true});
  ProgramOrder order;
  OpenRuns runs;
  const auto command = std::make_shared<Command>("zeCommandListAppendMemoryFill", Signals{},
                                                 MemoryUse{.transfers = {{{4096, 64}, 4096, true}}});
  std::int64_t watched = 0;
  for (int count = 0; count < 20'000; ++count) {
    order.submit(list, {}, command, nullptr, [&](const auto& one, OrderPoint point, const Clock& clock) {
      runs.add(one, point, clock, true);
    });
    const OpenRuns::Consequences consequences = runs.take_consequences();
    ASSERT_TRUE(consequences.conflicts.empty());
    watched += std::ssize(consequences.to_watch) - std::ssize(consequences.to_unwatch);
  }
  EXPECT_EQ(watched, 256);
}

}  // namespace
}  // namespace zemem
