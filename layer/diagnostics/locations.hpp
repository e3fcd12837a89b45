// The code locations that stacks consist of. Each is stored once, and stays valid after its library is
// unloaded.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "support/lock.hpp"
#include "support/units.hpp"

namespace zemem {

// One build of an executable or a library.
struct ObjectFile {
  std::string path;     // empty for code outside any file
  std::string version;  // distinguishes it from other files that had or will have this path

  auto operator<=>(const ObjectFile&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// An address in machine code. It is symbolized only when a stack is shown.
struct CodeLocation {
  const ObjectFile* file;
  Address offset;

  auto operator<=>(const CodeLocation&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// A place whose name is known at once, such as a line of Python.
struct SourceLocation {
  std::string function;
  std::string file;
  std::uint32_t line = 0;

  auto operator<=>(const SourceLocation&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

using Location = std::variant<CodeLocation, SourceLocation>;

enum class LocationId : std::uint32_t { none = 0 };

class Locations {
 public:
  const ObjectFile* intern(ObjectFile file) {
    const LockGuard guard(lock_);
    return &*files_.insert(std::move(file)).first;
  }

  LocationId intern(Location location) {
    const LockGuard guard(lock_);
    // Reserves first, so that running out of memory cannot leave the two containers inconsistent.
    if (by_id_.size() == by_id_.capacity()) by_id_.reserve(2 * by_id_.size() + 1);
    const auto [stored, is_new] =
        ids_.emplace(std::move(location), static_cast<LocationId>(by_id_.size() + 1));
    if (is_new) by_id_.push_back(&stored->first);
    return stored->second;
  }

  const Location& at(LocationId id) {
    const LockGuard guard(lock_);
    return *by_id_.at(static_cast<std::size_t>(id) - 1);
  }

 private:
  Lock lock_{LockRank::stacks};
  std::set<ObjectFile> files_;
  std::map<Location, LocationId> ids_;
  std::vector<const Location*> by_id_;
};

}  // namespace zemem
