#include "hooks/extensions.hpp"

#include <utility>

#include "hooks/command_list.hpp"
#include "hooks/unknown_appends.hpp"
#include "runtime/process_life.hpp"

namespace zemem {
namespace {

using newer::Context;
using newer::Event;
using newer::List;

// Each wrapper takes the driver and the driver's own function as its first arguments. It cannot find the
// driver from the handles that follow, because those may be the driver's own, which the layer has never seen.

ze_result_t ipc_handles(Driver& driver, newer::GetIpcHandles own, Context context, const void* pointer,
                        std::uint32_t* count, ze_ipc_mem_handle_t* handles) {
  return driver.block_calls.export_memory("zexMemGetIpcHandles", address_of(pointer),
                                          [&] { return own(context, pointer, count, handles); });
}

ze_result_t map_to_host(Driver& driver, newer::MapDeviceMemory own, Context context, const void* pointer,
                        void** mapped, void* chain) {
  return driver.block_calls.map_to_host(address_of(pointer), mapped,
                                        [&](const void* sent) { return own(context, sent, mapped, chain); });
}

ze_result_t extension_image_pitch(Driver& driver, newer::GetImagePitch own, Context context,
                                  ze_device_handle_t device, std::size_t width, std::size_t height,
                                  unsigned pixel_size, std::size_t* pitch) {
  driver.block_calls.expect_images_over_memory();
  return own(context, device, width, height, pixel_size, pitch);
}

ze_result_t register_callback(Driver& driver, newer::RegisterFreeCallback own, Context context,
                              newer::FreeCallbackDesc* desc, void* pointer) {
  return driver.block_calls.set_free_callback(address_of(pointer), desc,
                                              [&] { return own(context, desc, pointer); });
}

ze_result_t intel_copy(Driver& driver, newer::IntelCopyWithParameters own, List list, void* to,
                       const void* from, std::size_t size, const void* chain, std::uint32_t count,
                       Event* waits, Event signal) {
  return runtime().lists.append(
      {"zexCommandListAppendMemoryCopyWithParameters", list, signals_of(signal, count, waits), &driver},
      copying(to, from, size), [&] { return own(list, to, from, size, chain, count, waits, signal); });
}

ze_result_t intel_fill(Driver& driver, newer::FillWithParameters own, List list, void* to,
                       const void* pattern, std::size_t pattern_size, std::size_t size, const void* chain,
                       Event signal, std::uint32_t count, Event* waits) {
  return runtime().lists.append(
      {"zexCommandListAppendMemoryFillWithParameters", list, signals_of(signal, count, waits), &driver},
      writing(to, size),
      [&] { return own(list, to, pattern, pattern_size, size, chain, signal, count, waits); });
}

ze_result_t append_lists_to_immediate(Driver& driver, newer::AppendLists own, List immediate,
                                      std::uint32_t count, List* lists, Event signal,
                                      std::uint32_t wait_count, Event* waits) {
  return runtime().lists.append_lists(
      {"zeCommandListImmediateAppendCommandListsExp", immediate, signals_of(signal, wait_count, waits),
       &driver},
      span_of(lists, count), [&] { return own(immediate, count, lists, signal, wait_count, waits); });
}

// If the layer does not know the context by this handle, it cannot ask for the size.
ze_result_t open_ipc_handles(Driver& driver, newer::OpenIpcHandles own, Context context,
                             ze_device_handle_t device, std::uint32_t count, ze_ipc_mem_handle_t* handles,
                             ze_ipc_memory_flags_t flags, void** pointer) {
  const auto in_driver = [&] { return own(context, device, count, handles, flags, pointer); };
  note_peer_memory();
  if (pointer == nullptr || !runtime().drivers.has_context(context)) return in_driver();
  return driver.handle_memory.open_ipc("zexMemOpenIpcHandles", context, device, pointer, in_driver);
}

template <FunctionName Name, typename Value>
ze_result_t wait_on_memory(Driver& driver, ze_result_t (*own)(List, void*, void*, Value, Event), List list,
                           void* desc, void* pointer, Value value, Event signal) {
  return runtime().lists.append(
      {Name.view(), list, {signal}, &driver},
      [&](CommandCheck& check) {
        check.touch(Access::read, {address_of(pointer), sizeof value});
      },
      [&] { return own(list, desc, pointer, value, signal); });
}

ze_result_t write_to_memory(Driver& driver, newer::WriteToMemory own, List list, void* desc, void* pointer,
                            std::uint64_t value) {
  return runtime().lists.append({"zexCommandListAppendWriteToMemory", list, {}, &driver},
                                writing(pointer, sizeof value),
                                [&] { return own(list, desc, pointer, value); });
}

ze_result_t intel_host_function(Driver& driver, newer::AppendHostFunction own, List list,
                                void (*function)(void*), void* data, const void* chain, Event signal,
                                std::uint32_t count, Event* waits) {
  return runtime().lists.append(
      {"zeCommandListAppendHostFunction", list, signals_of(signal, count, waits), &driver},
      MemoryUse{.reach = Reach::kernel},
      [&] { return own(list, function, data, chain, signal, count, waits); });
}

ze_result_t intel_counter_based_event(Driver& /*driver*/, newer::CreateCounterBasedEvent own, Context context,
                                      ze_device_handle_t device, const newer::CounterBasedEventDesc* desc,
                                      Event* event) {
  return runtime().events.create_counter_based({"zexCounterBasedEventCreate2", device}, desc, event,
                                               [&] { return own(context, device, desc, event); });
}

ze_result_t intel_begin_capture(Driver& /*driver*/, newer::BeginCapture own, List list, const void* chain) {
  return runtime().lists.begin_capture(list, nullptr, [&] { return own(list, chain); });
}

ze_result_t intel_begin_capture_into(Driver& /*driver*/, newer::BeginCaptureInto own, List list,
                                     newer::Graph graph, const void* chain) {
  return runtime().lists.begin_capture(list, graph, [&] { return own(list, graph, chain); });
}

ze_result_t intel_end_capture(Driver& /*driver*/, newer::IntelEndCapture own, List list, newer::Graph* graph,
                              void* chain) {
  return runtime().work.end_capture(list, graph, [&] { return own(list, graph, chain); });
}

ze_result_t intel_append_graph(Driver& driver, newer::AppendGraph own, List list,
                               newer::ExecutableGraph graph, const void* chain, Event signal,
                               std::uint32_t count, Event* waits) {
  return runtime().lists.append_graph(
      {"zeCommandListAppendGraphExp", list, signals_of(signal, count, waits), &driver}, graph,
      [&] { return own(list, graph, chain, signal, count, waits); });
}

ze_result_t intel_instantiate(Driver& /*driver*/, newer::IntelInstantiateGraph own, newer::Graph graph,
                              newer::ExecutableGraph* executable, void* chain) {
  return runtime().work.instantiate(graph, executable, [&] { return own(graph, executable, chain); });
}

template <typename Handle>
ze_result_t intel_destroy_graph(Driver& /*driver*/, ze_result_t (*own)(Handle), Handle graph) {
  runtime().work.remove_graph(graph);
  return own(graph);
}

// The handle is that of a graph or of a list.
template <typename Handle>
ze_result_t intel_visit(Driver& /*driver*/, ze_result_t (*own)(Handle, const newer::VisitDesc*),
                        Handle visited, const newer::VisitDesc* desc) {
  return runtime().lists.visit(visited, desc, [&] { return own(visited, desc); });
}

// A C function pointer carries no state, so each driver gets its own copy of the entry point.
template <auto Wrapper, typename = decltype(Wrapper)>
class Wrapped;

template <auto Wrapper, typename... Parameters>
class Wrapped<Wrapper, ze_result_t (*)(Driver&, ze_result_t (*)(Parameters...), Parameters...)> {
 public:
  static void* install(std::size_t driver, void* function) {
    static constexpr auto entries = []<std::size_t... Index>(std::index_sequence<Index...>) {
      return std::array{&enter<Index>...};
    }
    (std::make_index_sequence<Driver::most_pooled>());
    own.at(driver).set(reinterpret_cast<Function>(function));
    return reinterpret_cast<void*>(entries.at(driver));
  }

