#include "runtime/interrupted_call.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "heap/inside_layer.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// These hold a lock of the C library's heap while they run.
bool is_heap_function(Address start) {
  const auto at = [](auto* function) { return reinterpret_cast<Address>(function); };
  const std::array functions{at(malloc),         at(calloc),      at(realloc),  at(free), at(aligned_alloc),
                             at(posix_memalign), at(malloc_trim), at(memalign), at(fork)};
  return std::ranges::find(functions, start) != functions.end();
}

// The loader, Intel's drivers and layers, and all of zemem's libraries have names that start alike.
bool is_in_level_zero(Address instruction) {
  Dl_info library{};
  return dladdr(pointer_to(instruction), &library) != 0 && file_name(library.dli_fname).starts_with("libze");
}

struct InterruptedFrames {
  bool have_begun = false;
  bool include_a_call = false;
};

_Unwind_Reason_Code look_at_frame(_Unwind_Context* frame, void* state) {
  auto& frames = *static_cast<InterruptedFrames*>(state);
  int was_interrupted = 0;
  const Address instruction = _Unwind_GetIPInfo(frame, &was_interrupted);
  frames.have_begun |= was_interrupted != 0;
  frames.include_a_call =
      frames.have_begun && (is_in_level_zero(instruction) || is_heap_function(_Unwind_GetRegionStart(frame)));
  return frames.include_a_call ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

_Unwind_Reason_Code look_for_signal(_Unwind_Context* frame, void* was_interrupted) {
  _Unwind_GetIPInfo(frame, static_cast<int*>(was_interrupted));
  return *static_cast<int*>(was_interrupted) != 0 ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

}  // namespace

bool is_in_signal_handler() {
  int was_interrupted = 0;
  _Unwind_Backtrace(look_for_signal, &was_interrupted);
  return was_interrupted != 0;
}

bool has_interrupted_a_call() {
  if (is_inside_layer()) return true;
  InterruptedFrames frames;
  _Unwind_Backtrace(look_at_frame, &frames);
  return frames.include_a_call;
}

}  // namespace zemem
