// What makes two requests interchangeable, so that memory from one can serve the other.
#pragma once

#include <atomic>

#include "provider/request.hpp"

namespace zemem {

struct PoolKey {
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  ze_device_mem_alloc_flags_t device_flags = 0;
  std::uint32_t ordinal = 0;
  ze_host_mem_alloc_flags_t host_flags = 0;
  Kind kind = Kind::host;

  // Each descriptor that the kind of memory needs is there.
  static PoolKey of(Kind kind, ze_context_handle_t context, ze_device_handle_t device,
                    const ze_device_mem_alloc_desc_t* on_device, const ze_host_mem_alloc_desc_t* on_host) {
    return {context,
            device,
            kind == Kind::host ? 0 : on_device->flags,
            kind == Kind::host ? 0 : on_device->ordinal,
            kind == Kind::device ? 0 : on_host->flags,
            kind};
  }
  static PoolKey of(const Request& request) {
    return of(request.owner.kind, request.context, request.device, request.device_desc, request.host_desc);
  }

  bool operator==(const PoolKey&) const = default;
  // Compares only what the other's kind uses.
  bool matches_of_same_kind(const PoolKey& other) const {
    return context == other.context && (other.kind == Kind::device || host_flags == other.host_flags) &&
           (other.kind == Kind::host ||
            (device == other.device && device_flags == other.device_flags && ordinal == other.ordinal));
  }
};

// Whether memory can still go back to the driver through the context that it came from.
enum class ContextState : std::uint8_t {
  alive,
  closing,    // zeContextDestroy is under way, and may yet fail
  destroyed,  // the memory lives on, and any other context can free it
  inherited,  // it is the parent's, in a forked child, which neither reuses it nor reports it as a leak
};

}  // namespace zemem
