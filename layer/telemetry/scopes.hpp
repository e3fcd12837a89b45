// The scopes of zemem.h. Each follows only the blocks that are allocated while it is open, so its cost does
// not depend on how many were live before.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "heap/block.hpp"
#include "provider/statistics.hpp"

namespace zemem {

class Scopes {
 public:
  using Id = std::uint64_t;
  enum class Moment : std::uint8_t { now, peak };
  struct Site {
    StackId stack;
    Kind kind;
    Bytes bytes;
    std::uint64_t blocks;
  };

  // `statistics` is null before Level Zero has started. The others fail for an id that is not open.
  Id begin(Statistics* statistics);
  std::optional<Bytes> peak_of(Id id, Statistics* statistics);
  std::optional<std::vector<Site>> sites_of(Id id, Moment moment);
  bool end(Id id);

  // A block was allocated (bytes > 0) or freed. Throws bad_alloc.
  void add(const Block& block, std::int64_t bytes);

 private:
  struct Amount {
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
  };
  // A new peak copies nothing. Instead a site saves its amount when it first changes after a peak.
  struct Holder {
    bool is_on_device = false;
    Amount now;
    Amount saved;
    std::uint64_t saved_for_peak = 0;
  };
  struct Scope {
    void add(const Block& block, std::int64_t bytes);

    // From the statistics, which also count the blocks that have no stack.
    std::int64_t at_start = 0;
    std::int64_t highest = 0;
    // From the blocks that have a stack, to find the moment of the peak.
    Statistics::Level seen;
    std::uint64_t peak_count = 0;
    std::unordered_set<const void*> blocks;
    std::map<std::pair<StackId, Kind>, Holder> holders;
  };

  // Enters the latest peak in every open scope, and gives the bytes that are live now.
  std::int64_t update_peaks(Statistics* statistics);

  std::atomic<bool> has_any_{false};
  Lock lock_{LockRank::table};
  Id latest_ = 0;
  std::map<Id, Scope> open_;
};

// It is no part of the Runtime, because a scope can begin before Level Zero starts. It is never destroyed.
Scopes& open_scopes();

}  // namespace zemem
