// Finds the memory that a pointer was made for, when a kernel has got or loaded it.
#pragma once

#include <map>
#include <mutex>

#include "simulator/kernels/footprint_maps.hpp"

namespace zemem::sim {

// Serves one launch, on any thread and without the simulator's lock.
class PointerOrigins {
 public:
  // With `maps`, each block that is found gets its own.
  explicit PointerOrigins(const Launch& launch, FootprintMaps* maps = nullptr);

  // `is_from_host` says that the kernel cannot have made the pointer itself. The result lives as long as
  // this.
  const MemoryObject& find(Address pointer, bool is_from_host);

  struct OfArgument {
    MemoryObject object;
    ArgumentFacts facts;
  };
  OfArgument of_argument(ArgumentPointer place);

 private:
  MemoryObject look_up(Address pointer, bool is_from_host) const;
  bool is_argument(Address pointer) const;

  const Launch& launch_;
  FootprintMaps* maps_;
  const std::uint64_t number_;
  const bool may_be_biased_;
  std::mutex lock_;
  std::map<std::tuple<Address, Bytes, Bytes, guards::Memory>, MemoryObject> objects_;
};

// For a pointer whose memory is not known. Only an address that no process can have is out of bounds.
inline constexpr MemoryObject unknown_object{any_valid_address};

}  // namespace zemem::sim
