// What the files that hook the CommandList table share.
#pragma once

#include <tuple>

#include "hooks/hook_table.hpp"

namespace zemem {

// The last three arguments of most appends.
inline Signals signals_of(newer::Event signal, std::uint32_t count, newer::Event* waits) {
  return {signal, span_of(waits, count)};
}

inline Signals signals_among() { return {}; }

// Extracts the events from an append's arguments after the list. These end with the usual three, or with only
// an event to signal, or have no events.
template <typename... Arguments>
Signals signals_among(Arguments... arguments) {
  const std::tuple all(arguments...);
  constexpr std::size_t last = sizeof...(Arguments) - 1;
  using Last = std::tuple_element_t<last, std::tuple<Arguments...>>;
  if constexpr (std::is_same_v<Last, newer::Event*>) {
    return signals_of(std::get<last - 2>(all), std::get<last - 1>(all), std::get<last>(all));
  } else if constexpr (std::is_same_v<Last, newer::Event>) {
    return {std::get<last>(all)};
  } else {
    return {};
  }
}

inline ze_result_t append(const Append& call, CommandLists::Describe describe, DriverCall in_driver) {
  return run_cancellable_hook([&] { return runtime().lists.append(call, describe, in_driver); });
}

inline ze_result_t append(const Append& call, CommandLists::Describe describe,
                          CommandLists::Workaround instead, DriverCall in_driver) {
  return run_cancellable_hook([&] { return runtime().lists.append(call, describe, instead, in_driver); });
}

// For a command that names no block.
inline ze_result_t append(const Append& call, DriverCall in_driver, Reach reach = Reach::none) {
  return run_cancellable_hook(
      [&] { return runtime().lists.append(call, MemoryUse{.reach = reach}, in_driver); });
}

// The hook for any other append. `How` says which blocks it may use: an image can be on top of a block, and a
// host function can use any.
template <FunctionName Name, Reach How, typename... Rest>
void hook_plain_append(const HookTable& table, Entry<ze_result_t (*)(newer::List, Rest...)> entry) {
  const auto hook = [](newer::List list, Rest... rest) {
    return append(
        {Name.view(), list, signals_among(rest...)},
        [&] { return next_named<Name, newer::List, Rest...>(list, rest...); }, How);
  };
  table.hook(entry, hook, next_named<Name, newer::List, Rest...>);
}

inline auto copying(void* to, const void* from, Bytes size) {
  return [=](CommandCheck& check) { check.copy({address_of(to), size}, {address_of(from), size}); };
}

inline auto writing(void* to, Bytes size) {
  return [=](CommandCheck& check) { check.touch(Access::write, {address_of(to), size}); };
}

void hook_copies(const HookTable& table);
void hook_graphs(const HookTable& table);
void hook_image_copies(const HookTable& table);
void hook_launches(const HookTable& table);

}  // namespace zemem
