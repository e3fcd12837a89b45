// A library that asks OpenCL for its platforms. With AS_BUILDER it looks as if oneDNN were linked into it.
#include <typeinfo>

extern "C" __attribute__((visibility("default"))) unsigned count_platforms(
    int (*get_platforms)(unsigned, void*, unsigned*), unsigned room, void* platforms) {
  unsigned count = 0;
  get_platforms(room, platforms, &count);
  return count;
}

#ifdef AS_BUILDER
namespace dnnl::impl {
struct Engine {};
__attribute__((visibility("default"))) const char* engines_name() { return typeid(Engine).name(); }
}  // namespace dnnl::impl
#endif
