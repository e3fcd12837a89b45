#include "intercept/extensions.hpp"

#include <utility>

#include "intercept/appending.hpp"
#include "intercept/block_calls.hpp"

namespace zemem {
namespace {

using newer::Context;
using newer::Event;
using newer::List;

// Each takes the driver and its own function first. The handles that follow may be the driver's own, which
// the layer has never seen, so they cannot tell which driver is meant.

ze_result_t ipc_handles(Driver& driver, newer::GetIpcHandles own, Context context, const void* pointer,
                        std::uint32_t* count, ze_ipc_mem_handle_t* handles) {
  return export_memory(driver, "zexMemGetIpcHandles", address_of(pointer),
                       [&] { return own(context, pointer, count, handles); });
}

// The driver maps from the start of its allocation.
ze_result_t map_to_host(Driver& driver, newer::MapDeviceMemory own, Context context, const void* pointer,
                        void** mapped, void* chain) {
  const auto in_driver = [&] { return own(context, pointer, mapped, chain); };
  return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
    if (!block.is_pooled()) return in_driver();
    const Address allocation =
        block.source == Source::slab ? driver.slabs.find(block.extent.base)->base.get() : block.extent.base;
    const ze_result_t result = own(context, pointer_to(allocation), mapped, chain);
    if (result == ZE_RESULT_SUCCESS)
      *mapped = pointer_to(address_of(*mapped) + (block.range.base - allocation));
    return result;
  });
}

// The driver would call back when the allocation goes, which may be much later, or for another block.
ze_result_t register_callback(Driver& driver, newer::RegisterFreeCallback own, Context context,
                              newer::FreeCallbackDesc* desc, void* pointer) {
  const auto in_driver = [&] { return own(context, desc, pointer); };
  return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
    if (desc == nullptr || (block.source == Source::driver && !layer().is_full)) return in_driver();
    mark_extras(driver, block);
    driver.extras.set_free_callback(block, *desc);
    return ZE_RESULT_SUCCESS;
  });
}

ze_result_t intel_copy(Driver& driver, newer::IntelCopyWithParameters own, List list, void* to,
                       const void* from, std::size_t size, const void* chain, std::uint32_t count,
                       Event* waits, Event signal) {
  return append_checked(
      "zexCommandListAppendMemoryCopyWithParameters", list,
      [&](CommandCheck& check) {
        check.copy({address_of(to), size}, {address_of(from), size});
      },
      [&] { return own(list, to, from, size, chain, count, waits, signal); }, &driver);
}

ze_result_t intel_fill(Driver& driver, newer::FillWithParameters own, List list, void* to,
                       const void* pattern, std::size_t pattern_size, std::size_t size, const void* chain,
                       Event signal, std::uint32_t count, Event* waits) {
  return append_checked(
      "zexCommandListAppendMemoryFillWithParameters", list,
      [&](CommandCheck& check) {
        check.touch(Access::write, {address_of(to), size});
      },
      [&] { return own(list, to, pattern, pattern_size, size, chain, signal, count, waits); }, &driver);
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
        [&] { return Wrapper(*layer().drivers.all()[driver], own.at(driver).get(), arguments...); });
  }
  template <std::size_t Index>
  static ze_result_t enter(Parameters... arguments) {
    return call(Index, arguments...);
  }

  static inline std::array<RelaxedAtomic<Function>, Driver::most_pooled> own;
};

}  // namespace

void* wrap_extension(const Driver& driver, std::string_view name, void* function) {
  if (driver.index >= Driver::most_pooled) return function;
  if (name == "zexMemGetIpcHandles") return Wrapped<ipc_handles>::install(driver.index, function);
  if (name == "zeIntelMemMapDeviceMemToHost") return Wrapped<map_to_host>::install(driver.index, function);
  if (name == "zexMemFreeRegisterCallbackExt")
    return Wrapped<register_callback>::install(driver.index, function);
  if (name == "zexCommandListAppendMemoryCopyWithParameters")
    return Wrapped<intel_copy>::install(driver.index, function);
  if (name == "zexCommandListAppendMemoryFillWithParameters")
    return Wrapped<intel_fill>::install(driver.index, function);
  return function;
}

}  // namespace zemem
