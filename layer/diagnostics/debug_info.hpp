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

// libdw opens files whenever it likes, and takes over 100 KiB of stack to read a line table. So make and use
// this inside run_with_own_descriptors. It maps what it opens, and never uses a descriptor again, except to
// close it at the end of a session; so no session is ever ended.
class DebugInfo {
 public:
  // It knows no names if the file is gone, or is no longer the one that was loaded.
  explicit DebugInfo(const ObjectFile& file);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // The calls that were inlined at this offset, innermost first, and then the function that holds them.
  snapshot::Stack frames_at(Address offset);

  // Once, on any thread, before the first of these is made.
  static void prepare_libraries();

 private:
  // libdw searches symbols and compilation units one by one, which is too slow for a framework's library.
  struct Index;

  // Takes the descriptor over. False if it is no ELF file.
  bool begin_session(int descriptor);

  std::string path_;
  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  std::unique_ptr<Index> index_;
};

}  // namespace zemem
