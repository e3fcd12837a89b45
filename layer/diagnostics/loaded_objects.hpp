// The executable and the libraries that the process has loaded.
#pragma once

#include <link.h>

#include <span>
#include <string>
#include <vector>

#include "diagnostics/locations.hpp"

namespace zemem {

// How a stack treats the frames of a loaded object.
enum class ObjectRole : std::uint8_t {
  ordinary,
  plumbing,            // zemem, the loader and similar libraries
  interpreter,         // Python, and nothing else
  embeds_interpreter,  // a program that has Python linked into it
};

// Its pointers are valid only while the object stays loaded. That is certain while it has a frame on the
// caller's stack.
struct LoadedObject {
  Range addresses;
  Address bias = 0;  // added to the addresses in its file
  std::string name;  // as the dynamic linker has it: maybe relative, and empty for the executable
  std::span<const ElfW(Phdr)> segments;
  // These two are set by whoever first needs them.
  const ObjectFile* file = nullptr;
  ObjectRole role = ObjectRole::ordinary;

  ObjectFile identify() const;
  // The address of a symbol that this object exports, or 0. This avoids dlsym, which would wait for any
  // running constructor, while that constructor may be waiting for one of the layer's locks.
  Address find_symbol(std::string_view wanted) const;
};

// An ObjectFile's version: its build id, or for a file without one, its inode and time of change.
std::string object_version(std::span<const unsigned char> build_id, const std::string& path);

// Whether the name of a loaded file starts with one of these.
bool is_any_library_loaded(std::initializer_list<std::string_view> prefixes);

class LoadedObjects {
 public:
  // Rereads the dynamic linker's list. Returns true if an object whose `file` was set has been unloaded since
  // the last call.
  bool update();
  LoadedObject* find(Address address);

 private:
  std::vector<LoadedObject> objects_;  // by address
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

}  // namespace zemem
