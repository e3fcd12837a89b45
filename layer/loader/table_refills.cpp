#include "table_refills.hpp"

#include <level_zero/ze_api.h>

#include <algorithm>
#include <atomic>

#include "redirect.hpp"
#include "slot.hpp"

namespace zemem::dispatch {
namespace {

using Getter = ze_result_t(ze_api_version_t, void**);

// Nobody calls through a table that was never filled. Such a table goes to the loader as it is, because it
// may hold anything, and the loader's null entries must then be written too.
bool was_filled_before(void** table) {
  static std::array<std::atomic<void**>, 1024> filled{};
  for (std::atomic<void**>& known : filled) {
    void** present = nullptr;
    if (known.compare_exchange_strong(present, table)) return false;
    if (present == table) return true;
  }
  return true;
}

ze_result_t fill(Getter* getter, ze_api_version_t version, void** table) {
  if (table == nullptr || !was_filled_before(table)) return getter(version, table);
  // Ten times as long as the longest table of API 1.18. Entries past the end of `table` stay null.
  std::array<void*, 512> fresh{};
  const ze_result_t result = getter(version, fresh.data());
  for (std::size_t index = 0; result == ZE_RESULT_SUCCESS && index < fresh.size(); ++index) {
    if (fresh[index] != nullptr) std::atomic_ref(table[index]).store(fresh[index]);
  }
  return result;
}

// `Tag` gives each table a wrapper of its own.
template <int Tag>
void wrap_getter(void* loader, const char* name) {
  static Getter* original = nullptr;
  Getter* const wrapper = [](ze_api_version_t version, void** table) {
    return fill(original, version, table);
  };
  original = symbol<Getter>(loader, name);
  if (original != nullptr)
    redirect(reinterpret_cast<void*>(original), name, reinterpret_cast<void*>(wrapper));
}

}  // namespace

// Only the core API is given memory.
void hide_table_refills(void* loader) {
#define ZEMEM_TABLE(api, table)                 \
  if constexpr (std::string_view(#api) == "ze") \
    wrap_getter<__LINE__>(loader, #api "Get" #table "ProcAddrTable");
#include "tables.def"
#undef ZEMEM_TABLE
}

}  // namespace zemem::dispatch
