// The code with which a kernel reads and writes the state of bytes: whether anything has written them.
//
// Device memory has one shadow byte for each byte, a fixed distance away, and the kernel accesses that
// itself. The state of local memory is the simulator's, and only watched groups have any.
#pragma once

#include "simulator/instrument/group_choice.hpp"
#include "simulator/instrument/memory_spaces.hpp"

namespace zemem::sim::ir {

// The index into BoundsPlan::objects, for the pointers that are always in the object of one argument.
using ArgumentObjects = std::map<Id, std::size_t>;

class ShadowAccess {
 public:
  ShadowAccess(Builder& code, const Function& kernel, const ArgumentObjects& objects, LocalWatch watch)
      : code_(code),
        kernel_(kernel),
        objects_(objects),
        watch_(watch),
        spaces_(code.old, kernel, watch.pointers_escape) {}

  bool is_in_block(const MemoryAccess& access) const { return spaces_.may_be_in_block(access.pointer); }
  bool is_local(const MemoryAccess& access) const { return spaces_.may_be_local(access.pointer); }
  bool can_read(const MemoryAccess& access) const;

  // At the kernel's start.
  void start();
  // Gives a taint if none of the bytes is set. `origin` is the part of it that is known beforehand.
  Id read(const MemoryAccess& access, std::uint64_t origin);
  // `taint` is that of the written value, or 0 if it can have none. With a taint, the bytes of a block keep
  // their state, and local bytes get the taint.
  void write(const MemoryAccess& access, Id taint);

 private:
  Id in_device_memory(const MemoryAccess& access, FunctionRef<Id(Id shadow, Id address)> use);
  void write_block(const MemoryAccess& access);

  Builder& code_;
  const Function& kernel_;
  const ArgumentObjects& objects_;
  const LocalWatch watch_;
  const MemorySpaces spaces_;
  Id base_ = 0, size_ = 0, distance_ = 0;
  std::map<std::size_t, Id> has_unset_;  // by object
};

}  // namespace zemem::sim::ir
