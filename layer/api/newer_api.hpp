// The functions that the oldest supported headers (1.4) lack, each by its official name and with its type.
// The layer, the simulator and the tests all take them from here.
#pragma once

#include "api/functions.hpp"

namespace zemem {

// A position in a dispatch table. A table is only as long as its version says.
template <typename Function>
struct Entry {
  std::size_t position;
  unsigned since_minor = 0;
  const char* name = nullptr;  // of a newer entry

  constexpr bool is_in(std::uint32_t version) const {
    return ZE_MAJOR_VERSION(version) == 1 && ZE_MINOR_VERSION(version) >= since_minor;
  }
};

// A function that a driver gives through zeDriverGetExtensionFunctionAddress.
template <typename Function>
struct ExtensionFunction {
  const char* name;
};

// Inside `newer`, so that the rows see its Device and not the layer's.
namespace newer::entries {
#define ZEMEM_NEWER_ENTRY(api, table, function, position, since, ...) \
  inline constexpr Entry<__VA_ARGS__> function{position, since, #function};
#include "api/entries.def"
#undef ZEMEM_NEWER_ENTRY
}  // namespace newer::entries
namespace newer_entry = newer::entries;

namespace newer_extension {
#define ZEMEM_NEWER_EXTENSION(function, Type) \
  inline constexpr ExtensionFunction<newer::Type> function{#function};
ZEMEM_NEWER_EXTENSION(zeCommandListAppendGraphExp, AppendGraph)
ZEMEM_NEWER_EXTENSION(zeCommandListAppendHostFunction, AppendHostFunction)
ZEMEM_NEWER_EXTENSION(zeCommandListBeginCaptureIntoGraphExp, BeginCaptureInto)
ZEMEM_NEWER_EXTENSION(zeCommandListBeginGraphCaptureExp, BeginCapture)
ZEMEM_NEWER_EXTENSION(zeCommandListEndGraphCaptureExp, IntelEndCapture)
ZEMEM_NEWER_EXTENSION(zeCommandListImmediateAppendCommandListsExp, AppendLists)
ZEMEM_NEWER_EXTENSION(zeCommandListInstantiateGraphExp, IntelInstantiateGraph)
ZEMEM_NEWER_EXTENSION(zeCommandListVisitExt, VisitList)
ZEMEM_NEWER_EXTENSION(zeExecutableGraphDestroyExp, DestroyExecutableGraph)
ZEMEM_NEWER_EXTENSION(zeGraphDestroyExp, DestroyGraph)
ZEMEM_NEWER_EXTENSION(zeGraphVisitExt, VisitGraph)
ZEMEM_NEWER_EXTENSION(zeIntelMemMapDeviceMemToHost, MapDeviceMemory)
ZEMEM_NEWER_EXTENSION(zeMemGetPitchFor2dImage, GetImagePitch)
ZEMEM_NEWER_EXTENSION(zexCommandListAppendMemoryCopyWithParameters, IntelCopyWithParameters)
ZEMEM_NEWER_EXTENSION(zexCommandListAppendMemoryFillWithParameters, FillWithParameters)
ZEMEM_NEWER_EXTENSION(zexCommandListAppendWaitOnMemory, WaitOnMemory<std::uint32_t>)
ZEMEM_NEWER_EXTENSION(zexCommandListAppendWaitOnMemory64, WaitOnMemory<std::uint64_t>)
ZEMEM_NEWER_EXTENSION(zexCommandListAppendWriteToMemory, WriteToMemory)
ZEMEM_NEWER_EXTENSION(zexCounterBasedEventCreate, IntelCreateCounterBasedEvent)
ZEMEM_NEWER_EXTENSION(zexCounterBasedEventCreate2, CreateCounterBasedEvent)
ZEMEM_NEWER_EXTENSION(zexKernelGetArgumentSize, GetArgumentSize)
ZEMEM_NEWER_EXTENSION(zexMemFreeRegisterCallbackExt, RegisterFreeCallback)
ZEMEM_NEWER_EXTENSION(zexMemGetIpcHandles, GetIpcHandles)
ZEMEM_NEWER_EXTENSION(zexMemOpenIpcHandles, OpenIpcHandles)
#undef ZEMEM_NEWER_EXTENSION
}  // namespace newer_extension

}  // namespace zemem
