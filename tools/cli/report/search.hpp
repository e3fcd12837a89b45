// Finds the blocks of one report that lie at and around an address.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

inline constexpr Bytes fault_page_size = 4 * KiB;
inline constexpr Bytes neighbourhood = 2 * MiB;  // a block further away is not "next to" an address

// Hexadecimal, with or without 0x. Throws BadValue.
Address parse_address(std::string_view text);

// A listed block, or a slot of a slab whose block the report does not list.
struct Match {
  Range range;
  bool live = false;
  Address sought = 0;                      // the typed address, with this block's top bits
  const snapshot::Block* block = nullptr;  // null for a slot, which has pool and slab set
  const snapshot::Pool* pool = nullptr;
  const snapshot::Slab* slab = nullptr;

  // From the sought address to the block: 0 inside it, and 1 for the first byte before or after it.
  Bytes distance() const;
};

// What lies at and around an address. Its pointers point into the report that was searched.
struct Surroundings {
  std::vector<Match> at;  // live first, then freed, newest first
  std::optional<Match> below;
  std::optional<Match> above;
  std::vector<Match> in_page;  // the first few that begin above a page-aligned address, in its page
  std::size_t all_in_page = 0;
  const snapshot::Slab* slab = nullptr;  // the slab that contains the address, if any
  std::vector<const snapshot::Call*> calls;
};

Surroundings search(const snapshot::Report& report, Address typed);

}  // namespace zemem::cli::reports
