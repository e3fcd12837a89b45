// The executable and the libraries that the process has loaded.
#pragma once

#include <link.h>

#include <span>
#include <string>
#include <vector>

#include "diagnostics/locations.hpp"

namespace zemem {

// Its pointers are good only while it stays loaded, as it does while it has a frame on the caller's stack.
struct LoadedObject {
  Range addresses;
  Address bias = 0;       // added to the addresses in its file
  const char* name = "";  // as the dynamic linker has it: maybe relative, and empty for the executable
  std::span<const ElfW(Phdr)> segments;
  const ObjectFile* file = nullptr;  // set by whoever first needs it

  ObjectFile identify() const;
};

// An ObjectFile's version: its build id, or for a file without one, its inode and time of change.
std::string object_version(std::span<const unsigned char> build_id, const std::string& path);

class LoadedObjects {
 public:
  // Catches up with the dynamic linker. True if a library has been unloaded since the last call.
  bool update();
  LoadedObject* find(Address address);

 private:
  std::vector<LoadedObject> objects_;  // by address
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

}  // namespace zemem