 private:
  using Function = ze_result_t (*)(Parameters...);

  [[gnu::noinline]] static ze_result_t call(std::size_t driver, Parameters... arguments) {
    return run_hook(
        [&] { return Wrapper(*runtime().drivers.all()[driver], own.at(driver).get(), arguments...); });
  }
  template <std::size_t Index>
  static ze_result_t enter(Parameters... arguments) {
    return call(Index, arguments...);
  }

  static inline std::array<RelaxedAtomic<Function>, Driver::most_pooled> own;
};

struct Extension {
  std::string_view name;
  void* (*install)(std::size_t driver, void* function);
};

template <auto Wrapper>
constexpr Extension wrapped(std::string_view name) {
  return {name, Wrapped<Wrapper>::install};
}

// No wrapper may be listed twice, as each stores only one function for each driver.
constexpr std::array extensions{
    wrapped<ipc_handles>("zexMemGetIpcHandles"),
    wrapped<map_to_host>("zeIntelMemMapDeviceMemToHost"),
    wrapped<extension_image_pitch>("zeMemGetPitchFor2dImage"),
    wrapped<register_callback>("zexMemFreeRegisterCallbackExt"),
    wrapped<intel_copy>("zexCommandListAppendMemoryCopyWithParameters"),
    wrapped<intel_fill>("zexCommandListAppendMemoryFillWithParameters"),
    wrapped<append_lists_to_immediate>("zeCommandListImmediateAppendCommandListsExp"),
    wrapped<open_ipc_handles>("zexMemOpenIpcHandles"),
    wrapped<wait_on_memory<"zexCommandListAppendWaitOnMemory", std::uint32_t>>(
        "zexCommandListAppendWaitOnMemory"),
    wrapped<wait_on_memory<"zexCommandListAppendWaitOnMemory64", std::uint64_t>>(
        "zexCommandListAppendWaitOnMemory64"),
    wrapped<write_to_memory>("zexCommandListAppendWriteToMemory"),
    wrapped<intel_host_function>("zeCommandListAppendHostFunction"),
    wrapped<intel_counter_based_event>("zexCounterBasedEventCreate2"),
    wrapped<intel_begin_capture>("zeCommandListBeginGraphCaptureExp"),
    wrapped<intel_begin_capture_into>("zeCommandListBeginCaptureIntoGraphExp"),
    wrapped<intel_end_capture>("zeCommandListEndGraphCaptureExp"),
    wrapped<intel_append_graph>("zeCommandListAppendGraphExp"),
    wrapped<intel_instantiate>("zeCommandListInstantiateGraphExp"),
    wrapped<intel_destroy_graph<newer::Graph>>("zeGraphDestroyExp"),
    wrapped<intel_destroy_graph<newer::ExecutableGraph>>("zeExecutableGraphDestroyExp"),
    wrapped<intel_visit<newer::Graph>>("zeGraphVisitExt"),
    wrapped<intel_visit<List>>("zeCommandListVisitExt"),
};

}  // namespace

void* wrap_extension(const Driver& driver, std::string_view name, void* function) {
  const auto* known = std::ranges::find(extensions, name, &Extension::name);
  if (known != extensions.end() && driver.index < Driver::most_pooled)
    return known->install(driver.index, function);
  const bool appends =
      name.find("CommandList") != std::string_view::npos && name.find("Append") != std::string_view::npos;
  return appends ? wrap_unknown_append(name, function) : function;
}

}  // namespace zemem
