// Call stacks, stored once each as library and offset.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/lock.hpp"
#include "support/units.hpp"

namespace zemem {

enum class StackId : std::uint32_t { none = 0 };

// Stays meaningful after the library is unloaded.
struct CodeLocation {
  const std::string* library;  // empty for code outside any file
  Address offset;

  auto operator<=>(const CodeLocation&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

class StackDepot {
 public:
  // The caller's stack, without the frames of the layer and the loader. None if it cannot be stored.
  StackId capture();
  std::span<const CodeLocation> locations(StackId stack);

 private:
  using Locations = std::vector<CodeLocation>;
  static constexpr std::size_t deepest = 32;
  static constexpr std::size_t most_stacks = std::size_t{1} << 18;

  // Held while unwinding, so that fork never copies the unwinder's or the dynamic linker's lock taken.
  struct alignas(64) Stripe {
    Lock lock{LockRank::unwinder};
  };

  StackId intern(std::uint64_t hash, std::span<void* const> returns);

  std::array<Stripe, 16> stripes_;
  Lock lock_{LockRank::stacks};
  std::unordered_map<std::uint64_t, StackId> by_hash_;
  std::map<Locations, StackId> by_locations_;
  std::vector<const Locations*> stacks_;
  std::set<std::string> libraries_;
};

}  // namespace zemem
