// What surrounds every append to a command list.
#pragma once

#include "intercept/hooks.hpp"
#include "intercept/observe.hpp"

namespace zemem {

inline bool lists_matter() {
  Layer& state = layer();
  return state.is_full || state.has_guarded_lists.load(std::memory_order_relaxed) ||
         state.drivers.only() == nullptr;
}

// Null if nothing about this list matters to an append, which spares most programs the look-up.
inline ListRecord* record_for_append(ze_command_list_handle_t list) {
  return lists_matter() ? layer().lists.find(list) : nullptr;
}

// Null if it is not known.
inline Driver* driver_of(const ListRecord* record) {
  return record != nullptr ? record->driver : layer().drivers.only();
}

template <typename InDriver>
ze_result_t append_in_turn(const ListRecord* record, InDriver in_driver) {
  layer().submissions.note();
  std::mutex* turn = record != nullptr && record->lane ? record->lane->append_mutex() : nullptr;
  if (turn == nullptr) return in_driver();
  const std::lock_guard guard(*turn);
  return in_driver();
}

// describe(CommandCheck&) says what memory the command names. `driver` is for a list that has no record.
template <typename Describe, typename InDriver>
ze_result_t append_checked(std::string_view function, ze_command_list_handle_t list, Describe describe,
                           InDriver in_driver, Driver* driver = nullptr) {
  return run_hook([&] {
    ListRecord* record = record_for_append(list);
    if (driver == nullptr && (driver = driver_of(record)) == nullptr) return in_driver();
    CommandCheck check(function, driver->finder, driver->ledger, layer().reporting,
                       record != nullptr && record->history ? &*record->history : nullptr);
    describe(check);
    const ze_result_t result =
        check.is_refused() ? ZE_RESULT_ERROR_INVALID_ARGUMENT : append_in_turn(record, in_driver);
    if (layer().reporting.log.shows(LogLevel::trace)) trace_append(function, list, result);
    if (result == ZE_RESULT_SUCCESS) best_effort([&] { check.record(); });
    return result;
  });
}

// The three files that hook the CommandList table.
void hook_copies(const HookTable& table);
void hook_image_copies(const HookTable& table);
void hook_launches(const HookTable& table);

}  // namespace zemem
