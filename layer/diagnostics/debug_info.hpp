// The names and lines of the code in one ELF file, read with libdw.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "diagnostics/locations.hpp"
#include "format/snapshot.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace zemem {

// libdw opens files at any time, and takes over 100 KiB of stack to read a line table. So create and use a
// DebugInfo only inside run_with_own_descriptors. libdw maps the files that it opens, and uses their
// descriptors again only to close them when a session ends. That is why no session is ever ended.
class DebugInfo {
 public:
  // If the file is gone, or is no longer the one that was loaded, the object finds no names.
  explicit DebugInfo(const ObjectFile& file);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // The calls that were inlined at this offset, innermost first, and then the function that holds them.
  snapshot::Stack frames_at(Address offset);

  // Call this once, on any thread, before the first DebugInfo is created.
  static void prepare_libraries();

 private:
  // libdw searches symbols and compilation units one by one, which is too slow for a framework's library.
  struct Index;

  // Takes ownership of the descriptor. Returns false if it is not an ELF file.
  bool begin_session(int descriptor);

  std::string path_;
  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  std::unique_ptr<Index> index_;
};

}  // namespace zemem
