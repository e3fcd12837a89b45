// Counts, by the place that created them, the objects that hold memory whose size no driver tells.
#pragma once

#include <map>
#include <unordered_map>

#include "diagnostics/diagnostics.hpp"
#include "provider/next.hpp"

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
  void restart_in_child() { stacks_ = {}; }

 private:
  static constexpr std::size_t object_kind_count = 5;

  std::map<StackId, std::uint64_t> count_by_place(std::size_t kind);

  Diagnostics& diagnostics_;
  Lock lock_{LockRank::table};
  std::array<std::unordered_map<const void*, StackId>, object_kind_count> stacks_;
};

}  // namespace zemem
