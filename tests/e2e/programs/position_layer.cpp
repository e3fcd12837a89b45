// A layer that puts a stub at each position of layer/api/entries.def. The stub answers with the
// number of its line, so a call through the loader shows whether the position is that function's.
#include <cstdint>
#include <cstring>

namespace {

template <int Line>
int answer() {
  return Line;
}

void put_stubs(const char* name, std::uint32_t version, int (**slots)()) {
#define ZEMEM_NEWER_ENTRY(api, table, function, position, since, ...)       \
  if (std::strcmp(name, #api #table) == 0 && (version & 0xffff) >= (since)) \
    slots[position] = answer<__LINE__>;
#include "../../../layer/api/entries.def"
}

}  // namespace

#define ZEMEM_TABLE(api, table)                                                         \
  extern "C" __attribute__((visibility("default"))) int api##Get##table##ProcAddrTable( \
      std::uint32_t version, int (**slots)()) {                                         \
    put_stubs(#api #table, version, slots);                                             \
    return 0;                                                                           \
  }
#include "../../../layer/loader/tables.def"
