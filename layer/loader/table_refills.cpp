#include "table_refills.hpp"

#include <level_zero/ze_api.h>

#include <atomic>

#include "redirect.hpp"
#include "slot.hpp"

namespace zemem::dispatch {
namespace {

using Function = ze_result_t (*)();
using Getter = ze_result_t(ze_api_version_t, Function*);

// Marks an entry that the getter has not written. Null cannot be the mark, as it means a function that the
// driver lacks. The mark is a real function, because the tracing layer copies the whole table and may call
// it.
ze_result_t unwritten() { return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE; }

ze_result_t fill(Getter* getter, ze_api_version_t version, Function* table) {
  if (table == nullptr) return getter(version, table);
  // The length of `table` is not known. This copy is five times as long as the longest table of loader 1.33.
  std::array<Function, 256> copy{};
  copy.fill(unwritten);
  const ze_result_t result = getter(version, copy.data());
  for (std::size_t index = 0; index < copy.size(); ++index) {
    if (copy[index] != unwritten) std::atomic_ref(table[index]).store(copy[index]);
  }
  return result;
}

// `Tag` gives each table a wrapper of its own.
template <int Tag>
bool wrap_getter(void* loader, const char* name) {
  static Getter* original = nullptr;
  Getter* const wrapper = [](ze_api_version_t version, Function* table) {
    return fill(original, version, table);
  };
  original = symbol<Getter>(loader, name);
  return original != nullptr &&
         redirect(reinterpret_cast<void*>(original), name, reinterpret_cast<void*>(wrapper));
}

}  // namespace

// Only the core API's tables are wrapped, since only its functions take pointers to blocks.
bool hide_table_refills(void* loader) {
  bool are_frees_safe = false;
#define ZEMEM_TABLE(api, table)                                                           \
  if constexpr (std::string_view(#api) == "ze")                                           \
    are_frees_safe |= wrap_getter<__LINE__>(loader, #api "Get" #table "ProcAddrTable") && \
                      std::string_view(#table) == "Mem";
#include "tables.def"
#undef ZEMEM_TABLE
  return are_frees_safe;
}

}  // namespace zemem::dispatch
