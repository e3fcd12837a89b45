#include "diagnostics/unwinder.hpp"

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <system_error>

#include "support/host_readable.hpp"
#include "support/own_descriptors.hpp"
#include "support/read_mostly_map.hpp"
#include "support/thread_sanitizer.hpp"

namespace zemem {
namespace {

// libunwind's cache takes 256 KiB of each thread that uses it, until the thread ends. So only threads that
// keep unwinding get one, and only so many at a time. The others use libgcc, which takes twenty times as
// long.
constexpr unsigned unwinds_before_cache = 16;
constexpr unsigned most_threads_with_cache = 64;
thread_local unsigned unwinds_without_cache __attribute__((tls_model("initial-exec")));

// The page that was last found readable during this thread's present unwind.
thread_local Range readable_page __attribute__((tls_model("initial-exec")));
// The frame that has called libunwind, or 0.
thread_local Address unwinding_frame __attribute__((tls_model("initial-exec")));

// libunwind's own function checks an address by writing its content to a pipe. It trusts that pipe's
// descriptors for ever, also after the program has closed them and opened its own files.
__attribute__((no_sanitize("address"))) int access_memory(unw_addr_space_t /*space*/, unw_word_t address,
                                                          unw_word_t* value, int is_write,
                                                          void* /*context*/) {
  auto* const place = static_cast<unw_word_t*>(pointer_to(address));
  if (is_write != 0) {
    *place = *value;
    return 0;
  }
  // Every unwind begins by reading the registers that libunwind saved in its own frame, which needs no check.
  const bool is_in_libunwinds_frames =
      address >= address_of(__builtin_frame_address(0)) && address < unwinding_frame;
  if (!is_in_libunwinds_frames && !readable_page.covers({address, sizeof *place})) {
    constexpr Bytes page = 4 * KiB;
    if (address < page || address % sizeof *place != 0 || !is_host_readable(address)) return -UNW_EINVAL;
    readable_page = {address & ~(page - 1), page};
  }
  *value = *place;
  return 0;
}

// Calls `visit` with each NativeFrame, until it gives false. False if libgcc gave up before that or the end
// of the stack, as it does at generated code.
template <typename Visit>
bool unwind_with_libgcc(Visit visit) {
  bool goes_on = true;
  auto on_frame = [&](_Unwind_Context* frame) {
    const Address address = _Unwind_GetIP(frame);
    return goes_on = address != 0 && visit(NativeFrame{address, _Unwind_GetCFA(frame)});
  };
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* own) {
        return (*static_cast<decltype(on_frame)*>(own))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &on_frame);
  return !goes_on;
}

std::vector<NativeFrame> frames_from_libgcc() {
  std::vector<NativeFrame> frames;
  frames.reserve(most_unwound_frames);
  unwind_with_libgcc([&](NativeFrame frame) {
    frames.push_back(frame);
    return frames.size() < most_unwound_frames;
  });
  return frames;
}

}  // namespace

// libunwind's cache of each thread ends after ThreadSanitizer's own state does, which crashes the thread.
Unwinder::Unwinder() : is_cache_usable_(!has_thread_sanitizer()) {
  const int error = pthread_key_create(&has_cache_key_,
                                       [](void* own) { --static_cast<Unwinder*>(own)->threads_with_cache_; });
  if (error != 0) throw std::system_error(error, std::generic_category(), "no thread key is left");
  if (!is_cache_usable_) return;
  // The first call also opens the pipe, which ends with the helper's descriptor table.
  run_with_own_descriptors([] { unw_get_accessors(unw_local_addr_space)->access_mem = access_memory; });
}

Unwinder::Stripe& Unwinder::own_stripe() { return stripes_[pthread_self() * golden_ratio >> 60]; }

// Not inlined, so that the large buffer is on the stack only during this call.
[[gnu::noinline]] std::uint64_t Unwinder::fingerprint() {
  Buffer buffer;
  const std::span<void* const> returns = unwind(buffer);
  std::uint64_t key = mix_hash(0, returns.size());
  for (const void* address : returns) key = mix_hash(key, address_of(address));
  return key;
}

bool Unwinder::gives_thread_a_cache() {
  if (pthread_getspecific(has_cache_key_) != nullptr) return true;
  if (++unwinds_without_cache % unwinds_before_cache != 0) return false;
  if (++threads_with_cache_ <= most_threads_with_cache && pthread_setspecific(has_cache_key_, this) == 0)
    return true;
  --threads_with_cache_;
  return false;
}

std::span<void* const> Unwinder::unwind(Buffer& buffer) {
  const LockGuard guard(own_stripe().lock);
  std::size_t count = 0;
  if (!is_cache_usable_ || !gives_thread_a_cache()) {
    const bool is_whole = unwind_with_libgcc([&](NativeFrame frame) {
      buffer[count++] = pointer_to(frame.return_address);
      return count < buffer.size();
    });
    // libunwind may get further, and a whole stack is worth its cache.
    if (is_whole || !is_cache_usable_) return std::span(buffer).first(count);
  }
  readable_page = {};
  unwinding_frame = address_of(__builtin_frame_address(0));
  count = std::max(0, unw_backtrace(buffer.data(), static_cast<int>(buffer.size())));
  unwinding_frame = 0;
  return std::span(buffer).first(count);
}

std::vector<NativeFrame> Unwinder::unwind_with_stack_pointers() {
  const LockGuard guard(own_stripe().lock);
  return frames_from_libgcc();
}

}  // namespace zemem
