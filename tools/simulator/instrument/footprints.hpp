// Makes a kernel mark the bytes of a block that it reads and writes, in a map that has a byte for each. The
// mark is the number of the access's line. Only the groups that the launch picks do that.
#pragma once

#include "simulator/instrument/provenance.hpp"

namespace zemem::sim::ir {

class FootprintMarks {
 public:
  // At the kernel's start.
  FootprintMarks(Builder& code, const Function& kernel, Provenance& provenance, BoundsPlan& plan);

  // For an access that is known to be in bounds.
  void mark(const MemoryAccess& access);

 private:
  Id map_of(Id object, FootprintMap which);
  std::uint8_t number_of_line();

  Builder& code_;
  const Function& kernel_;
  Provenance& provenance_;
  BoundsPlan& plan_;
  Id is_picked_ = 0;
  std::map<std::pair<std::size_t, FootprintMap>, Id> arguments_maps_;
};

}  // namespace zemem::sim::ir
