// One large lazy mapping, handed out in runs of pages: untouched memory costs nothing, and a million
// allocations stay far below vm.max_map_count.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "support/units.hpp"

namespace zemem::sim {

inline constexpr Bytes page_size = 4 * KiB;

// Zeroes that take no memory until they are written. Null if there is no room.
void* map_lazily(void* where, Bytes size, int flags);

class Arena {
 public:
  Arena();
  // Hands out parts of memory that is mapped already.
  explicit Arena(Range whole) : whole_(whole) { add_run(whole); }

  Range whole() const { return whole_; }
  // The smallest free run that fits, so a freed address comes back at once.
  std::optional<Range> take(Bytes size, Bytes alignment);
  // The pages that directly follow everything in use.
  std::optional<Range> take_last(Bytes size);
  // The pages read as zero afterwards.
  void give_back(Range pages);
  // The same, but the bytes stay as they are.
  void mark_free(Range pages);

  bool is_free(Address address) const;

  static bool map_file(Range pages, int file, Bytes offset);
  // Fills pages without taking memory for them. unmap_file() ends that.
  static bool fill_lazily(Range pages, std::byte value);
  static void unmap_file(Range pages);
  // A file of zeroes in memory, or -1.
  static int create_file(Bytes size);

 private:
  Range cut(Range run, Range pages);
  void add_run(Range run);
  void remove_run(Range run);

  Range whole_;
  std::map<Address, Bytes> by_address_;
  std::set<std::pair<Bytes, Address>> by_size_;
};

}  // namespace zemem::sim
