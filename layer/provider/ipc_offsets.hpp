// Newer drivers of Intel's keep an offset in an IPC handle, which the importer adds to the allocation's base.
// With it a pooled block can be shared, and the importer needs no layer. The layout is private to the driver.
#pragma once

#include "provider/provider.hpp"

namespace zemem {

class IpcOffsets {
 public:
  explicit IpcOffsets(Provider& provider) : provider_(provider) {}

  // Opens a test handle, if the driver may be new enough and that has not been done. Fails if memory is
  // short.
  Outcome test(ze_context_handle_t context, const Device& device);
  // True only once a test handle has opened at the right offset.
  bool are_honoured() const { return verdict_.get() == Verdict::honoured; }
  // Adds to the offset that the driver has put in the handle.
  void add(ze_ipc_mem_handle_t& handle, Bytes offset);
  // Whether the handle's file descriptor alone would name other bytes than the handle does.
  bool has_layers_offset(const ze_ipc_mem_handle_t& handle) const;

 private:
  enum class Verdict : std::uint8_t { untested, honoured, ignored };

  Provider& provider_;
  RelaxedAtomic<Verdict> verdict_;
  RelaxedAtomic<bool> has_added_;
};

}  // namespace zemem
