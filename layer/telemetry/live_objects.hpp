// Counts command lists, queues and other driver objects by the call site that created them. They hold memory,
// but no driver says how much.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnostics/diagnostics.hpp"
#include "provider/next.hpp"
#include "telemetry/site_table.hpp"

namespace zemem {

enum class ObjectKind : std::uint8_t { list, queue, event_pool, module, kernel };

class LiveObjects {
 public:
  // This many from one place, live at exit, are an object-leak.
  static constexpr std::uint64_t leaking_count = 100;
  // This many of one kind are worth naming when memory is short.
  static constexpr std::uint64_t numerous_count = 32;

  explicit LiveObjects(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  // With the caller's stack. Does not throw.
  void add(ObjectKind kind, const void* handle);
  ze_result_t destroy(ObjectKind kind, const void* handle, DriverCall in_driver);

  // A line for each kind that is numerous, the most numerous first.
  std::vector<std::string> describe_numerous();
  // Whether there are so many of one kind that they may be what fills a device.
  bool has_pile();
  void report_leaks();
  // The stacks that report_leaks() would look at now.
  std::set<StackId> places_of_piles();
  // The peak profile and the live profile of each kind that the program has used. Each object counts as one
  // byte, and the stack indices hold StackIds.
  std::vector<std::pair<std::string_view, snapshot::Profile>> profiles();
  // How often an object was created or destroyed.
  std::uint64_t change_count();
  void restart_in_child() { kinds_ = {}; }

 private:
  static constexpr std::size_t object_kind_count = 5;

  struct ObjectsOfKind {
    std::unordered_map<const void*, StackId> stacks;
    SiteTable sites;
    snapshot::Usage counts;
  };

  void count(ObjectsOfKind& objects, StackId stack, std::int64_t change);
  std::map<StackId, std::uint64_t> count_by_place(std::size_t kind);

  Diagnostics& diagnostics_;
  Lock lock_{LockRank::table};
  std::array<ObjectsOfKind, object_kind_count> kinds_;
  std::uint64_t change_count_ = 0;
};

}  // namespace zemem
