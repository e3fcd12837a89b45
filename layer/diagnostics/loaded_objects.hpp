// The executable and the libraries that the process has loaded.
#pragma once

#include <link.h>

#include <span>
#include <string>
#include <vector>

#include "diagnostics/locations.hpp"

namespace zemem {

// What an object's frames mean to a stack.
enum class ObjectRole : std::uint8_t {
  ordinary,
  plumbing,            // zemem, the loader and their kin
  interpreter,         // Python, and nothing else
  embeds_interpreter,  // a program that has Python linked into it
};

// Its pointers are good only while it stays loaded, as it does while it has a frame on the caller's stack.
struct LoadedObject {
  Range addresses;
  Address bias = 0;  // added to the addresses in its file
  std::string name;  // as the dynamic linker has it: maybe relative, and empty for the executable
  std::span<const ElfW(Phdr)> segments;
  // These two are set by whoever first needs them.
  const ObjectFile* file = nullptr;
  ObjectRole role = ObjectRole::ordinary;

  ObjectFile identify() const;
  // The address of a symbol that this object exports, or 0. dlsym would wait for any running constructor,
  // and that may be waiting for one of the layer's locks.
  Address find_symbol(std::string_view wanted) const;
};

// An ObjectFile's version: its build id, or for a file without one, its inode and time of change.
std::string object_version(std::span<const unsigned char> build_id, const std::string& path);

// Whether the name of a loaded file starts with one of these.
bool is_any_library_loaded(std::initializer_list<std::string_view> prefixes);

class LoadedObjects {
 public:
  // Catches up with the dynamic linker. True if an object whose `file` was set has gone since the last call.
  bool update();
  LoadedObject* find(Address address);

 private:
  std::vector<LoadedObject> objects_;  // by address
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

}  // namespace zemem
